// One-line messages on standard error. A stream that is broken or stuck loses the line and nothing else.
#pragma once

#include <fmt/format.h>

namespace keyheat {

void write_log_line(std::string_view line);

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  write_log_line("keyheat: " + fmt::format(format, std::forward<Args>(args)...) + "\n");
}

}  // namespace keyheat
