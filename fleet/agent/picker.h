// Picks from an agent's batches the counts that its fleet should hear of.
#pragma once

#include "core/name_policy.h"
#include "detect/rules.h"
#include "fleet/agent/fleet_servers.h"
#include "fleet/store/report_buffer.h"
#include "tables/aggregates.h"

namespace keyheat {

// It is not thread safe.
class Picker {
 public:
  static constexpr size_t kMaxFollowed = 65536;

  Picker(ReportBuffer& buffer, NamePolicy names, double sample)
      : buffer_(buffer), names_(std::move(names)), sample_(sample) {}

  void set_rules(std::shared_ptr<const RuleSet> rules);
  void observe(const Batch& batch, const Merged& merged, const FleetServers& servers);
  void forget_quiet(Nanos now);

 private:
  using Amounts = std::array<double, kMeasureNames.size()>;

  // A key that has lately passed a floor. All of its load is reported, so that a window has no holes.
  struct Followed {
    std::array<Nanos, kMeasureNames.size()> until{};
    Nanos seen_in = 0;  // The latest tick.
    uint32_t ticks = 0;
    bool is_masked = false;
  };

  // Null for a key that is below every floor, unless it is followed `anyway`.
  const Followed* follow(const Batch& batch, const Batch::KeyRow& row, std::string_view name,
                         const Recent& before, bool anyway);
  void learn_whole_names(const Batch& batch);
  // None for a cut name that is too long for the store.
  std::optional<std::string_view> whole_name(std::string_view stored) const;

  ReportBuffer& buffer_;
  NamePolicy names_;
  double sample_;
  std::shared_ptr<const RuleSet> rules_;
  Amounts floors_{};
  absl::flat_hash_map<uint64_t, Followed, Prehashed> followed_;
  // A request brings the name, and its reply may bring the access in a later batch. Hence two generations.
  std::array<decltype(Batch::whole_names), 2> whole_names_;
  std::vector<Nanos> since_;  // By the rows of the batch at hand.
};

}  // namespace keyheat
