// When a set of keys expires: the spread of their TTLs, and any minute in which very many go at once.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <string_view>

#include "core/time.h"

namespace keyheat {

struct TtlRange {
  std::string_view name;
  std::string_view heading;
  int64_t under_seconds;
};

inline constexpr auto kTtlRanges = std::to_array<TtlRange>({{"under_1m", "<1m", 60},
                                                            {"under_1h", "<1h", 3600},
                                                            {"under_1d", "<1d", 86'400},
                                                            {"under_7d", "<7d", 7 * 86'400},
                                                            {"longer", "7d+", INT64_MAX}});

class Expiries {
 public:
  using Spread = std::array<uint64_t, kTtlRanges.size()>;

  struct Burst {
    int64_t from_seconds = 0;  // The start of its minute, on the Unix clock.
    uint64_t keys = 0;         // A lower bound if the keys expire at more times than were kept.
  };

  // It keeps the counts of at most `max_bins` periods of ten seconds.
  explicit Expiries(size_t max_bins) : max_bins_(max_bins) {}
  Expiries() = default;

  void add(Nanos now, int64_t ttl_ms);
  Expiries& operator+=(const Expiries& other);

  const Spread& spread() const { return spread_; }
  // The fullest minute that steady writes do not explain.
  std::optional<Burst> burst(Nanos now) const;

 private:
  void trim();

  size_t max_bins_ = 400;
  Spread spread_{};
  absl::flat_hash_map<uint32_t, uint32_t> bins_;
};

}  // namespace keyheat
