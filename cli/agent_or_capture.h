// Where `top` and `watch` get their answers: an agent, or else a capture of their own.
#pragma once

#include "agent/own_capture.h"
#include "ui/agent_link.h"

namespace keyheat {

// The agent at --agent.
ui::AgentLink agent_link(std::optional<NamePolicy> secret);

struct StartedCapture {
  std::string name;
  std::shared_ptr<OwnCapture> capture;
};
// Gives up the capabilities once it runs.
StartedCapture start_own_capture();

// Calls `use_agent`, or `use_capture` if no agent answers or the flags describe a capture. `verb` is the
// command's name.
void with_agent_or_capture(std::string_view verb, const std::function<void()>& use_agent,
                           const std::function<void()>& use_capture);

}  // namespace keyheat
