// Picks the few indexes that pass a test. Doing that first, with no branch, is quicker than acting on each in
// turn.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace keyheat {

class Selection {
 public:
  // Valid until the next call. `count` is at most 65,536.
  template <typename Test>
  std::span<const uint16_t> of(size_t count, Test test) {
    if (picked_.size() < count) picked_.resize(count);
    uint16_t* end = picked_.data();
    for (size_t index = 0; index < count; ++index) {
      *end = static_cast<uint16_t>(index);
      end += test(index) ? 1 : 0;
    }
    return {picked_.data(), end};
  }

 private:
  std::vector<uint16_t> picked_;
};

}  // namespace keyheat
