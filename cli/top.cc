// `keyheat top`: chooses between an agent and a capture of its own, and between a screen and a table.
#include <gflags/gflags.h>

#include "agent/own_capture.h"
#include "capture/privileges.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/sources.h"
#include "cli/subcommands.h"
#include "ui/agent_link.h"
#include "ui/terminal.h"

DEFINE_string(agent, "http://127.0.0.1:9479",
              "The agent to ask. If none answers at the default, `top` captures by itself. `scan` asks one "
              "only if this is given, and takes several with commas between.");
DEFINE_bool(once, false, "Print the findings and one plain table of keys, and exit.");
DEFINE_string(sort, "rate", "The order of keys: rate, average, bytes, misses or size.");

namespace keyheat {
namespace {

struct Origin {
  std::string name;
  ui::Tables first;
  ui::NextTables next;
};

Origin from_agent() {
  const KeyNames wanted = key_names(KeyNames::kFull);
  const std::optional<NamePolicy> secret = wanted == KeyNames::kFull ? secret_holder() : std::nullopt;
  const ui::AgentLink link(FLAGS_agent, secret);
  ui::NextTables next = [link, wanted, has_secret = secret.has_value()](const std::stop_token& stop) {
    ui::Tables tables = ui::tables_of(link.view_model(stop));
    if (wanted != KeyNames::kFull && tables.key_names != NamePolicy(wanted, "").mode_name() &&
        tables.key_names != "hashed") {
      throw Failure("it serves {} names; start it with the same --key-names, or leave that out",
                    tables.key_names);
    }
    if (wanted == KeyNames::kFull && tables.key_names != "full" &&
        (is_given("key_secret_file") || is_given("key_names"))) {
      tables.warnings.push_back(
          fmt::format("names stay {}: {}; give --key-secret-file the agent's own", tables.key_names,
                      has_secret ? "the secret is not the agent's" : "no secret can be read"));
    }
    return tables;
  };
  try {
    ui::Tables first = next({});
    return {link.name(), std::move(first), std::move(next)};
  } catch (const ui::NoAgent& failure) {
    throw ui::NoAgent("cannot show the agent at {}: {}", link.name(), failure.what());
  } catch (const Failure& failure) {
    throw Failure("cannot show the agent at {}: {}", link.name(), failure.what());
  }
}

Origin from_own_capture(const SourceOptions& options, Nanos first_watch) {
  const View view{name_policy(KeyNames::kFull), true};
  const Rules rule_set = rules();
  std::unique_ptr<Source> source = open_source(options);
  const std::string name = fmt::format("capturing {} with {}", source->scope(), source->name());
  drop_capabilities();
  const auto capture = std::make_shared<OwnCapture>(options, std::move(source), rule_set);
  capture->watch_for(first_watch);
  ui::NextTables next = [capture, view](const std::stop_token&) {
    return ui::tables_of(ui::view_model_of(*capture->report(Report::Request::for_views()), view));
  };
  ui::Tables first = next({});
  return {name, std::move(first), std::move(next)};
}

// The flags of a capture would mean nothing to an agent, so they ask for a capture unless one is named too.
Origin find_origin(bool once) {
  const SourceOptions options = source_options();
  const Nanos duration = watch_duration();
  const Nanos first_watch = once ? duration : 3 * kTick;
  const bool describes_capture = std::ranges::any_of(with_source_flags({"rules"}), is_given);
  if (describes_capture && !is_given("agent")) return from_own_capture(options, first_watch);
  try {
    return from_agent();
  } catch (const ui::NoAgent& absence) {
    if (is_given("agent") && !describes_capture) throw;
    try {
      return from_own_capture(options, first_watch);
    } catch (const Failure& failure) {
      throw Failure("{}. Nor can top capture by itself: {}", absence.what(), failure.what());
    }
  }
}

bool has_screen() {
  const char* type = secure_getenv("TERM");
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 &&
         (type == nullptr || std::string_view(type) != "dumb");
}

int run_top(const Arguments& /*operands*/) {
  const auto order =
      static_cast<ui::Order>(choice("sort", FLAGS_sort, {"rate", "average", "bytes", "misses", "size"}));
  const bool once = FLAGS_once || !has_screen();
  Origin origin = find_origin(once);
  if (once) return print(ui::plain_text(origin.first, order, top()));
  ui::Screen screen(origin.name, order, std::make_shared<ui::Tables>(std::move(origin.first)));
  ui::run_on_terminal(screen, origin.next);
  return 0;
}

}  // namespace

Subcommand top_subcommand() {
  return {"top",
          "",
          "Show findings, keys and clients live in the terminal.",
          "sudo keyheat top",
          with_source_flags(
              {"rules", "duration", "agent", "once", "sort", "top", "key_names", "key_secret_file"}),
          run_top};
}

}  // namespace keyheat
