// One-line messages on standard error. A stream that cannot be written loses the line and nothing else.
#pragma once

#include <fmt/format.h>

#include <cstdio>

namespace keyheat {

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  const std::string line = "keyheat: " + fmt::format(format, std::forward<Args>(args)...) + "\n";
  (void)std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace keyheat
