// The phrases that all outputs share.
#include <absl/strings/ascii.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <cmath>

#include "core/key_name.h"
#include "core/quantity.h"
#include "exporter/view.h"

namespace keyheat {
namespace {

std::string amount_text(double amount, Unit unit) {
  if (unit == Unit::kFraction) return percent_text(amount);
  return unit == Unit::kBytes ? size_text(amount) : count_text(amount);
}

}  // namespace

std::string origin_text(const Address& address, const ClientInfo& info, const Pod& pod) {
  return (info.via_proxy ? "behind the proxy at " : "") + (pod ? pod.space + "/" + pod.name : address.text());
}

std::string client_text(const Address& address, const ClientInfo& info, const NamePolicy& names,
                        const Pod& pod) {
  std::vector<std::string> details{pod ? address.text() : "", names.show_client(info.name),
                                   names.show_library(info.library)};
  std::erase(details, "");
  const std::string text = origin_text(address, info, pod);
  return details.empty() ? text : fmt::format("{} ({})", text, fmt::join(details, ", "));
}

std::string place_text(const Finding& finding) {
  const Pod& pod = finding.server_pod;
  return pod ? fmt::format("{}/{} ({})", pod.space, pod.name, finding.server) : finding.server;
}

std::string peak_text(const Finding& finding, bool may_be_low) {
  const std::string_view bound = finding.lower_bound || may_be_low ? "at least " : "";
  return fmt::format("{}{}{}{}", finding.estimated ? "about " : bound,
                     amount_text(finding.value, finding.info().unit), finding.info().unit_text, finding.rule);
}

std::string threshold_text(const Finding& finding) {
  return fmt::format(" (threshold {})", amount_text(finding.threshold, finding.info().unit));
}

std::string details_text(const Finding& finding) {
  if (finding.reason == Reason::kBandwidth && finding.bytes_per_access > 0)
    return fmt::format(", {} each", size_text(finding.bytes_per_access));
  if (!finding.size) return {};
  std::string text = ", " + (finding.module_type.empty() ? std::string(type_name(finding.size->type))
                                                         : escape(finding.module_type));
  if (finding.database > 0) text += fmt::format(" in db {}", finding.database);
  if (finding.growing) text += ", growing";
  if (finding.expiry == SizeObservation::Expiry::kNone) text += ", no expiry";
  return text;
}

std::string commands_text(const Finding& finding, size_t max_commands) {
  std::vector<std::string> commands;
  for (const auto& [command, share] :
       std::span(finding.commands).first(std::min(max_commands, finding.commands.size())))
    commands.push_back(absl::AsciiStrToUpper(std::string(command)) + " " + percent_text(share));
  return fmt::format("{}", fmt::join(commands, ", "));
}

std::string time_text(double unix_seconds) {
  const int64_t milliseconds = std::llround(unix_seconds * 1000);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(time_t{milliseconds / 1000}), milliseconds % 1000);
}

}  // namespace keyheat
