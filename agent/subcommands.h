// The commands of the `keyheat` binary.
#pragma once

#include "agent/command_line.h"

namespace keyheat {

Subcommand run_subcommand();
Subcommand analyze_subcommand();
Subcommand scan_subcommand();

}  // namespace keyheat
