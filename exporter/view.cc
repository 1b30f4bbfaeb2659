// The phrases that all outputs share.
#include "exporter/view.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <cmath>

#include "core/key_name.h"
#include "core/quantity.h"

namespace keyheat {
namespace {

std::string other_traffic_text(const Health& health) {
  constexpr std::array<std::string_view, kOtherTraffic.size()> kMeanings{
      "not IP",
      "not TCP (UDP, ICMP)",
      "IP fragments",
      "malformed or cut inside their headers",
      "on ports that are not watched",
      "TCP of other protocols, or encrypted"};
  std::vector<std::string> parts;
  for (size_t index = 0; index < kOtherTraffic.size(); ++index) {
    const uint64_t packets = health[kOtherTraffic[index].stat];
    if (packets > 0) parts.push_back(fmt::format("{} {}", packets, kMeanings[index]));
  }
  const uint64_t packets = health[Stat::kPackets];
  if (packets > 0 && parts.empty()) parts.emplace_back("none with any data; was the snap length too short?");
  return fmt::format("no Redis traffic in {} packets{}{}", packets, parts.empty() ? "" : ": ",
                     fmt::join(parts, ", "));
}

}  // namespace

Pod View::pod_of(const Finding& finding, const Finding::ClientShare& client) const {
  if (pods == nullptr || client.info.via_proxy) return {};
  return client.address.is_loopback() ? finding.server_pod : pods->client(client.address);
}

Pod View::known_pod_of(const ServerSummary& server, const Client& client) const {
  if (pods == nullptr || client.info.via_proxy) return {};
  return client.address.is_loopback() ? server.pod : pods->client_if_known(client.address);
}

std::string client_text(const Address& address, const ClientInfo& info, const Pod& pod) {
  std::vector<std::string> details{pod ? address.text() : "", escape(info.name), escape(info.library)};
  std::erase(details, "");
  std::string text = pod ? pod.space + "/" + pod.name : address.text();
  if (info.via_proxy) text = "behind the proxy at " + text;
  return details.empty() ? text : fmt::format("{} ({})", text, fmt::join(details, ", "));
}

std::string place_text(const Finding& finding) {
  const Pod& pod = finding.server_pod;
  return pod ? fmt::format("{}/{} ({})", pod.space, pod.name, finding.server) : finding.server;
}

std::string measure_text(const Finding& finding) {
  const std::string_view about = finding.lower_bound ? "at least " : "";
  const auto phrase = [&](auto text, std::string_view unit) {
    return fmt::format("{}{}{} (threshold {})", finding.estimated ? "about " : about, text(finding.value),
                       unit, text(finding.threshold));
  };
  switch (finding.reason) {
    case Reason::kQps:
      return phrase(count_text, " accesses/s");
    case Reason::kShare:
      return phrase([](double share) { return fmt::format("{:.0f}%", share * 100); },
                    " of the server's commands");
    case Reason::kBandwidth:
      return phrase(size_text, "/s");
    case Reason::kMisses:
      return phrase(count_text, " misses/s");
    case Reason::kRule:
      return phrase(count_text, " accesses under rule " + finding.rule);
    case Reason::kElements:
      return phrase(count_text, " elements");
    default:
      return phrase(size_text, "");
  }
}

std::string time_text(double unix_seconds) {
  const int64_t milliseconds = std::llround(unix_seconds * 1000);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(time_t{milliseconds / 1000}), milliseconds % 1000);
}

std::string no_server_text(Side side, std::string_view scope) {
  return fmt::format(
      "no Redis server seen yet in {}: one appears with its first command over plain TCP; {}", scope,
      side == Side::kServer ? "for managed Redis, or a server on another host, use --side=client"
                            : "--side=client watches connections that this host opens");
}

std::vector<std::string> warnings_of(const Report& report, bool is_live) {
  std::vector<std::string> warnings = report.warnings;
  const Health& health = report.health;
  for (const ServerSummary& server : report.servers) {
    if (server.encrypted_bytes_in_span == 0) continue;
    warnings.push_back(
        fmt::format("{} carries TLS, which is unreadable: {} were not decoded; `run --tls` reads it if the "
                    "process uses OpenSSL with symbols, which Go, Java and stripped static programs do not",
                    server.label, size_text(static_cast<double>(server.encrypted_bytes_in_span))));
  }
  if (report.servers.empty())
    warnings.push_back(is_live ? no_server_text(report.side, report.scope) : other_traffic_text(health));
  if (health.dropped() > 0) {
    std::vector<std::string_view> reasons;
    for (const auto& [stat, name] : kDropReasons) {
      if (stat <= Stat::kServerLimit && health[stat] > 0) reasons.push_back(name);
    }
    warnings.push_back(fmt::format("{} packets were dropped{} ({}), so counts may be low{}", health.dropped(),
                                   is_live ? " since the start" : "", fmt::join(reasons, ", "),
                                   health[Stat::kKernelBuffer] + health[Stat::kDevice] > 0
                                       ? "; give the agent more CPU or --workers"
                                       : ""));
  }
  if (health[Stat::kGapBytes] > 0 && !is_live) {
    warnings.push_back(fmt::format("{} of Redis traffic are missing from the capture, so counts may be low",
                                   size_text(static_cast<double>(health[Stat::kGapBytes]))));
  }
  if (health[Stat::kUnpairedCommands] > 0 && !is_live) {
    warnings.push_back(fmt::format(
        "{} commands are counted without their replies, so misses, sizes and bytes out may be low",
        health[Stat::kUnpairedCommands]));
  }
  if (health[Stat::kTrackerLimit] + health[Stat::kRuleCounterLimit] > 0) {
    warnings.emplace_back(
        "more keys came near a threshold than can be followed, so findings may be missing; raise the "
        "thresholds or narrow the rules");
  }
  return warnings;
}

}  // namespace keyheat
