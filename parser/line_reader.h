// Reads the line that starts every RESP token, however it is split.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/ascii.h"

namespace keyheat {

struct Line {
  std::string_view text;  // The start of what follows the type. Not set for a number.
  int64_t number = 0;
  uint32_t bytes = 0;  // With the type and the line end.
  char type = 0;
  bool numeric = false;
};

enum class Read : uint8_t { kDone, kMore, kError };

class LineReader {
 public:
  static constexpr uint32_t kMaxLineBytes = 1 << 20;

  // `at` is before `end`.
  Read read(const char*& at, const char* end, Line& line) {
    if (bytes_ == 0 && read_number(at, end, line)) [[likely]] {
      return Read::kDone;
    }
    return read_any(at, end, line);
  }

  // Reads a line only if it is a type and digits, and all at hand.
  [[gnu::always_inline]] static bool read_number(const char*& at, const char* end, Line& line) {
    if (end - at < 4 || !is_digit(at[1])) return false;
    int64_t number = at[1] - '0';
    const char* digit = at + 2;
    for (; is_digit(*digit) && end - digit > 2 && digit - at < 12; ++digit)
      number = number * 10 + (*digit - '0');
    if (digit[0] != '\r' || digit[1] != '\n') return false;
    line.number = number;
    line.bytes = static_cast<uint32_t>(digit + 2 - at);
    line.type = *at;
    line.numeric = true;
    at = digit + 2;
    return true;
  }

  bool is_idle() const { return bytes_ == 0; }
  void clear() { bytes_ = 0; }

 private:
  Read read_any(const char*& at, const char* end, Line& line);

  std::array<char, 27> start_{};
  char last_ = 0;
  uint32_t bytes_ = 0;
};

}  // namespace keyheat
