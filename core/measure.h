// What is measured of a subject's load. The detectors, the timeline and the fleet all loop over this table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace keyheat {

enum class Measure : uint8_t { kAccesses, kBytes, kMisses };

struct MeasureInfo {
  Measure id;
  std::string_view name;  // As in reports and in the fleet's protocol.
};
inline constexpr std::array<MeasureInfo, 3> kMeasures{{
    {Measure::kAccesses, "accesses"},
    {Measure::kBytes, "bytes"},
    {Measure::kMisses, "misses"},
}};

// One value for each measure.
template <typename T>
struct PerMeasure {
  constexpr T& operator[](Measure measure) { return values[static_cast<size_t>(measure)]; }
  constexpr const T& operator[](Measure measure) const { return values[static_cast<size_t>(measure)]; }
  auto begin() { return values.begin(); }
  auto end() { return values.end(); }
  auto begin() const { return values.begin(); }
  auto end() const { return values.end(); }

  std::array<T, kMeasures.size()> values{};
};

}  // namespace keyheat
