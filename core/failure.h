// Diagnostics, and the errors that end a command. Each says what failed, why, and what to do.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <system_error>

namespace keyheat {

// An error or a warning for the user.
struct Diagnostic {
  // The check under which `doctor` lists a warning.
  enum class Topic : uint8_t { kCapture, kServer, kTls };

  std::string cause;
  std::string fix;  // Empty if there is none to suggest.
  Topic topic = Topic::kCapture;

  std::string text() const { return fix.empty() ? cause : cause + "; " + fix; }
  bool operator==(const Diagnostic&) const = default;
};

struct Fix {
  std::string text;
};

// Exit status 1.
class Failure : public std::runtime_error {
 public:
  explicit Failure(Diagnostic diagnostic)
      : std::runtime_error(diagnostic.text()), diagnostic_(std::move(diagnostic)) {}
  // The whole message becomes the cause.
  template <typename... Args>
  explicit Failure(fmt::format_string<Args...> format, Args&&... args)
      : Failure(Diagnostic{fmt::format(format, std::forward<Args>(args)...)}) {}
  template <typename... Args>
  Failure(Fix fix, fmt::format_string<Args...> cause, Args&&... args)
      : Failure(Diagnostic{fmt::format(cause, std::forward<Args>(args)...), std::move(fix.text)}) {}

  const Diagnostic& diagnostic() const { return diagnostic_; }

 private:
  Diagnostic diagnostic_;
};

// Exit status 2.
class UsageError : public Failure {
 public:
  using Failure::Failure;
};

inline std::string error_text(int code) { return std::generic_category().message(code); }

}  // namespace keyheat
