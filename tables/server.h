// One server's commands, errors, clients, channels and patterns.
#pragma once

#include <map>

#include "core/pod.h"
#include "tables/batch.h"
#include "tables/key_window.h"
#include "tables/server_time.h"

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
  struct Channel {
    std::string name;  // A stored name.
    ChannelCounts counts;
  };

  // What turns a count of the span into an estimate of the whole.
  double scale() const {
    return commands == 0 ? 1 : 1 + unseen_commands_in_span / static_cast<double>(commands);
  }

  uint16_t index = 0;
  std::string label;
  Pod pod;
  uint64_t id_hash = 0;
  double unseen_commands_in_span = 0;  // An estimate of those outside the sample windows.
  double unseen_commands_in_all = 0;
  uint64_t commands = 0;
  uint64_t connections_in_all = 0;  // That were opened.
  uint64_t encrypted_bytes_in_span = 0;
  uint64_t encrypted_bytes_in_all = 0;
  bool has_no_replies = false;             // Replies were due in the span, and none was seen.
  std::vector<CommandSummary> by_command;  // Empty if nothing of it could be read.
  std::vector<ErrorSummary> errors;
  std::vector<ClientSummary> clients;
  std::vector<Patterns::Summary> patterns;
  std::vector<KeySummary> keys;
  std::vector<Channel> channels;  // Most bytes first.
  TimeSummary time;
};

class Server {
 public:
  static constexpr size_t kMaxClients = 4096;
  static constexpr size_t kMaxChannels = 1024;

  Server(uint16_t index, const ServerId& id, std::string label)
      : index_(index), id_(id), label_(std::move(label)) {}

  uint16_t index() const { return index_; }
  const std::string& label() const { return label_; }
  const ServerId& id() const { return id_; }
  const Pod& pod() const { return pod_; }
  void set_pod(Pod pod) { pod_ = std::move(pod); }
  Patterns& patterns() { return patterns_; }
  const Patterns& patterns() const { return patterns_; }
  ServerTime& time() { return time_; }
  // Of all its commands so far.
  double share_of(CommandId command) const;
  // Whether it has redirected a client, or accepted a command that only a cluster does.
  bool is_cluster() const { return has_redirected_ || cluster_signs_ > 0; }
  TimeBucket active_in() const { return active_in_; }

  void add(const Batch::ServerRow& row, TimeBucket bucket);
  void add(const Batch::CommandRow& row, TimeBucket bucket, double weight);
  void add(const Batch::ErrorRow& row, TimeBucket bucket);
  // Past `room` channels or clients, the lighter half is forgotten.
  void add(const Batch::ChannelRow& row, std::string_view name, TimeBucket bucket, size_t room);
  void add(const Batch::ClientRow& row, TimeBucket bucket, size_t room);
  void forget_idle(TimeBucket now);

  // Without the keys.
  ServerSummary summary(TimeBucket now, size_t top) const;

 private:
  template <typename T>
  struct Tally {
    T in_all{};
    Windowed<T> in_span;

    void add(const T& amount, TimeBucket bucket) {
      in_all += amount;
      in_span.at(bucket) += amount;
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
  struct ChannelTally {
    std::string name;
    Windowed<ChannelCounts> counts;
  };

  std::vector<ServerSummary::Channel> leading_channels(TimeBucket now, size_t top) const;

  uint16_t index_;
  TimeBucket active_in_ = 0;
  ServerId id_;
  std::string label_;
  Pod pod_;
  Patterns patterns_;
  ServerTime time_;
  uint64_t calls_ = 0;
  uint64_t connections_ = 0;
  int64_t cluster_signs_ = 0;
  bool has_redirected_ = false;
  std::map<CommandId, CommandTally> commands_;
  std::map<ErrorClass, Tally<uint64_t>> errors_;
  absl::node_hash_map<uint64_t, ClientTally, Prehashed> clients_;
  absl::node_hash_map<uint64_t, ChannelTally, Prehashed> channels_;
  Tally<uint64_t> encrypted_bytes_;
  Tally<double> unseen_commands_;
  Windowed<uint64_t> missing_replies_;
};

}  // namespace keyheat
