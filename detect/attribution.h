// Which clients and commands make up a subject's load, in bounded memory. Shares are lower bounds.
#pragma once

#include "detect/finding.h"
#include "tables/batch.h"

namespace keyheat {

class Attribution {
 public:
  explicit Attribution(size_t max_clients) : max_clients_(max_clients) {}

  void add(const Client& client, CommandId command, const Load& load, Nanos time);
  void add(const Batch& batch, const Batch::KeyEvent& event, double weight);
  // An amount of anything, which counts as accesses.
  void add(const Client& client, CommandId command, double amount, Nanos time) {
    add(client, command, Load{{amount}}, time);
  }
  void add(const Attribution& other);
  // Makes what has been added count for less. A factor of 0 forgets it.
  void fade(double factor);

  bool empty() const { return clients_.empty(); }
  // The largest few, first.
  std::vector<Finding::ClientShare> clients(Measure measure) const;
  // Sets the finding's episode_clients, its commands and what follows from them.
  void describe(Finding& finding) const;

 private:
  static constexpr size_t kMaxCommands = 12;

  struct ClientLoad {
    double rank = 0;  // As in Space-Saving, a newcomer inherits it from the client that it displaces.
    Nanos seen_at = 0;
    Load load;
    Client client;
  };
  struct CommandLoad {
    CommandId command = 0;
    Load load;
  };

  void add_client(const Client& client, const Load& load, Nanos time);
  void add_command(CommandId command, const Load& load);

  size_t max_clients_;
  Load total_;
  std::vector<ClientLoad> clients_;
  std::vector<CommandLoad> commands_;
};

}  // namespace keyheat
