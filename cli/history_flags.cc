// Abseil parses the dates.
#include "cli/history_flags.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <gflags/gflags.h>

#include "cli/secret.h"
#include "core/ascii.h"
#include "core/key_name.h"
#include "core/quantity.h"

DEFINE_string(state_dir, "",
              "The folder of the agent's history. By default it is that of the default key secret.");
DEFINE_string(history_for, "7d", "How long history is kept.");
DEFINE_string(history_size, "256MB", "The most disk that history takes. 0 keeps none.");

namespace keyheat {

std::filesystem::path state_folder() {
  return FLAGS_state_dir.empty() ? default_state_folder() : std::filesystem::path(FLAGS_state_dir);
}

HistoryOptions history_options() {
  const std::optional<double> seconds = parse_seconds(FLAGS_history_for);
  const std::optional<double> bytes = parse_size(FLAGS_history_size);
  if (!seconds || *seconds < 60) throw UsageError("--history-for must be a minute or more, such as 7d");
  if (!bytes || (*bytes > 0 && *bytes < (4 << 20)))
    throw UsageError("--history-size must be 4MB or more, or 0 to keep none");
  return {state_folder(), *seconds, *bytes};
}

double parse_time(std::string_view flag, const std::string& text, double now) {
  constexpr double kLeastUnixTime = 1e9;
  if (text == "now") return now;
  if (const std::optional<double> time = parse_number<double>(text); time && *time >= kLeastUnixTime)
    return *time;
  if (const std::optional<double> age = parse_seconds(absl::StrReplaceAll(text, {{" ago", ""}})))
    return now - *age;

  const std::string plain = absl::StrReplaceAll(text, {{" UTC", "Z"}, {"UTC", "Z"}, {"T", " "}});
  const absl::TimeZone zone = absl::LocalTimeZone();
  const auto parsed = [&](const std::string& whole) -> std::optional<double> {
    for (const char* format : {"%Y-%m-%d %H:%M:%E*S%Ez", "%Y-%m-%d %H:%M%Ez", "%Y-%m-%d %H:%M:%E*S",
                               "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
      if (absl::Time time; absl::ParseTime(format, whole, zone, &time, nullptr))
        return absl::ToDoubleSeconds(time - absl::UnixEpoch());
    }
    return std::nullopt;
  };
  if (const std::optional<double> time = parsed(plain)) return *time;
  // Tomorrow is tried too, since the text may be in another zone.
  const absl::CivilDay today = absl::ToCivilDay(absl::FromUnixSeconds(static_cast<int64_t>(now)), zone);
  for (absl::CivilDay day = today + 1; day >= today - 2 && text.find(':') != std::string::npos; --day) {
    if (const std::optional<double> time = parsed(absl::FormatCivilTime(day) + " " + plain);
        time && *time <= now)
      return *time;
  }
  throw UsageError(
      "--{} cannot be \"{}\"; write it like 03:00, 03:00Z, \"2026-03-01 03:00\", or 12h for that long ago",
      flag, escape(text));
}

}  // namespace keyheat
