// Who uses one key, and with which commands, in bounded memory. Shares are lower bounds.
#pragma once

#include "detect/finding.h"
#include "tables/batch.h"

namespace keyheat {

class Evidence {
 public:
  explicit Evidence(size_t most_clients) : most_clients_(most_clients) {}

  void add(const Batch& batch, const Batch::KeyEvent& event, double weight = 1);
  // Makes the past count for less.
  void fade(double factor);
  // Weighs clients and commands by what the finding's reason measures.
  void describe(Finding& finding) const;

 private:
  static constexpr size_t kMaxCommands = 12;

  struct Load {
    double accesses = 0;
    double bytes = 0;
    double misses = 0;

    double of(Reason reason) const;
    void add(const Load& other);
    void fade(double factor);
  };
  struct ClientLoad {
    uint64_t address_hash = 0;
    double rank = 0;  // As in Space-Saving, a newcomer inherits it from the client that it displaces.
    Nanos seen_at = 0;
    Load load;
    Client client;
  };
  struct CommandLoad {
    CommandId command = 0;
    Load load;
  };

  ClientLoad& client_load(const Batch::ClientRow& row);

  size_t most_clients_;
  Load all_;
  double writes_ = 0;
  std::vector<ClientLoad> clients_;
  std::vector<CommandLoad> commands_;
};

}  // namespace keyheat
