// `keyheat run`: from flags to a running agent.
#include <gflags/gflags.h>
#include <malloc.h>

#include "agent/agent.h"
#include "capture/privileges.h"
#include "cli/fleet_flags.h"
#include "cli/history_flags.h"
#include "cli/settings.h"
#include "cli/sources.h"
#include "cli/subcommands.h"

DEFINE_string(listen, "127.0.0.1:9479", "The HTTP address, as HOST:PORT.");
DEFINE_string(web_config, "",
              "A web configuration file, as Prometheus's exporters take, for TLS and basic authentication.");
DEFINE_string(alertmanager, "",
              "Send findings to each Alertmanager of this comma list, as http://[USER@]HOST:9093. The "
              "password goes in KEYHEAT_ALERTMANAGER_PASSWORD.");
DEFINE_string(external_url, "",
              "Where people reach this agent's page, for the links in alerts that it sends itself.");
DEFINE_string(node_name, "",
              "The Kubernetes node that this runs on. With it, servers and clients are named by pod.");
DEFINE_string(service_account, "/var/run/secrets/kubernetes.io/serviceaccount",
              "The folder with the token and ca.crt for the Kubernetes API.");
DEFINE_string(fleet_servers, "",
              "With --fleet: the servers that share its keyspace, such as *:6379 or shop/redis-*.");

namespace keyheat {
namespace {

PodNames::Options pod_options() {
  if (FLAGS_node_name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos)
    throw UsageError("--node-name=\"{}\" is no node's name; `kubectl get nodes` lists them",
                     escape(FLAGS_node_name));
  return {.node = FLAGS_node_name, .account = FLAGS_service_account};
}

std::optional<FleetSetup> fleet_setup() {
  const std::optional<FleetAddress> address = fleet_address();
  const Selector servers(FLAGS_fleet_servers);
  if (address.has_value() == servers.empty()) {
    throw UsageError(
        "--fleet and --fleet-servers go together: the store, and the servers that share one keyspace, as in "
        "--fleet=redis://store.internal:6379 --fleet-servers='*:6379'");
  }
  return address ? std::optional(FleetSetup{*address, servers}) : std::nullopt;
}

int run(const Arguments& /*operands*/) {
  // Each HTTP thread would otherwise keep an arena of freed memory.
  mallopt(M_ARENA_MAX, 2);  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  AgentSetup setup{
      .options = source_options(),
      .alerts_urls = alerts_urls(FLAGS_alertmanager, secure_getenv("KEYHEAT_ALERTMANAGER_PASSWORD")),
      .external_url = FLAGS_external_url,
      .pods = pod_options(),
      .fleet = fleet_setup(),
      .history = history_options()};
  Descriptor signals = Agent::catch_signals();
  setup.view = {name_policy_with_secret(KeyNames::kMasked), true};
  RulesWatcher watcher(rules_path(), setup.view.names);
  setup.rules = watcher.load();
  setup.listener = listen_on(FLAGS_listen, FLAGS_web_config);
  setup.source = open_source(setup.options);
  setup.history.scope = fmt::format("{} side of {}", side_name(setup.options.side), setup.source->scope());
  watcher.keep_access();
  drop_capabilities();
  Agent(std::move(setup), watcher, std::move(signals)).run();
  return 0;
}

}  // namespace

Subcommand run_subcommand() {
  return {
      "run",
      "",
      "Watch this host's Redis traffic, and serve metrics and findings.",
      "sudo keyheat run --listen=0.0.0.0:9479",
      with_fleet_flags(with_source_flags({"listen", "rules", "key_names", "key_secret_file", "alertmanager",
                                          "external_url", "node_name", "service_account", "fleet_servers",
                                          "state_dir", "history_for", "history_size", "web_config"})),
      run};
}

}  // namespace keyheat
