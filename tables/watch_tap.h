// A worker's part in the open watches: it sees every event, and counts those that match.
#pragma once

#include "tables/watch.h"

namespace keyheat {

class WatchTap final : public EventSink {
 public:
  // Hands in what it has counted, and goes on with `open`. Returns whether there is any.
  bool start_tick(const std::vector<std::shared_ptr<Watch>>& open);

  void on_commands(Peer& peer, std::span<const SentCommand> commands) override;
  void on_answer(Peer& peer, const Answer& answer) override;
  void on_access(Peer& peer, const Access& access) override;

 private:
  struct Counter {
    explicit Counter(std::shared_ptr<Watch> of);

    // Null if it does not match, or if there is no room. `calls` is how many the caller is about to add.
    WatchRow* row(const Peer& peer, CommandId command, std::optional<std::string_view> name, uint64_t calls);
    bool matches_key(std::string_view name);
    bool matches_client(const Peer& peer, uint64_t id);

    std::shared_ptr<Watch> watch;
    // The filter's names, as bytes.
    std::string key;
    std::string prefix;
    std::string pattern;
    std::string key_start;  // What a masked `key` shows of its start.
    bool has_masked = false;
    absl::flat_hash_map<uint64_t, bool, Prehashed> verdicts;  // Masking is slow, so they are remembered.
    WatchRows rows;
  };

  std::vector<Counter> counters_;
};

}  // namespace keyheat
