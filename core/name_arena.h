// Short names packed end to end in storage that is reused.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "core/hash.h"

namespace keyheat {

class NameArena {
 public:
  // Returns the name's place. It may be one of this arena's own from past its end, as when compacting after
  // clear().
  uint32_t add(std::string_view name) {
    if (name.size() > bytes_.size() - used_) [[unlikely]] {
      bytes_.resize(used_ + name.size() + used_ / 8 + 32);
    }
    char* to = bytes_.data() + used_;
    if (name.size() >= 8 && name.size() <= 32) [[likely]] {
      move_ends(to, name);
    } else if (!name.empty()) {
      std::memmove(to, name.data(), name.size());
    }
    const uint32_t place = used_;
    used_ += static_cast<uint32_t>(name.size());
    return place;
  }

  std::string_view at(uint32_t place, size_t length) const { return {bytes_.data() + place, length}; }
  void clear() { used_ = 0; }
  size_t memory_bytes() const { return bytes_.capacity(); }

 private:
  // Four overlapping words cover 8 to 32 bytes, with no branch on the length.
  static void move_ends(char* to, std::string_view name) {
    const size_t last = name.size() - 8;
    const size_t second = std::min<size_t>(8, last);
    const size_t third = std::min<size_t>(16, last);
    const auto a = load<uint64_t>(name.data());
    const auto b = load<uint64_t>(name.data() + second);
    const auto c = load<uint64_t>(name.data() + third);
    const auto d = load<uint64_t>(name.data() + last);
    std::memcpy(to, &a, 8);
    std::memcpy(to + second, &b, 8);
    std::memcpy(to + third, &c, 8);
    std::memcpy(to + last, &d, 8);
  }

  std::vector<char> bytes_;
  uint32_t used_ = 0;
};

}  // namespace keyheat
