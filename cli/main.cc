// The entry point.
#include <array>

#include "cli/subcommands.h"

int main(int argc, char** argv) {
  using namespace keyheat;
  const std::array subcommands{run_subcommand(),   analyze_subcommand(), top_subcommand(),
                               watch_subcommand(), unmask_subcommand(),  history_subcommand(),
                               scan_subcommand(),  fleet_subcommand(),   doctor_subcommand()};
  return run_command_line(subcommands, {argv + 1, argv + argc});
}
