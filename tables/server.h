// One server's commands, errors, clients and patterns.
#pragma once

#include <map>

#include "core/selector.h"
#include "tables/batch.h"
#include "tables/key_window.h"
#include "tables/patterns.h"

namespace keyheat {

// "In the span" is the report's span; "in all" is since the server was found.
struct ServerSummary {
  struct CommandSummary {
    std::string_view name;
    CommandCounts in_span;
    CommandCounts in_all;
    LatencyBuckets buckets_in_all;
  };
  struct ErrorSummary {
    std::string_view name;
    uint64_t in_span;
    uint64_t in_all;
  };
  struct ClientSummary {
    Client client;
    ClientCounts counts;
  };

  std::string label;
  Pod pod;
  uint64_t unseen_commands_in_span = 0;  // An estimate of those between the slices of TLS.
  uint64_t unseen_commands_in_all = 0;
  uint64_t commands = 0;
  uint64_t encrypted_bytes_in_span = 0;
  uint64_t encrypted_bytes_in_all = 0;
  std::vector<CommandSummary> by_command;  // Empty if nothing of it could be read.
  std::vector<ErrorSummary> errors;
  std::vector<ClientSummary> clients;
  std::vector<Patterns::Summary> patterns;
  std::vector<KeySummary> keys;
};

class Server {
 public:
  static constexpr size_t kMaxClients = 4096;

  Server(uint16_t index, const ServerId& id, std::string label)
      : index_(index), id_(id), label_(std::move(label)) {}

  uint16_t index() const { return index_; }
  const std::string& label() const { return label_; }
  const ServerId& id() const { return id_; }
  const Pod& pod() const { return pod_; }
  void set_pod(Pod pod) { pod_ = std::move(pod); }
  bool selected_by(const Selector& selector) const { return selector.selects(label_, pod_); }
  Patterns& patterns() { return patterns_; }
  const Patterns& patterns() const { return patterns_; }
  Slice active_in() const { return active_in_; }

  void add(const Batch::ServerRow& row, Slice slice);
  void add(const Batch::CommandRow& row, Slice slice, uint32_t weight);
  void add(const Batch::ErrorRow& row, Slice slice);
  // Past `room` clients, the lighter half is forgotten.
  void add(const Batch::ClientRow& row, Slice slice, size_t room);
  void forget_idle(Slice now);

  // Without the keys.
  ServerSummary summary(Slice now, size_t top) const;

 private:
  template <typename T>
  struct Tally {
    T in_all{};
    Windowed<T> in_span;

    void add(const T& amount, Slice slice) {
      in_all += amount;
      in_span.at(slice) += amount;
    }
  };
  struct CommandTally {
    Tally<CommandCounts> counts;
    LatencyBuckets buckets{};
  };
  struct ClientTally {
    Client client;
    Windowed<ClientCounts> counts;
  };

  uint16_t index_;
  Slice active_in_ = 0;
  ServerId id_;
  std::string label_;
  Pod pod_;
  Patterns patterns_;
  std::map<CommandId, CommandTally> commands_;
  std::map<ErrorClass, Tally<uint64_t>> errors_;
  absl::node_hash_map<uint64_t, ClientTally, Prehashed> clients_;
  Tally<uint64_t> encrypted_bytes_;
  Tally<uint64_t> unseen_commands_;
};

}  // namespace keyheat
