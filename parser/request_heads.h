// A cache from the first bytes of a request to its command and argument count, for the fast path.
#pragma once

#include <bit>

#include "parser/commands.h"
#include "parser/whole_string.h"

namespace keyheat {

// As in "*2\r\n$3\r\nGET\r\n": up to nine arguments, and a name of up to eight letters.
struct RequestHead {
  uint64_t lines = 0;
  uint64_t name = 0;
  const Command* command = nullptr;  // Null unless it takes one key, first.
  uint32_t arguments = 0;
  uint32_t bytes = 0;
};

class RequestHeads {
 public:
  // Null if the bytes start any other way.
  [[gnu::always_inline]] const RequestHead* find(const char* at, const char* end) {
    if (end - at < 18) [[unlikely]] {
      return nullptr;
    }
    const auto lines = load<uint64_t>(at);
    const uint64_t name = load<uint64_t>(at + 8) << (-8U * static_cast<uint8_t>(at[5]) & 63);
    RequestHead& head = heads_[(lines + name) * 0x9e3779b97f4a7c15 >> 56];
    if (head.lines != lines || head.name != name) [[unlikely]] {
      head = parse(at, lines, name);
    }
    if (head.command == nullptr || !is_line_end(at + head.bytes - 2)) [[unlikely]] {
      return nullptr;
    }
    return &head;
  }

 private:
  static_assert(std::endian::native == std::endian::little);

  [[gnu::noinline]] static RequestHead parse(const char* at, uint64_t lines, uint64_t name) {
    const auto arguments = static_cast<uint32_t>(at[1] - '0');
    const auto letters = static_cast<uint32_t>(at[5] - '0');
    if (at[0] != '*' || arguments < 2 || arguments > 9 || !is_line_end(at + 2) || at[4] != '$' ||
        letters < 1 || letters > 8 || !is_line_end(at + 6)) {
      return {lines, name};
    }
    const Command& command = find_command({at + 8, letters});
    return {lines, name, command.has_one_key ? &command : nullptr, arguments, letters + 10};
  }

  std::array<RequestHead, 256> heads_{};
};

}  // namespace keyheat
