// Reads a file of any size through one small buffer. It is not mapped, so one that shrinks is no signal.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "core/hash.h"

namespace keyheat {

class FileWindow {
 public:
  static constexpr size_t kBytes = 64 << 10;

  explicit FileWindow(int file) : file_(file) {}

  // Up to kBytes, and fewer at the end of the file. Valid until the next call.
  std::string_view at(uint64_t offset, size_t bytes) {
    if (offset < start_ || offset - start_ > text_.size() || bytes > text_.size() - (offset - start_)) {
      text_.resize(kBytes);
      const ssize_t count = pread(file_, text_.data(), kBytes, static_cast<off_t>(offset));
      text_.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
      start_ = offset;
    }
    return std::string_view(text_).substr(offset - start_, bytes);
  }

  // 0 past the end of the file.
  template <typename T>
  T number_at(uint64_t offset) {
    const std::string_view bytes = at(offset, sizeof(T));
    return bytes.size() == sizeof(T) ? load<T>(bytes.data()) : 0;
  }

  // The first place from `from` on, and before `to`, where `needle` starts.
  std::optional<uint64_t> find(std::string_view needle, uint64_t from, uint64_t to) {
    for (; from < to; from += kBytes - needle.size()) {
      const std::string_view text = at(from, kBytes);
      const size_t found = text.find(needle);
      if (found < std::min<uint64_t>(text.size(), to - from)) return from + found;
      if (text.size() < kBytes) break;
    }
    return std::nullopt;
  }

  // Where the x86-64 calls are that lead from the code at `offset` to `target`.
  std::vector<uint64_t> calls_to(uint64_t target, uint64_t offset, size_t bytes) {
    constexpr size_t kCallBytes = 5;
    const std::string_view code = at(offset, bytes);
    std::vector<uint64_t> calls;
    for (size_t index = 0; index + kCallBytes <= code.size(); ++index) {
      if (code[index] == '\xe8' && offset + index + kCallBytes + load<int32_t>(&code[index + 1]) == target)
        calls.push_back(offset + index);
    }
    return calls;
  }

 private:
  int file_;
  uint64_t start_ = 0;
  std::string text_;
};

}  // namespace keyheat
