// The commands of the `keyheat` binary.
#pragma once

#include "cli/command_line.h"

namespace keyheat {

Subcommand run_subcommand();
Subcommand analyze_subcommand();
Subcommand top_subcommand();
Subcommand watch_subcommand();
Subcommand unmask_subcommand();
Subcommand history_subcommand();
Subcommand scan_subcommand();
Subcommand fleet_subcommand();
Subcommand doctor_subcommand();

}  // namespace keyheat
