// Sizes, counts and durations, as people type and read them. 1 KB is 1,024 bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace keyheat {

// "10KB", "10 kb", "1.5MiB", "4096".
std::optional<double> parse_size(std::string_view text);
// "3000", "3,000", "3_000", "3k".
std::optional<double> parse_count(std::string_view text);
// "0.3", "30%".
std::optional<double> parse_fraction(std::string_view text);
// "500ms", "2 s", "1m30s". A number needs its unit, unless it is 0.
std::optional<double> parse_seconds(std::string_view text);

std::string size_text(double bytes);
std::string count_text(double count);
// "0.6 ms", "80 ms", "1.2 s".
std::string seconds_text(double seconds);
std::string percent_text(double share);

}  // namespace keyheat
