// Events that wait until the parser knows whether they are true.
#pragma once

#include <variant>
#include <vector>

#include "parser/events.h"

namespace keyheat {

class HeldEvents final : public EventSink {
 public:
  void on_commands(Peer& peer, std::span<const SentCommand> commands) override;
  void on_answer(Peer& peer, const Answer& answer) override;
  void on_access(Peer& peer, const Access& access) override;
  void on_call(Peer& peer, const Call& call) override;
  void on_activity(Peer& peer, const Activity& activity) override;

  // What still holds of the latest access if its reply turns out to be another's.
  void set_fallback(const SizeObservation& observation);

  void emit(Peer& peer, EventSink& sink);
  // Passes only the fallbacks on, if there is a sink. Returns how many answers were held.
  size_t discard(Peer& peer, EventSink* sink);

  bool empty() const { return events_.empty(); }
  uint64_t command_bytes() const { return command_bytes_; }
  size_t memory_bytes() const { return events_.capacity() * sizeof(Event) + names_.capacity() + call_bytes_; }

 private:
  struct HeldAccess {
    Access access;  // Its key has a length only; keys and channels follow each other in `names_`.
    SizeObservation fallback;
  };
  struct HeldCall {
    Call call;
    std::vector<std::string> names;  // Its script, and then its keys.
  };
  using Event = std::variant<SentCommand, Answer, HeldAccess, HeldCall, Activity>;

  template <typename Visit>
  void drain(Visit visit);

  std::vector<Event> events_;
  std::string names_;
  uint64_t command_bytes_ = 0;
  size_t call_bytes_ = 0;
};

}  // namespace keyheat
