// Selects keys much as an agent does, from the limits in the form that the store's script reads.
#include "clients/cpp/own_counts.h"

#include <cmath>

#include "core/credentials.h"

namespace keyheat {
namespace {

uint64_t& last_access() {
  thread_local uint64_t hash = 0;
  return hash;
}

// The least amount in a tick that makes a key busy: a hundredth of the limit's rate, or a tenth for bytes.
double floor_of(const StoreJson& limits, const MeasureInfo& measure) {
  const auto limit = limits.find(measure.name);
  if (limit == limits.end()) return INFINITY;
  const double rate = limit->value("count", 0.0);
  if (!measure.counts_events) return rate / 10 / kTicksPerSecond;
  return std::max(std::floor(rate / 100 / kTicksPerSecond), rate < 200 ? 1.0 : 2.0);
}

}  // namespace

OwnCounts::OwnCounts() {
  for (const MeasureInfo& measure : kMeasures)
    limits_[std::string(measure.name)]["count"] = measure.typical_limit;
}

void OwnCounts::count_access(std::string_view key, Nanos now) {
  last_access() = hash_bytes(key, seed_);
  seen_.count(Measure::kAccesses, key, 1, now);
}

void OwnCounts::count_reply(std::string_view key, const std::optional<std::string>& value, Nanos now) {
  seen_.count(value ? Measure::kBytes : Measure::kMisses, key, value ? static_cast<double>(value->size()) : 1,
              now);
}

bool OwnCounts::claim_last_access(std::string_view key) const {
  if (last_access() == 0 || last_access() != hash_bytes(key, seed_)) return false;
  last_access() = 0;
  return true;
}

bool OwnCounts::matches(const char* section, const std::string& escaped_key) const {
  const auto found = limits_.find(section);
  if (found == limits_.end()) return false;
  const auto has_prefix = [&](const StoreJson& length) {
    return found->at("prefixes").contains(escaped_key.substr(0, length.get<size_t>()));
  };
  const StoreJson& lengths = found->at("lengths");
  return found->at("keys").contains(escaped_key) || std::any_of(lengths.begin(), lengths.end(), has_prefix);
}

ReportBuffer::Counts OwnCounts::take(const ReportBuffer::Quota& quota) {
  const ReportBuffer::Counts counts = seen_.take_counts();
  for (const MeasureInfo& measure : kMeasures) {
    const double floor = floor_of(limits_, measure);
    for (const auto& [key, count] : counts[static_cast<size_t>(measure.id)]) {
      const bool is_busy = count.amount >= floor;
      if (!is_busy && measure.id != Measure::kAccesses) continue;
      const std::string name = escape(key);
      if (key.starts_with(kStorePrefix) || matches("ignore", name)) continue;
      if (matches("rules", name) || (is_busy && credential_parts(key).empty()))
        selected_.count(measure.id, key, count.amount, count.since);
    }
  }
  return selected_.take_counts(quota);
}

}  // namespace keyheat
