// The phrases that all outputs share.
#include <absl/strings/ascii.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <cmath>

#include "core/key_name.h"
#include "core/quantity.h"
#include "exporter/programs.h"
#include "exporter/view.h"

namespace keyheat {
namespace {

std::string amount_text(double amount, Unit unit) {
  if (unit == Unit::kFraction) return percent_text(amount);
  if (unit == Unit::kSeconds) return seconds_text(amount);
  return unit == Unit::kBytes ? size_text(amount) : count_text(amount);
}

}  // namespace

std::string origin_text(const Address& address, const ClientInfo& info, const Pod& pod) {
  return (info.via_proxy ? "behind the proxy at " : "") + (pod ? pod.space + "/" + pod.name : address.text());
}

std::string client_text(const Address& address, const ClientInfo& info, const NamePolicy& names,
                        const Pod& pod) {
  std::vector<std::string> details{pod ? address.text() : "", names.show_client(info.name),
                                   names.show_library(info.library), program_text(info),
                                   info.user.empty() ? "" : "user " + names.show_client(info.user)};
  std::erase(details, "");
  const std::string text = origin_text(address, info, pod);
  return details.empty() ? text : fmt::format("{} ({})", text, fmt::join(details, ", "));
}

std::string place_text(const Finding& finding) {
  const Pod& pod = finding.server_pod;
  return pod ? fmt::format("{}/{} ({})", pod.space, pod.name, finding.server) : finding.server;
}

std::string cause_text(const Cause& cause, const NamePolicy& names) {
  if (cause.command.empty()) return "the server itself";
  std::string text = absl::AsciiStrToUpper(std::string(cause.command));
  if (!cause.script.empty()) text += " " + names.show_script(cause.script);
  return cause.key ? text + " " + names.show(*cause.key) : text;
}

std::string subject_text(const Finding& finding, const NamePolicy& names) {
  if (finding.slow) return cause_text(finding.slow->cause, names);
  std::string label = subject_label(finding, names);
  if (finding.is_of_key()) return label;
  if (finding.subject == Subject::kSlot) return fmt::format("hash tag {{{}}}", label);
  if (finding.subject != Subject::kClient) return fmt::format("{} {}", subject_name(finding.subject), label);
  return fmt::format("{} from {}", finding.error == 0 ? "connections" : kErrorClasses[finding.error], label);
}

std::string subject_label(const Finding& finding, const NamePolicy& names) {
  switch (finding.subject) {
    case Subject::kPattern:
      return names.show_pattern(finding.pattern);
    case Subject::kSlot:
      return names.show_tag(finding.name);
    case Subject::kScript:
      return finding.script.empty() ? "unknown" : names.show_script(finding.script);
    case Subject::kClient: {
      if (finding.episode_clients.empty()) return "unknown";
      const Finding::ClientShare& client = finding.episode_clients.front();
      const std::string origin = origin_text(client.address, client.info);
      const std::string& name = client.info.name.empty() ? client.info.user : client.info.name;
      return finding.error == 0 || name.empty() ? origin
                                                : fmt::format("{} ({})", origin, names.show_client(name));
    }
    default:
      return names.show(finding.name);
  }
}

std::string usage_text(const Finding& finding, const View& view) {
  const Finding::Usage& usage = finding.usage;
  if (usage.role == KeyRole::kLock && usage.tries > 0)
    return fmt::format("{} of the tries for it fail.", percent_text(usage.failed_tries));
  if (!usage.queue) return {};
  const auto end_text = [&](double rate, const std::vector<Finding::ClientShare>& clients) {
    if (clients.empty()) return std::string("nothing");
    const Finding::ClientShare& first = clients.front();
    return fmt::format("{}/s by {}{}", count_text(rate),
                       client_text(first.address, first.info, view.names, view.pod_of(finding, first)),
                       clients.size() > 1 ? " and others" : "");
  };
  return fmt::format("In: {}. Out: {}.", end_text(usage.queue->in, usage.queue->producers),
                     end_text(usage.queue->out, usage.queue->consumers));
}

std::string advice_text(const Finding& finding, const View& view) {
  const std::string usage = usage_text(finding, view);
  return advice_for(finding).text() + (usage.empty() ? "" : " " + usage);
}

std::string waiting_text(const Finding& finding, const NamePolicy& names) {
  if (finding.waits_for) {
    return fmt::format("{} of the latency is spent waiting, mostly for {}",
                       percent_text(finding.waits_for->share), cause_text(finding.waits_for->cause, names));
  }
  if (!finding.slow) return {};
  const auto commands = static_cast<double>(finding.slow->waiting_commands);
  if (commands == 0) return "no other command waited";
  return fmt::format("{} other command{} waited for it, {} on average", count_text(commands),
                     commands == 1 ? "" : "s", seconds_text(finding.slow->waiting_seconds / commands));
}

std::string_view time_limit_text(TimeLimit limit) {
  constexpr std::array<std::string_view, 5> kTexts{
      "",
      "other hosts' commands are not seen from the client side, so only a call that is slow again and again "
      "is measured",
      "some or all of its traffic is sampled or encrypted, and that part is not measured",
      "it answers out of turn, as a proxy or a server with many threads does, so only a call that is slow "
      "again and again is measured",
      "some of its traffic was lost or could not be paired, and no single call was blamed at those times"};
  return kTexts[static_cast<size_t>(limit)];
}

std::string peak_text(const Finding& finding, bool may_be_low) {
  if (finding.slow && finding.reason == Reason::kServerTime) {
    const auto calls = static_cast<double>(finding.slow->calls);
    const double seconds = to_seconds(finding.last_seen - finding.first_seen);
    const std::string often =
        calls == 1 || calls < seconds ? count_text(calls) : count_text(calls / seconds) + "/s";
    return fmt::format("{} x {}, {}{}", seconds_text(finding.slow->seconds / calls), often,
                       percent_text(finding.value), finding.info().unit_text);
  }
  const std::string_view bound = finding.lower_bound || may_be_low ? "at least " : "";
  return fmt::format("{}{}{}{}", finding.estimated ? "about " : bound,
                     amount_text(finding.value, finding.info().unit), finding.info().unit_text, finding.rule);
}

std::string threshold_text(const Finding& finding) {
  return fmt::format(" (threshold {})", amount_text(finding.threshold, finding.info().unit));
}

std::string details_text(const Finding& finding) {
  if (finding.subject == Subject::kPattern)
    return fmt::format(", {} of its reads", percent_text(finding.miss_share));
  if (finding.subject == Subject::kScript && !finding.slow)
    return fmt::format(", on the busiest of its {} hot keys", finding.keys.size());
  if (finding.subject == Subject::kChannel)
    return finding.fan_out == 0 ? "" : fmt::format(", {} subscribers a message", count_text(finding.fan_out));
  if (finding.reason == Reason::kBandwidth && finding.bytes_per_access > 0)
    return fmt::format(", {} each", size_text(finding.bytes_per_access));
  if (finding.slow && finding.reason == Reason::kStall && finding.slow->calls > 1)
    return fmt::format(", {} times", count_text(static_cast<double>(finding.slow->calls)));
  if (!finding.size) return {};
  std::string text = ", " + (finding.module_type.empty() ? std::string(type_name(finding.size->type))
                                                         : escape(finding.module_type));
  if (finding.database > 0) text += fmt::format(" in db {}", finding.database);
  if (finding.usage.role == KeyRole::kQueue) text += ", a queue";
  if (finding.growing) text += ", growing";
  if (finding.expiry == SizeObservation::Expiry::kNone && finding.usage.role != KeyRole::kQueue)
    text += ", no expiry";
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
