// Widths are those of characters, so a cut never splits one.
#include "exporter/text_layout.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/key_name.h"

namespace keyheat {
namespace {

size_t first_bytes(std::string_view text) { return std::max<size_t>(printable_prefix(text), 1); }

}  // namespace

std::string_view head_of(std::string_view text, size_t width) {
  size_t end = 0;
  for (size_t used = 0; end < text.size();) {
    const size_t bytes = first_bytes(text.substr(end));
    used += display_width(text.substr(end, bytes));
    if (used > width) break;
    end += bytes;
  }
  return text.substr(0, end);
}

std::string shortened(std::string_view text, size_t width) {
  const size_t whole = display_width(text);
  if (whole <= width) return std::string(text);
  if (width == 0) return {};
  const std::string_view head = head_of(text, width * 2 / 3);
  const size_t room = width - 1 - display_width(head);
  std::string_view tail = text.substr(head_of(text, whole - room).size());
  while (display_width(tail) > room) tail.remove_prefix(first_bytes(tail));
  return fmt::format("{}…{}", head, tail);
}

std::vector<std::string> wrapped(std::string_view text, size_t width) {
  std::vector<std::string> lines;
  do {
    size_t end = head_of(text, std::max<size_t>(width, 2)).size();
    const size_t space = text.rfind(' ', end);
    const bool at_space = end < text.size() && space != std::string_view::npos && space > 0;
    if (at_space) end = space;
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(at_space ? end + 1 : end);
  } while (!text.empty());
  return lines;
}

std::string labelled(std::string_view label, std::string_view text) {
  constexpr size_t kWidth = 91;
  return fmt::format("    {:<4} {}\n", label, fmt::join(wrapped(text, kWidth), "\n         "));
}

}  // namespace keyheat
