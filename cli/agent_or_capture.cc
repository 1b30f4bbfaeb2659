// The flags of a capture would mean nothing to an agent, so they ask for a capture unless one is named too.
#include "cli/agent_or_capture.h"

#include <gflags/gflags.h>

#include "capture/privileges.h"
#include "cli/settings.h"
#include "cli/sources.h"

DEFINE_string(agent, "http://127.0.0.1:9479",
              "The agent to ask. If none answers at the default, `top` and `watch` capture by themselves. "
              "`scan` asks one only if this is given, and takes several with commas between.");

namespace keyheat {

ui::AgentLink agent_link(std::optional<NamePolicy> secret) { return {FLAGS_agent, std::move(secret)}; }

StartedCapture start_own_capture() {
  const SourceOptions options = source_options();
  const Rules rule_set = rules();
  const NamePolicy secret = secret_if_readable();
  std::unique_ptr<Source> source = open_source(options);
  std::string name = fmt::format("capturing {} with {}", source->scope(), source->name());
  drop_capabilities();
  return {std::move(name), std::make_shared<OwnCapture>(options, std::move(source), rule_set, secret)};
}

void with_agent_or_capture(std::string_view verb, const std::function<void()>& use_agent,
                           const std::function<void()>& use_capture) {
  (void)source_options();  // It refuses bad ones.
  const bool describes_capture = std::ranges::any_of(with_source_flags({"rules"}), is_given);
  if (describes_capture && !is_given("agent")) return use_capture();
  try {
    use_agent();
  } catch (const ui::NoAgent& absence) {
    if (is_given("agent") && !describes_capture) throw;
    try {
      use_capture();
    } catch (const Failure& failure) {
      throw Failure("{}. Nor can {} capture by itself: {}", absence.what(), verb, failure.what());
    }
  }
}

}  // namespace keyheat
