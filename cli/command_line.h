// Subcommands on top of gflags: each takes only its own flags, and has its own help.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace keyheat {

using Arguments = std::vector<std::string>;

struct Subcommand {
  std::string_view name;
  std::string_view operands;  // As the usage line shows them; empty if it takes none.
  std::string_view summary;
  std::string_view example;
  std::vector<const char*> flags;
  int (*run)(const Arguments& operands);
};

// Returns the exit status.
int run_command_line(std::span<const Subcommand> subcommands, const Arguments& arguments);

}  // namespace keyheat
