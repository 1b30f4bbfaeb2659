// What could not be seen, in words.
#include <fmt/format.h>

#include "core/quantity.h"
#include "exporter/programs.h"
#include "exporter/view.h"

namespace keyheat {
namespace {

Diagnostic other_traffic_warning(const Health& health) {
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
  return {fmt::format("no Redis traffic in {} packets{}{}", packets, parts.empty() ? "" : ": ",
                      fmt::join(parts, ", ")),
          "", Diagnostic::Topic::kServer};
}

void add_losses(const Report& report, bool is_live, std::vector<Diagnostic>& warnings) {
  const Health& health = report.health_in_span;
  const auto size_of = [&](Stat stat) { return size_text(static_cast<double>(health[stat])); };
  if (health[Stat::kGapBytes] > 0) {
    warnings.push_back({fmt::format("{} of Redis traffic are missing from {}, so counts may be low",
                                    size_of(Stat::kGapBytes), is_live ? "the last minute" : "the capture")});
  }
  uint64_t commands = 0;
  bool is_sampled = report.sample < 1;
  for (const ServerSummary& server : report.servers) {
    commands += server.commands;
    is_sampled = is_sampled || server.scale() > 1;
  }
  // The edge of each sample window cuts commands, and so does joining a live connection midway.
  if (is_sampled) return;
  const uint64_t tolerated = is_live ? std::max<uint64_t>(commands / 100, 10) : 0;
  if (health[Stat::kUnpairedCommands] > tolerated) {
    warnings.push_back({fmt::format(
        "{} commands are counted without their replies, so misses, sizes and bytes out may be low",
        health[Stat::kUnpairedCommands])});
  }
  if (health[Stat::kLostKeys] > tolerated) {
    warnings.push_back({fmt::format("{} keys of commands could not be read, so accesses may be low",
                                    health[Stat::kLostKeys])});
  }
  // A command takes some tens of bytes, so this is a few percent of them.
  if (health[Stat::kUndecodedBytes] > std::max<uint64_t>(commands, is_live ? 64 << 10 : 0)) {
    warnings.push_back({fmt::format("{} of Redis traffic could not be decoded, so counts may be low",
                                    size_of(Stat::kUndecodedBytes))});
  }
}

void add_unreadable(const ServerSummary& server, std::vector<Diagnostic>& warnings) {
  if (server.has_no_replies) {
    warnings.push_back(
        {fmt::format("no replies from {} were seen, so its misses, sizes and latency are unknown",
                     server.label),
         "unless it has stopped answering, only one direction is captured: look for IPsec on the host, an "
         "asymmetric route, or a capture filter"});
  }
}

Diagnostic no_server_warning(Side side, std::string_view scope) {
  return {
      fmt::format("no Redis server seen yet in {}: one appears with its first command over plain TCP", scope),
      side == Side::kServer ? "for managed Redis, or a server on another host, use --side=client"
                            : "--side=client watches connections that this host opens",
      Diagnostic::Topic::kServer};
}

}  // namespace

std::vector<Diagnostic> warnings_of(const Report& report, bool is_live) {
  std::vector<Diagnostic> warnings = report.warnings;
  const Health& health = report.health;
  for (const ServerSummary& server : report.servers) add_unread_warning(report, server, warnings);
  for (const ServerSummary& server : report.servers) add_unreadable(server, warnings);
  if (report.servers.empty())
    warnings.push_back(is_live ? no_server_warning(report.side, report.scope)
                               : other_traffic_warning(health));
  if (health.dropped() > 0) {
    std::vector<std::string_view> reasons;
    for (const auto& [stat, name] : kDropReasons) {
      if (stat <= Stat::kServerLimit && health[stat] > 0) reasons.push_back(name);
    }
    warnings.push_back({fmt::format("{} packets were dropped{} ({}), so counts may be low", health.dropped(),
                                    is_live ? " since the start" : "", fmt::join(reasons, ", ")),
                        health[Stat::kKernelBuffer] + health[Stat::kDevice] > 0
                            ? "give the agent more CPU or --workers"
                            : ""});
  }
  add_losses(report, is_live, warnings);
  if (health[Stat::kTrackerLimit] + health[Stat::kRuleCounterLimit] > 0) {
    warnings.push_back({"more keys came near a threshold than can be followed, so findings may be missing",
                        "raise the thresholds or narrow the rules"});
  }
  return warnings;
}

}  // namespace keyheat
