// Which of the servers in an agent's history are the ones that were scanned.
#pragma once

#include <set>

#include "scan/agent_history.h"
#include "scan/scanner.h"

namespace keyheat {

// The labels in `history` that stand for the server with these addresses.
std::set<std::string> labels_of(const Aliases& aliases, const AgentHistory& history);

// Whether `label` could be one more address of that server.
bool has_same_port(const Aliases& aliases, const std::string& label);

}  // namespace keyheat
