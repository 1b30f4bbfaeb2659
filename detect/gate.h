// Decides which keys of a batch are worth following. Most keys are far too quiet to matter, and cost only a
// few comparisons here. The detector of hot keys, the timeline and the fleet differ only in their floors.
#pragma once

#include <absl/container/node_hash_map.h>

#include <cmath>

#include "core/hash_filter.h"
#include "core/selection.h"
#include "tables/aggregates.h"

namespace keyheat {

// The least load in one tick that makes a key worth following.
struct Gate {
  // Lets in what runs at a given fraction of `rates`: one for events and one for bytes. A lone event, of this
  // weight, passes only where the rate is so low that every event matters.
  static Gate below(const Load& rates, double event_fraction, double byte_fraction, double weight) {
    constexpr double kFewEvents = 200;
    Gate gate;
    for (const MeasureInfo& measure : kMeasures) {
      const double fraction = measure.counts_events ? event_fraction : byte_fraction;
      const double least = measure.counts_events && rates[measure] / weight >= kFewEvents ? 1.5 * weight : 1;
      gate.floors[measure] =
          static_cast<float>(std::max(std::floor(rates[measure] * fraction / kTicksPerSecond), least));
    }
    return gate;
  }

  bool admits(const TickLoad& load, const MeasureInfo& measure) const {
    return load[measure] >= floors[measure];
  }
  bool admits(const TickLoad& load) const {
    unsigned passed = 0;  // It takes no branch.
#pragma GCC unroll 8
    for (const MeasureInfo& measure : kMeasures) passed |= admits(load, measure) ? 1U : 0U;
    return passed != 0;
  }

  TickLoad floors{{1, 1, 1}};
};

// The keys that have passed a gate, each with its owner's state, by the key's hash.
template <typename State>
class Followed {
 public:
  // The rows of the batch that `passes` accepts, those that are followed already, and a few others. Valid
  // until the next call.
  template <typename Test>
  std::span<const uint16_t> candidates(const Batch& batch, Test passes) {
    return selection_.of(batch.keys.size(),
                         [&](size_t row) { return filter_.may_have(batch.keys[row].hash) || passes(row); });
  }

  State* find(uint64_t hash) {
    const auto found = states_.find(hash);
    return found == states_.end() ? nullptr : &found->second;
  }
  template <typename... Arguments>
  State& add(uint64_t hash, Arguments&&... arguments) {
    filter_.add(hash);
    return states_.try_emplace(hash, std::forward<Arguments>(arguments)...).first->second;
  }
  // `test` takes a hash and a state, which it may change.
  template <typename Test>
  void erase_if(Test test) {
    absl::erase_if(states_, [&](auto& entry) {
      const bool is_erased = test(entry.first, entry.second);
      if (is_erased) filter_.remove(entry.first);
      return is_erased;
    });
  }

  auto& all() { return states_; }
  const auto& all() const { return states_; }

 private:
  absl::node_hash_map<uint64_t, State, Prehashed> states_;
  HashFilter filter_;
  Selection selection_;
};

}  // namespace keyheat
