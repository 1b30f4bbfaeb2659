// A key under a rule is always reported, and any other while it passes a floor.
#include "fleet/agent/picker.h"

#include "core/key_name.h"
#include "core/own_traffic.h"
#include "detect/server_watch.h"

namespace keyheat {
namespace {

constexpr size_t kWholeNamesInAGeneration = 2 * Batch::kMaxWholeNames;
constexpr Nanos kFollowedFor = 2 * kSecond;

}  // namespace

void Picker::set_rules(std::shared_ptr<const RuleSet> rules) {
  rules_ = std::move(rules);
  const Thresholds& limits = rules_->thresholds;
  // For one tick. That is a hundredth of a threshold's rate; for bytes a tenth, since one large value reaches
  // it.
  const auto events = [](double threshold) { return threshold < 200 ? 1 : std::max(2.0, threshold / 1000); };
  floors_ = {events(limits.qps), limits.bytes_per_second / 100, events(limits.misses_per_second)};
}

const Picker::Followed* Picker::follow(const Batch& batch, const Batch::KeyRow& row, std::string_view name,
                                       const Recent& before, bool anyway) {
  const double weight = batch.weight;
  const Amounts in_tick{before.accesses + row.accesses * weight,
                        before.bytes + static_cast<double>(row.bytes_in + row.bytes_out) * weight,
                        before.misses + row.misses * weight};
  auto found = followed_.find(row.hash);
  for (size_t measure = 0; measure < in_tick.size(); ++measure) {
    if (in_tick[measure] < floors_[measure] * sample_ &&
        (!anyway || static_cast<Measure>(measure) != Measure::kAccesses))
      continue;
    if (found == followed_.end()) {
      if (followed_.size() >= kMaxFollowed) {
        ++buffer_.dropped;
        break;
      }
      found = followed_.emplace(row.hash, Followed{.is_masked = names_.withholds_from_fleet(name)}).first;
    }
    found->second.until[measure] = batch.base + kFollowedFor;
  }
  if (found == followed_.end()) return nullptr;
  if (std::exchange(found->second.seen_in, batch.base) != batch.base) ++found->second.ticks;
  return &found->second;
}

void Picker::learn_whole_names(const Batch& batch) {
  auto& [newer, older] = whole_names_;
  if (newer.size() + batch.whole_names.size() > kWholeNamesInAGeneration) older = std::exchange(newer, {});
  newer.insert(batch.whole_names.begin(), batch.whole_names.end());
}

std::optional<std::string_view> Picker::whole_name(std::string_view stored) const {
  if (!is_cut(stored)) return stored;
  for (const auto& names : whole_names_) {
    if (const auto found = names.find(hash_bytes(stored)); found != names.end()) return found->second;
  }
  return std::nullopt;
}

void Picker::observe(const Batch& batch, const Merged& merged, const FleetServers& servers) {
  learn_whole_names(batch);
  since_.assign(batch.keys.size() + 1, INT64_MAX);
  for (const Batch::KeyEvent& event : batch.events) {
    Nanos& since = since_[std::min<size_t>(event.key, batch.keys.size())];
    since = std::min(since, batch.time(event.time) - (event.seconds - 1) * kSecond);
  }
  const double scale = batch.weight / sample_;
  for (size_t index = 0; index < batch.keys.size(); ++index) {
    const Batch::KeyRow& row = batch.keys[index];
    if (!servers[row.server]) continue;
    const std::string_view stored = batch.name(row);
    const std::optional<std::string_view> whole = whole_name(stored);
    const std::string_view name = whole.value_or(stored);
    const bool has_rule = rules_->rule_for(stored) != nullptr;
    const Followed* followed = follow(batch, row, name, merged.before[index], has_rule && scale > 1);
    // Scaled up, one chance sighting could pass for a crowd.
    if (scale > 1 && (followed == nullptr || followed->ticks < kMinSlices)) continue;
    if (!has_rule && (followed == nullptr || followed->is_masked)) continue;
    if (name.starts_with(kStorePrefix) || rules_->ignores(stored)) continue;
    if (!whole) {
      ++buffer_.dropped;
      continue;
    }
    const Amounts amounts{static_cast<double>(row.accesses),
                          static_cast<double>(row.bytes_in + row.bytes_out), static_cast<double>(row.misses)};
    for (size_t place = 0; place < amounts.size(); ++place) {
      const auto measure = static_cast<Measure>(place);
      const bool is_due = (has_rule && measure == Measure::kAccesses) ||
                          (followed != nullptr && followed->until[place] > batch.base);
      if (is_due && amounts[place] > 0) buffer_.count(measure, name, amounts[place] * scale, since_[index]);
    }
  }
}

void Picker::forget_quiet(Nanos now) {
  absl::erase_if(followed_, [&](const auto& entry) { return std::ranges::max(entry.second.until) <= now; });
}

}  // namespace keyheat
