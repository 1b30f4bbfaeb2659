// Most events of a hot key repeat one another. This counts the repeats, so that each group is replayed once.
#pragma once

#include "detect/sliding_sum.h"
#include "tables/batch.h"

namespace keyheat {

// Two events with equal ones count as one.
struct EventIdentity {
  bool operator==(const EventIdentity&) const = default;

  uint64_t who = 0;
  uint64_t what = 0;
};

// For a Tracker: events that are equal in this differ only in what it ignores, and in their time within a
// step.
inline EventIdentity identity_for_key(const Batch& batch, const Batch::KeyEvent& event) {
  const uint64_t step = step_of(batch.time(event.time));
  return {event.key | uint64_t{event.client} << 16 | uint64_t{event.command} << 32 |
              uint64_t{static_cast<uint8_t>(event.op)} << 48 |
              uint64_t{static_cast<uint8_t>(event.outcome)} << 56,
          event.bytes | (step + event.script + (uint64_t{event.observation.written} << 8)) << 32};
}

// Calls `visit(event, count)` for all the events at `indexes`. `identify` gives an event's EventIdentity.
template <typename Identify, typename Visit>
void visit_similar_events(const Batch& batch, std::span<const uint16_t> indexes, Identify identify,
                          Visit visit) {
  struct Group {
    EventIdentity identity;
    uint32_t first = 0;
    uint32_t count = 0;
  };
  std::array<Group, 256> groups{};
  for (const uint16_t index : indexes) {
    const Batch::KeyEvent& event = batch.events[index];
    const EventIdentity identity = identify(event);
    Group& group = groups[(identity.who + event.script) * 0x9e3779b97f4a7c15 >> 56];
    if (event.seconds != 1) [[unlikely]] {
      visit(event, 1);
    } else if (group.identity == identity && group.count > 0) [[likely]] {
      ++group.count;
    } else {
      if (group.count > 0) visit(batch.events[group.first], group.count);
      group = {identity, index, 1};
    }
  }
  for (const Group& group : groups) {
    if (group.count > 0) visit(batch.events[group.first], group.count);
  }
}

}  // namespace keyheat
