// Most events of a hot key repeat one another. This counts the repeats, so that each group is replayed once.
#pragma once

#include "detect/sliding_sum.h"
#include "tables/batch.h"

namespace keyheat {

// Calls `visit(event, count)` for all the events at `indexes`. Those that count as one differ only in what a
// Tracker ignores, and in their time within a step.
template <typename Visit>
void visit_similar_events(const Batch& batch, std::span<const uint16_t> indexes, Visit visit) {
  struct Group {
    uint64_t who = 0;   // The key, client, command, op and miss.
    uint64_t what = 0;  // The bytes and the step.
    uint32_t first = 0;
    uint32_t count = 0;
  };
  std::array<Group, 256> groups{};
  for (const uint16_t index : indexes) {
    const Batch::KeyEvent& event = batch.events[index];
    const uint64_t who = event.key | uint64_t{event.client} << 16 | uint64_t{event.command} << 32 |
                         uint64_t{static_cast<uint8_t>(event.op)} << 48 |
                         static_cast<uint64_t>(event.miss) << 56;
    const uint64_t what = event.bytes | uint64_t{step_of(batch.time(event.time))} << 32;
    Group& group = groups[who * 0x9e3779b97f4a7c15 >> 56];
    if (event.seconds != 1) [[unlikely]] {
      visit(event, 1);
    } else if (group.who == who && group.what == what && group.count > 0) [[likely]] {
      ++group.count;
    } else {
      if (group.count > 0) visit(batch.events[group.first], group.count);
      group = {who, what, index, 1};
    }
  }
  for (const Group& group : groups) {
    if (group.count > 0) visit(batch.events[group.first], group.count);
  }
}

}  // namespace keyheat
