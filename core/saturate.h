// Narrows a count to 32 bits, stopping at either end where a cast would wrap.
#pragma once

#include <algorithm>
#include <cstdint>

namespace keyheat {

template <typename T>
constexpr uint32_t saturated(T number) {
  return static_cast<uint32_t>(std::clamp<std::common_type_t<T, int64_t>>(number, 0, UINT32_MAX));
}

}  // namespace keyheat
