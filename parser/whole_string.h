// The fast path past a bulk string that lies whole in one chunk, as nearly all do.
#pragma once

#include <string_view>

#include "core/hash.h"

namespace keyheat {

inline bool is_line_end(const char* at) { return load<uint16_t>(at) == load<uint16_t>("\r\n"); }

// Leaves `at` alone and returns false for anything else, and for a length of more than five digits.
[[gnu::always_inline]] inline bool pass_whole_string(const char*& at, const char* end,
                                                     std::string_view& body) {
  const auto digit = [](char c) { return uint64_t{static_cast<uint8_t>(c)} - '0'; };
  if (end - at < 6 || *at != '$' || digit(at[1]) > 9) [[unlikely]] {
    return false;
  }
  uint64_t length = digit(at[1]);
  const char* next = at + 2;
#pragma GCC unroll 4
  for (int more = 0; more < 4; ++more, ++next) {
    if (digit(*next) > 9) break;
    length = length * 10 + digit(*next);
  }
  if (static_cast<uint64_t>(end - next) < length + 4 || !is_line_end(next) || !is_line_end(next + 2 + length))
      [[unlikely]] {
    return false;
  }
  body = {next + 2, length};
  at = next + length + 4;
  return true;
}

}  // namespace keyheat
