// Under steady writes, whatever their TTLs, no minute has more expiries than the minutes before it. So a
// burst is a minute that has far more.
#include "scan/expiries.h"

#include <algorithm>
#include <numeric>

namespace keyheat {
namespace {

constexpr int64_t kBinSeconds = 10;
constexpr uint32_t kBinsPerMinute = 60 / kBinSeconds;
constexpr uint64_t kMinBurstKeys = 1000;
constexpr double kBurstFactor = 10;  // Well over the swing between day and night.

size_t range_of(int64_t ttl_seconds) {
  return static_cast<size_t>(std::ranges::upper_bound(kTtlRanges, ttl_seconds, {}, &TtlRange::under_seconds) -
                             kTtlRanges.begin());
}

}  // namespace

void Expiries::add(Nanos now, int64_t ttl_ms) {
  ++spread_[range_of(ttl_ms / 1000)];
  const int64_t bin = (now / kMillisecond + std::min(ttl_ms, INT64_MAX / 2)) / (kBinSeconds * 1000);
  if (bin > INT32_MAX) return;
  ++bins_[static_cast<uint32_t>(bin)];
  trim();
}

Expiries& Expiries::operator+=(const Expiries& other) {
  for (size_t range = 0; range < spread_.size(); ++range) spread_[range] += other.spread_[range];
  for (const auto& [bin, keys] : other.bins_) bins_[bin] += keys;
  trim();
  return *this;
}

// Misra and Gries's summary: a bin's count is low by at most the keys over `max_bins_`.
void Expiries::trim() {
  while (bins_.size() > max_bins_) {
    for (auto bin = bins_.begin(); bin != bins_.end();) --bin->second == 0 ? bins_.erase(bin++) : void(++bin);
  }
}

std::optional<Expiries::Burst> Expiries::burst(Nanos now) const {
  std::optional<Burst> fullest;
  for (const auto& entry : bins_) {
    Burst minute{entry.first * kBinSeconds};
    for (uint32_t bin = entry.first; bin < entry.first + kBinsPerMinute; ++bin) {
      if (const auto found = bins_.find(bin); found != bins_.end()) minute.keys += found->second;
    }
    const int64_t wait = minute.from_seconds - now / kSecond;
    if (minute.keys < kMinBurstKeys || wait < 60) continue;
    const uint64_t up_to_it =
        std::accumulate(spread_.begin(), spread_.begin() + range_of(wait + 60) + 1, uint64_t{0});
    const double earlier_per_minute =
        static_cast<double>(up_to_it - std::min(up_to_it, minute.keys)) * 60 / static_cast<double>(wait);
    if (static_cast<double>(minute.keys) < kBurstFactor * earlier_per_minute) continue;
    if (!fullest ||
        std::pair(minute.keys, minute.from_seconds) > std::pair(fullest->keys, fullest->from_seconds))
      fullest = minute;
  }
  return fullest;
}

}  // namespace keyheat
