// A key under one of the user's rules is always reported, and any other for a while after it passes the gate.
#include "fleet/agent/key_reporter.h"

#include "detect/tick.h"

namespace keyheat {
namespace {

constexpr Nanos kFollowedFor = 2 * kSecond;

}  // namespace

// A hundredth of a threshold's rate, since as many agents may share it. For bytes a tenth, since one large
// value reaches that.
void KeyReporter::set_rules(std::shared_ptr<const RuleSet> rules) {
  rules_ = std::move(rules);
  gate_ = Gate::below(hot_rates(rules_->thresholds), 0.01, 0.1, 1);
}

void KeyReporter::on_batch(const Batch& batch, const Merged& merged, const std::vector<bool>& is_member) {
  first_event_.assign(batch.keys.size() + 1, INT64_MAX);
  for (const Batch::KeyEvent& event : batch.events) {
    Nanos& first = first_event_[std::min<size_t>(event.key, batch.keys.size())];
    first = std::min(first, batch.time(event.time) - (event.seconds - 1) * kSecond);
  }
  // What the server refused, and what a scan read, make no key hot.
  uncounted_.assign(batch.has(Outcome::kRefused) || batch.has_scan() ? batch.keys.size() : 0, {});
  for (size_t index = 0; !uncounted_.empty() && index < batch.events.size(); ++index) {
    const Batch::KeyEvent& event = batch.events[index];
    if (event.key != Batch::kNoKey &&
        (event.outcome == Outcome::kRefused || batch.clients[event.client].client.is_scan()))
      uncounted_[event.key].add(event.load(), batch.weight);
  }
  const bool is_sampled = batch.weight > 1;
  const auto rule_for = [&](size_t row) { return rules_->rule_for(batch.name(batch.keys[row])); };
  const auto passes = [&](size_t row) {
    return gate_.admits(merged.keys[row].in_tick) || rule_for(row) != nullptr;
  };
  for (const size_t row : followed_.candidates(batch, passes)) {
    const std::string_view stored = batch.name(batch.keys[row]);
    if (!is_member[batch.keys[row].server] || stored.starts_with(kStorePrefix) || rules_->ignores(stored))
      continue;
    const bool has_rule = rule_for(row) != nullptr;
    Key* key = follow(batch, row, merged, has_rule && is_sampled);
    // Scaled up, one chance sighting could pass for a crowd.
    if (is_sampled && (key == nullptr || key->ticks < kMinSampledTicks)) continue;
    if (has_rule || key != nullptr) report(batch, row, key, has_rule);
  }
}

// Null for a key that is not followed.
KeyReporter::Key* KeyReporter::follow(const Batch& batch, size_t row, const Merged& merged,
                                      bool even_if_quiet) {
  Key* key = followed_.find(batch.keys[row].hash);
  for (const MeasureInfo& measure : kMeasures) {
    if (!gate_.admits(merged.keys[row].in_tick, measure) &&
        !(even_if_quiet && measure.id == Measure::kAccesses))
      continue;
    if (key == nullptr && followed_.all().size() >= kMaxFollowed) {
      ++buffer_.dropped;
      return nullptr;
    }
    if (key == nullptr) key = &followed_.add(batch.keys[row].hash);
    key->until[measure] = batch.base + kFollowedFor;
  }
  if (key != nullptr && std::exchange(key->last_tick, batch.base) != batch.base) ++key->ticks;
  return key;
}

void KeyReporter::report(const Batch& batch, size_t row, Key* key, bool has_rule) {
  const std::string_view stored = batch.name(batch.keys[row]);
  const std::optional<std::string> whole = is_cut(stored) ? long_names_.find(stored) : std::nullopt;
  if (is_cut(stored) && !whole) return void(++buffer_.dropped);
  const std::string_view name = whole ? *whole : stored;
  if (!has_rule) {
    if (!key->is_withheld) key->is_withheld = names_.withholds_from_fleet(name);
    if (key->is_withheld == true) return;
  }
  Load load = batch.load(row);
  if (!uncounted_.empty()) load.add(uncounted_[row], -1);
  for (const MeasureInfo& measure : kMeasures) {
    const bool is_due = (has_rule && measure.id == Measure::kAccesses) ||
                        (key != nullptr && key->until[measure] > batch.base);
    if (is_due && load[measure] > 0) buffer_.count(measure.id, name, load[measure], first_event_[row]);
  }
}

void KeyReporter::forget_quiet(Nanos now) {
  followed_.erase_if([&](uint64_t /*hash*/, const Key& key) { return std::ranges::max(key.until) <= now; });
}

}  // namespace keyheat
