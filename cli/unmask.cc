// `keyheat unmask`: the real name behind a masked one, from the agent or from a server.
#include "cli/agent_or_capture.h"
#include "cli/output.h"
#include "cli/scan_target.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/key_name.h"
#include "core/log.h"
#include "scan/find_key.h"

namespace keyheat {
namespace {

bool is_server(const std::string& operand) {
  return operand.starts_with("redis://") || operand.starts_with("rediss://");
}

std::string from_agent(const std::string& masked, const NamePolicy& secret) {
  constexpr const char* kAdvice = "add the server's address, as redis://HOST:PORT, to search it";
  const ui::AgentLink link = agent_link(secret);
  Json answer;
  try {
    answer = link.trying_to("ask", [&] { return link.ask({{"unmask", masked}}); });
  } catch (const ui::NoAgent& absence) {
    throw Failure("{}; or {}", absence.what(), kAdvice);
  }
  if (!answer.contains("name")) throw Failure(Fix{kAdvice}, "the agent no longer knows {}", masked);
  if (answer.value("is_cut", false)) log("the agent keeps only the start of so long a name; {}", kAdvice);
  return answer.value("name", "");
}

std::string from_server(const std::string& masked, const NamePolicy& secret, const std::string& address) {
  Caveats caveats;
  if (const std::optional<std::string> name = find_masked_key(scan_of(address), secret, masked, caveats))
    return escape(*name);
  if (!caveats.failures.empty())
    throw Failure("{} was not found, but the search is incomplete: {}", masked, caveats.failures.front());
  throw Failure(
      "the server has no key that is shown as {}: it is gone, never existed, or was masked with another "
      "secret",
      masked);
}

int unmask(const Arguments& given) {
  if (given.size() > 2)
    throw UsageError("`keyheat unmask` takes one name, and at most one server; put the name in quotes");
  const bool is_server_first = given.size() == 2 && is_server(given.front()) && !is_server(given.back());
  const std::string masked = escape(unescape(is_server_first ? given.back() : given.front()));
  if (!looks_masked(masked)) return print(masked + "\n");
  const std::optional<NamePolicy> secret = secret_holder();
  if (!secret)
    throw Failure("unmasking needs the agent's key secret; run as root, or give --key-secret-file");
  return print((given.size() == 1
                    ? from_agent(masked, *secret)
                    : from_server(masked, *secret, is_server_first ? given.front() : given.back())) +
               "\n");
}

}  // namespace

Subcommand unmask_subcommand() {
  return {"unmask",
          "NAME [redis://HOST:PORT]",
          "Print the real name behind a masked one.",
          "sudo keyheat unmask 'session:~4be1c07a9d'",
          with_target_flags({"agent", "key_secret_file"}),
          unmask};
}

}  // namespace keyheat
