// The reasons for a finding. The rules file, the detectors and every output read this one table.
#pragma once

#include <span>

#include "core/measure.h"
#include "core/time.h"

namespace keyheat {

// These are the defaults. Infinity turns one off.
struct Thresholds {
  double qps = 3000;
  double share = 0.3;
  double share_min_qps = 500;
  double bytes_per_second = 10 << 20;
  double misses_per_second = 500;
  double string_bytes = 10 << 10;
  double total_bytes = 1 << 20;
  double elements = 3000;
  double slow_share = 0.1;
  double stall_seconds = 0.05;
  double errors_per_second = 100;
  double connections_per_second = 500;
  Nanos hold = 60 * kSecond;
};

enum class Kind : uint8_t { kHot, kSlow, kStorm, kBig };
enum class Reason : uint8_t {
  kQps,
  kShare,
  kBandwidth,
  kMisses,
  kRule,
  kServerTime,
  kStall,
  kErrors,
  kConnections,
  kStringBytes,
  kTotalBytes,
  kElements
};
enum class Unit : uint8_t { kCount, kBytes, kFraction, kSeconds };

struct ReasonInfo {
  // How a value is found from the measure.
  enum class Method : uint8_t { kRate, kShare, kRule, kTime, kStorm, kSize };

  Kind kind() const {
    if (method == Method::kTime) return Kind::kSlow;
    if (method == Method::kStorm) return Kind::kStorm;
    return method == Method::kSize ? Kind::kBig : Kind::kHot;
  }

  Reason id;
  std::string_view name;
  Method method;
  Measure measure;  // Also what the shares of its clients and commands are shares of.
  Unit unit;
  std::string_view unit_text;
  std::string_view setting;        // Under its kind in the rules file.
  double Thresholds::* threshold;  // Null where each of the user's rules has its own.
  std::string_view alert;
};

inline constexpr auto kReasons = [] {
  using enum ReasonInfo::Method;
  using T = Thresholds;
  // clang-format off
  return std::to_array<ReasonInfo>({
      {Reason::kQps, "qps", kRate, Measure::kAccesses, Unit::kCount, " accesses/s", "qps", &T::qps, "KeyheatHotKey"},
      {Reason::kShare, "share", kShare, Measure::kAccesses, Unit::kFraction, " of the server's commands", "share", &T::share, "KeyheatHotKey"},
      {Reason::kBandwidth, "bandwidth", kRate, Measure::kBytes, Unit::kBytes, "/s", "bytes_per_second", &T::bytes_per_second, "KeyheatKeyBandwidth"},
      {Reason::kMisses, "misses", kRate, Measure::kMisses, Unit::kCount, " misses/s", "misses_per_second", &T::misses_per_second, "KeyheatMissStorm"},
      {Reason::kRule, "rule", kRule, Measure::kAccesses, Unit::kCount, " accesses under rule ", "", nullptr, "KeyheatHotKey"},
      {Reason::kServerTime, "server_time", kTime, Measure::kAccesses, Unit::kFraction, " of the server's time", "share", &T::slow_share, "KeyheatSlowCommand"},
      {Reason::kStall, "stall", kTime, Measure::kAccesses, Unit::kSeconds, " at a stretch", "stall", &T::stall_seconds, "KeyheatStall"},
      {Reason::kErrors, "errors", kStorm, Measure::kAccesses, Unit::kCount, " errors/s", "errors_per_second", &T::errors_per_second, "KeyheatErrorStorm"},
      {Reason::kConnections, "connections", kStorm, Measure::kAccesses, Unit::kCount, " new connections/s", "connections_per_second", &T::connections_per_second, "KeyheatConnectionStorm"},
      {Reason::kStringBytes, "string_bytes", kSize, Measure::kBytes, Unit::kBytes, "", "string_bytes", &T::string_bytes, "KeyheatBigKey"},
      {Reason::kTotalBytes, "total_bytes", kSize, Measure::kBytes, Unit::kBytes, "", "total_bytes", &T::total_bytes, "KeyheatBigKey"},
      {Reason::kElements, "elements", kSize, Measure::kBytes, Unit::kCount, " elements", "elements", &T::elements, "KeyheatBigKey"},
  });
  // clang-format on
}();

// The table has the hot reasons first, and the big ones last.
inline constexpr std::span<const ReasonInfo, 3> kBigReasons = std::span(kReasons).last<3>();
inline constexpr auto kHotReasons = std::span(kReasons).first<5>();

constexpr const ReasonInfo& info_of(Reason reason) { return kReasons[static_cast<size_t>(reason)]; }
constexpr std::string_view kind_name(Kind kind) {
  return std::array{"hot", "slow", "storm", "big"}[static_cast<size_t>(kind)];
}
inline constexpr std::array kKinds{Kind::kHot, Kind::kSlow, Kind::kStorm, Kind::kBig};

// A share of a server's time is of any period of this length.
inline constexpr Nanos kSlowWindow = 5 * kSecond;

// The rate of each measure at which a subject is hot.
inline Load hot_rates(const Thresholds& thresholds) {
  Load rates;
  for (const ReasonInfo& reason : kHotReasons) {
    if (reason.method == ReasonInfo::Method::kRate) rates[reason.measure] = thresholds.*reason.threshold;
  }
  return rates;
}

}  // namespace keyheat
