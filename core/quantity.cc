// A quantity is a number and a unit from a table.
#include "core/quantity.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <regex>
#include <span>

#include "core/ascii.h"

namespace keyheat {
namespace {

struct Unit {
  std::string_view spellings;  // Each between bars.
  double factor;
};

constexpr auto kSizeUnits = std::to_array<Unit>({{"||b|byte|bytes|", 1},
                                                 {"|k|kb|ki|kib|", 1 << 10},
                                                 {"|m|mb|mi|mib|", 1 << 20},
                                                 {"|g|gb|gi|gib|", 1 << 30}});
constexpr auto kCountUnits = std::to_array<Unit>({{"||", 1}, {"|k|", 1e3}, {"|m|", 1e6}});
constexpr auto kFractionUnits = std::to_array<Unit>({{"||", 1}, {"|%|", 0.01}});
constexpr auto kTimeUnits = std::to_array<Unit>({{"|ms|msec|millisecond|milliseconds|", 1e-3},
                                                 {"|s|sec|secs|second|seconds|", 1},
                                                 {"|m|min|mins|minute|minutes|", 60},
                                                 {"|h|hr|hour|hours|", 3600},
                                                 {"|d|day|days|", 86400}});

std::optional<double> parse(std::string_view typed, std::span<const Unit> units, bool may_add_up = false) {
  // A comma is taken only where it can be nothing but a thousands separator.
  static const std::regex kTerm(
      R"( *\+?((?:[1-9]\d{0,2}(?:[, ]\d{3})+|[\d_]*)(?:\.\d*)?(?:e\+?\d+)?) *([a-z%]*) *)");
  if (typed.size() > 64) return std::nullopt;
  std::string text =
      absl::AsciiStrToLower(absl::StrReplaceAll(std::string(typed), {{"\u00a0", " "}, {"\u202f", " "}}));
  double total = 0;
  do {
    std::smatch term;
    std::regex_search(text, term, kTerm, std::regex_constants::match_continuous);
    const auto number =
        parse_number<double>(absl::StrReplaceAll(term.str(1), {{",", ""}, {"_", ""}, {" ", ""}}));
    const auto unit = std::ranges::find_if(units, [&](const Unit& known) {
      return known.spellings.find("|" + term.str(2) + "|") != std::string_view::npos;
    });
    if (!number || (unit == units.end() && (*number != 0 || term.length(2) > 0))) return std::nullopt;
    if (*number != 0) total += *number * unit->factor;
    text = term.suffix();
  } while (may_add_up && !text.empty());
  return text.empty() && std::isfinite(total) ? std::optional(total) : std::nullopt;
}

}  // namespace

std::optional<double> parse_size(std::string_view text) { return parse(text, kSizeUnits); }
std::optional<double> parse_count(std::string_view text) { return parse(text, kCountUnits); }
std::optional<double> parse_fraction(std::string_view text) { return parse(text, kFractionUnits); }
std::optional<double> parse_seconds(std::string_view text) { return parse(text, kTimeUnits, true); }

std::string size_text(double bytes) {
  constexpr std::array kNames{"B", "KB", "MB", "GB", "TB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kNames.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 100 ? 1 : 0, kNames[unit]);
}

std::string count_text(double count) {
  std::string text = fmt::format("{:.0f}", count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string seconds_text(double seconds) {
  const double amount = seconds < 1 ? seconds * 1000 : seconds;
  return fmt::format("{:.{}f} {}", amount, amount < 10 ? 1 : 0, seconds < 1 ? "ms" : "s");
}

std::string percent_text(double share) { return fmt::format("{:.0f}%", share * 100); }

}  // namespace keyheat
