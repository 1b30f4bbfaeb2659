// A worker's own table: counts the parser's events into a Batch, with no lock and no allocation per command.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "parser/commands.h"
#include "tables/key_rows.h"
#include "tables/reply_times.h"

namespace keyheat {

class Recorder final : public EventSink {
 public:
  // Takes a batch that is full or whose tick is over, and gives an empty one back.
  using Submit = std::function<std::unique_ptr<Batch>(std::unique_ptr<Batch>)>;

  explicit Recorder(Submit submit, double weight = 1) : submit_(std::move(submit)), weight_(weight) {
    batch_->weight = weight;
  }

  void on_commands(Peer& peer, std::span<const SentCommand> commands) override;
  void on_answer(Peer& peer, const Answer& answer) override;
  void on_access(Peer& peer, const Access& access) override;
  void on_call(Peer& peer, const Call& call) override;
  void on_activity(Peer& peer, const Activity& activity) override;
  void on_encrypted(Peer& peer, uint64_t bytes) override;
  void on_missing_reply(Peer& peer) override;
  void on_exchanges(Peer& peer, std::span<const Access> accesses, Nanos answered_at) override;

  // It gets the commands, answers and accesses too. Null is none.
  void set_listener(EventSink* listener) { listener_ = listener; }
  // Submits what there is, with the worker's counters, which it resets.
  void start_tick(Nanos start, Health& health);
  // Submits ahead of the tick's end, if any key has been touched.
  void submit_early() {
    if (!batch_->events.empty()) submit();
  }

 private:
  void locate(Peer& peer) {
    if (peer.cursor.epoch != epoch_) [[unlikely]] {
      add_peer(peer);
    }
  }
  void add_peer(Peer& peer);
  // The row with this hash in one of the batch's lists. `make` gives it if there is none.
  template <typename Row, typename Make>
  Row& row_of(std::vector<Row>& rows, uint64_t hash, Make make);
  Batch::Name add_name(std::string_view name) {
    return {batch_->names.add(name), static_cast<uint16_t>(name.size())};
  }
  void count_error(Peer& peer, const Answer& answer);
  void time_exchanges(Peer& peer, std::span<const Access> accesses, Nanos answered_at);
  void fold();
  void count(Peer& peer, std::span<const Access> accesses);
  Batch::CommandRow& add_command(uint16_t server, CommandId command);
  Batch::CommandRow& command_row(uint16_t server, CommandId command);

  Batch::Offset offset_of(Nanos time) const;
  void submit();

  Submit submit_;
  double weight_;
  EventSink* listener_ = nullptr;
  std::span<const Command> commands_ = all_commands();
  std::unique_ptr<Batch> batch_ = std::make_unique<Batch>();
  uint32_t epoch_ = 1;
  // Each holds a row's index plus one.
  std::vector<uint32_t> command_rows_;  // By server and command.
  absl::flat_hash_map<uint64_t, uint32_t, Prehashed> other_rows_;
  std::string last_script_;  // It is among the batch's.
  ReplyTimes times_;
  KeyRows keys_;
};

}  // namespace keyheat
