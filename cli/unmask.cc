// `keyheat unmask`: the real name behind a masked one, from the agent or from a server.
#include "cli/agent_or_capture.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/key_name.h"
#include "core/log.h"

namespace keyheat {
namespace {

int unmask(const Arguments& operands) {
  const std::string masked = escape(unescape(operands.front()));
  if (!looks_masked(masked)) return print(masked + "\n");
  const std::optional<NamePolicy> secret = secret_holder();
  if (!secret)
    throw Failure("unmasking needs the agent's key secret; run as root, or give --key-secret-file");
  const ui::AgentLink link = agent_link(secret);
  const Json answer = link.trying_to("ask", [&] { return link.ask({{"unmask", masked}}); });
  if (!answer.contains("name")) throw Failure("the agent no longer knows {}", masked);
  return print(answer.value("name", "") + "\n");
}

}  // namespace

Subcommand unmask_subcommand() {
  return {"unmask",
          "NAME [redis://HOST:PORT]",
          "Print the real name behind a masked one.",
          "sudo keyheat unmask 'session:~4be1c07a9d'",
          {"agent", "key_secret_file"},
          unmask};
}

}  // namespace keyheat
