// Short names packed end to end in storage that is reused.
#pragma once

#include <utility>
#include <vector>

#include "core/name_words.h"

namespace keyheat {

class NameArena {
 public:
  // This much can be read from the start of any name in an arena, however short it is.
  static constexpr size_t kPadding = 32;

  // Returns the name's place. It may be one of this arena's own from past its end, as when compacting after
  // clear().
  uint32_t add(std::string_view name) {
    char* to = reserve(name.size());
    if (NameWords::fit(name)) [[likely]] {
      NameWords(name).copy_to(to);
    } else if (!name.empty()) {
      std::memmove(to, name.data(), name.size());
    }
    return take(name.size());
  }

  // Quicker, for a name in another arena.
  uint32_t add_padded(std::string_view name) {
    char* to = reserve(name.size());
    std::memcpy(to, name.data(), kPadding);
    if (name.size() > kPadding) std::memcpy(to, name.data(), name.size());
    return take(name.size());
  }

  // Where the next name goes. It stays only if it is then taken.
  char* reserve(size_t bytes) {
    if (used_ + bytes + kPadding > room_) [[unlikely]] {
      grow(bytes);
    }
    return bytes_.data() + used_;
  }
  uint32_t take(size_t bytes) { return static_cast<uint32_t>(std::exchange(used_, used_ + bytes)); }

  std::string_view at(uint32_t place, size_t length) const { return {bytes_.data() + place, length}; }
  // All the names, end to end.
  std::string_view all() const { return at(0, used_); }
  void clear() { used_ = 0; }
  size_t memory_bytes() const { return bytes_.capacity(); }

 private:
  [[gnu::noinline]] void grow(size_t bytes) { bytes_.resize(room_ = used_ + used_ / 8 + bytes + kPadding); }

  std::vector<char> bytes_;
  size_t used_ = 0;
  size_t room_ = 0;
};

}  // namespace keyheat
