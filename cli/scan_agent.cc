// An agent's patterns may be masked, so they are compared under every policy that the key secret allows.
#include "cli/scan_agent.h"

#include <gflags/gflags.h>

#include "cli/secret.h"
#include "cli/settings.h"
#include "http/url.h"
#include "ui/agent_link.h"

DECLARE_string(agent);
DECLARE_string(key_secret_file);
DEFINE_string(
    agent_servers, "",
    "The servers of --agent that hold the scanned keys, such as '10.0.0.*:6379'. By default they are "
    "found by address.");

namespace keyheat {
namespace {

AgentHistory history_of(const std::string& address) {
  const ui::AgentLink link(address, std::nullopt);
  try {
    AgentHistory history = parse_agent_history(link.get("/api/v1/patterns"));
    if (const std::optional<Url> url = Url::parse(link.name())) history.host = url->get(CURLUPART_HOST);
    return history;
  } catch (const Failure& failure) {
    throw Failure("cannot get traffic from the agent at {}: {}", link.name(), failure.what());
  }
}

}  // namespace

std::optional<TrafficSources> traffic_sources() {
  if (!is_given("agent")) {
    if (!FLAGS_agent_servers.empty()) throw UsageError("--agent-servers needs --agent");
    return std::nullopt;
  }
  TrafficSources sources{.policies = {NamePolicy()}, .servers = Selector(FLAGS_agent_servers)};
  const std::set<std::string> addresses =
      absl::StrSplit(FLAGS_agent, absl::ByAnyChar(", "), absl::SkipEmpty());
  if (addresses.empty()) throw UsageError("--agent has no address; write it like http://127.0.0.1:9479");
  for (const std::string& address : addresses) sources.histories.push_back(history_of(address));
  if (const std::optional<std::string> secret = existing_key_secret(FLAGS_key_secret_file))
    sources.policies.insert(sources.policies.end(),
                            {{KeyNames::kMasked, *secret}, {KeyNames::kHashed, *secret}});
  return sources;
}

}  // namespace keyheat
