// gflags holds the flags and parses their values. Its own parser knows no subcommands and exits with 1.
#include "cli/command_line.h"

#include <gflags/gflags.h>

#include <algorithm>

#include "cli/output.h"
#include "core/failure.h"
#include "core/key_name.h"
#include "core/log.h"

namespace keyheat {
namespace {

// Two commands can each have a flag of one name, if it is defined as COMMAND__NAME.
std::string dashed(std::string name) {
  if (const size_t prefix = name.find("__"); prefix != std::string::npos) name.erase(0, prefix + 2);
  std::ranges::replace(name, '_', '-');
  return name;
}

bool asks_help(std::string_view argument) {
  return argument == "--help" || argument == "-h" || argument == "-help";
}

std::string overview(std::span<const Subcommand> subcommands) {
  std::string text =
      "keyheat finds hot and big keys in Redis and Valkey traffic.\n\nUsage: keyheat COMMAND [FLAGS]\n\n";
  for (const Subcommand& command : subcommands)
    text += fmt::format("  {:<9}{}\n", command.name, command.summary);
  return text + "\n`keyheat COMMAND --help` shows its flags; `keyheat --version` shows the version.\n";
}

std::string help(const Subcommand& command) {
  std::string text = fmt::format("{}\n\nUsage: keyheat {} [FLAGS]{}{}\n\n", command.summary, command.name,
                                 command.operands.empty() ? "" : " ", command.operands);
  for (const char* name : command.flags) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name);
    const bool shows_default = flag.type != "bool" && !flag.default_value.empty();
    text += fmt::format("  --{}{}{}\n      {}\n", dashed(name), shows_default ? "=" : "",
                        shows_default ? flag.default_value : "", flag.description);
  }
  return fmt::format("{}\nExample:\n  {}\n", text, command.example);
}

// Sets the flags, and returns the operands.
Arguments parse(const Subcommand& command, std::span<const std::string> arguments) {
  Arguments operands;
  for (auto argument = arguments.begin(); argument != arguments.end(); ++argument) {
    if (*argument == "--") {
      operands.insert(operands.end(), argument + 1, arguments.end());
      break;
    }
    if (*argument == "-" || !argument->starts_with('-')) {
      operands.push_back(*argument);
      continue;
    }
    const size_t equals = argument->find('=');
    const std::string name = dashed(argument->substr(0, equals).substr(argument->starts_with("--") ? 2 : 1));
    const auto known = std::ranges::find(command.flags, name, dashed);
    if (known == command.flags.end())
      throw UsageError("unknown flag --{}; `keyheat {} --help` lists the flags", escape(name), command.name);
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(*known);
    std::string value = "true";
    if (equals != std::string::npos) {
      value = argument->substr(equals + 1);
    } else if (flag.type != "bool") {
      if (++argument == arguments.end()) throw UsageError("--{} needs a value: {}", name, flag.description);
      value = *argument;
    }
    if (gflags::SetCommandLineOption(*known, value.c_str()).empty())
      throw UsageError("--{} cannot be \"{}\": {}", name, escape(value), flag.description);
  }
  if (operands.empty() != command.operands.empty()) {
    throw UsageError("`keyheat {}` {} {}; for example: {}", command.name,
                     operands.empty() ? "needs" : "takes", operands.empty() ? command.operands : "only flags",
                     command.example);
  }
  return operands;
}

int dispatch(std::span<const Subcommand> subcommands, const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("name a command\n\n{}", overview(subcommands));
  const std::string& first = arguments.front();
  if (first == "--version" || first == "version") return print("keyheat " KEYHEAT_VERSION "\n");
  if (asks_help(first) || first == "help") return print(overview(subcommands));
  const auto command = std::ranges::find(subcommands, first, &Subcommand::name);
  if (command == subcommands.end())
    throw UsageError("unknown command \"{}\"; `keyheat --help` lists the commands", escape(first));
  if (std::ranges::any_of(arguments, asks_help)) return print(help(*command));
  return command->run(parse(*command, std::span(arguments).subspan(1)));
}

}  // namespace

int run_command_line(std::span<const Subcommand> subcommands, const Arguments& arguments) {
  // On whichever thread: there is no way to go on and still be right.
  std::set_new_handler([] {
    write_log_line("keyheat: out of memory; allow it 128 MiB, or 192 MiB with 200,000 connections\n");
    _exit(1);
  });
  try {
    return dispatch(subcommands, arguments);
  } catch (const UsageError& error) {
    log("{}", error.what());
    return 2;
  } catch (const std::system_error& error) {
    const bool is_thread = error.code() == std::errc::resource_unavailable_try_again;
    log("{}{}", is_thread ? "cannot start a thread; raise the limit on memory or on processes: " : "",
        error.what());
    return 1;
  } catch (const std::exception& error) {
    log("{}", error.what());
    return 1;
  }
}

}  // namespace keyheat
