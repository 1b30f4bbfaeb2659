// Most events of a hot key repeat one another. This counts the repeats, so that each kind is replayed once.
#pragma once

#include "detect/server_watch.h"

namespace keyheat {

// Calls `visit(event, count)` for all the events at `places`. Those that count as one differ only in what a
// Tracker ignores, and in their time within a bucket.
template <typename Visit>
void visit_similar_events(const Batch& batch, std::span<const uint16_t> places, Visit visit) {
  struct Kind {
    uint64_t who = 0;
    uint64_t what = 0;
    uint32_t first = 0;
    uint32_t count = 0;
  };
  std::array<Kind, 256> kinds{};
  for (const uint16_t place : places) {
    const Batch::KeyEvent& event = batch.events[place];
    const uint64_t who = event.key | uint64_t{event.client} << 16 | uint64_t{event.command} << 32 |
                         uint64_t{static_cast<uint8_t>(event.op)} << 48 |
                         static_cast<uint64_t>(event.miss) << 56;
    const uint64_t what = event.bytes | uint64_t{bucket_of(batch.time(event.time))} << 32;
    Kind& kind = kinds[who * 0x9e3779b97f4a7c15 >> 56];
    if (event.seconds != 1) [[unlikely]] {
      visit(event, 1);
    } else if (kind.who == who && kind.what == what && kind.count > 0) [[likely]] {
      ++kind.count;
    } else {
      if (kind.count > 0) visit(batch.events[kind.first], kind.count);
      kind = {who, what, place, 1};
    }
  }
  for (const Kind& kind : kinds) {
    if (kind.count > 0) visit(batch.events[kind.first], kind.count);
  }
}

}  // namespace keyheat
