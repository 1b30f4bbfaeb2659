// `keyheat run`: from flags to a running agent.
#include <gflags/gflags.h>
#include <malloc.h>

#include "agent/agent.h"
#include "agent/sources.h"
#include "agent/subcommands.h"
#include "capture/privileges.h"

DEFINE_string(listen, "127.0.0.1:9479", "The HTTP address, as HOST:PORT.");
DEFINE_string(alertmanager, "", "Send findings to this Alertmanager, such as http://alertmanager:9093.");

namespace keyheat {
namespace {

int run(const Arguments& /*operands*/) {
  // Each HTTP thread would otherwise keep an arena of freed memory.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  AgentSetup setup{.options = source_options(),
                   .alerts_url = FLAGS_alertmanager.empty() ? "" : alerts_url(FLAGS_alertmanager)};
  Descriptor signals = Agent::catch_signals();
  RulesWatcher watcher(rules_path());
  setup.rules = watcher.load();
  setup.listener = listen_on(FLAGS_listen);
  setup.view = {name_policy(KeyNames::kMasked), true};
  setup.source = open_source(setup.options);
  drop_capabilities();
  Agent(std::move(setup), watcher, std::move(signals)).run();
  return 0;
}

}  // namespace

Subcommand run_subcommand() {
  return {"run",
          "",
          "Watch this host's Redis traffic, and serve metrics and findings.",
          "sudo keyheat run --listen=0.0.0.0:9479",
          with_source_flags({"listen", "rules", "key_names", "key_secret_file", "alertmanager"}),
          run};
}

}  // namespace keyheat
