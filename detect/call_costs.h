// Divides a silence among its suspects, by what earlier calls of the same kind have cost.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "detect/silences.h"
#include "detect/tick.h"

namespace keyheat {

// What one server's silences are like when no call is slow.
struct Background {
  double cheap_ratio = 0.2;  // What cheap calls take, over the most that they could.
  Nanos longest = 0;         // The longest recent silence that had no suspect. It fades.
};

class CallCosts {
 public:
  static constexpr size_t kMaxKinds = 8192;

  void on_quick(const Batch::CallKind& kind);
  bool is_usually_quick(const Batch::CallKind& kind) const;
  // Whether there is any evidence against this kind of call.
  bool is_suspected(const Batch::CallKind& kind) const { return slow_.contains(kind.call); }
  // What calls like this one take, or 0 if the evidence is not enough.
  Nanos known_cost(const Suspect& suspect) const;

  // Sets each suspect's cost, and returns the time that no call can explain. `is_partial` is whether the
  // server may have been busy with calls that were not seen.
  Nanos divide(Silence& silence, Background& background, bool is_partial);
  void on_tick(const Tick& tick);

 private:
  struct Slow {
    Nanos cost = 0;
    Nanos seen_at = 0;
    int evidence = 0;  // Each slow call adds one, and each quick one takes several.
  };
  struct Quick {
    uint32_t tag = 0;
    uint32_t calls = 0;
  };
  struct Claim {
    Suspect* suspect;
    Nanos weight;
    Nanos limit;
  };

  void claim_as_new(const Silence& silence, Nanos rest, Nanos margin);
  void learn(const Suspect& suspect, Nanos cost, bool is_alone, Nanos now);

  absl::flat_hash_map<uint64_t, Slow, Prehashed> slow_;  // By call.
  std::vector<Quick> quick_{4096};                       // A cache, by source.
  std::vector<Claim> claims_;
};

}  // namespace keyheat
