// What is measured of a subject's load. The detectors, the timeline and the fleet all loop over this table.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace keyheat {

enum class Measure : uint8_t { kAccesses, kBytes, kMisses };

struct MeasureInfo {
  Measure id;
  std::string_view name;  // As in reports and in the fleet's protocol.
  bool counts_events;     // One event adds at most 1.
  double typical_limit;   // A second. It puts the measures on one scale where no threshold applies.
};
inline constexpr std::array<MeasureInfo, 3> kMeasures{{
    {Measure::kAccesses, "accesses", true, 3000},
    {Measure::kBytes, "bytes", false, 10 << 20},
    {Measure::kMisses, "misses", true, 500},
}};
constexpr const MeasureInfo& info_of(Measure measure) { return kMeasures[static_cast<size_t>(measure)]; }

// One value for each measure.
template <typename T>
struct PerMeasure {
  constexpr T& operator[](Measure measure) { return values[static_cast<size_t>(measure)]; }
  constexpr const T& operator[](Measure measure) const { return values[static_cast<size_t>(measure)]; }
  constexpr T& operator[](const MeasureInfo& measure) { return (*this)[measure.id]; }
  constexpr const T& operator[](const MeasureInfo& measure) const { return (*this)[measure.id]; }
  auto begin() { return values.begin(); }
  auto end() { return values.end(); }
  auto begin() const { return values.begin(); }
  auto end() const { return values.end(); }

  template <typename Other, typename Factor>
  void add(const PerMeasure<Other>& other, Factor factor) {
#pragma GCC unroll 8
    for (size_t index = 0; index < values.size(); ++index)
      values[index] += static_cast<T>(other.values[index]) * static_cast<T>(factor);
  }

  std::array<T, kMeasures.size()> values{};
};

using Load = PerMeasure<double>;

}  // namespace keyheat
