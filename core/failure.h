// The errors that end a command. Their text says what failed, why, and what to do.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <system_error>

namespace keyheat {

// Exit status 1.
class Failure : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// Exit status 2.
class UsageError : public Failure {
 public:
  using Failure::Failure;
};

inline std::string error_text(int code) { return std::generic_category().message(code); }

}  // namespace keyheat
