// `keyheat watch`: everything that matches, exactly, for a while.
#include <absl/strings/str_split.h>
#include <gflags/gflags.h>
#include <sys/ioctl.h>

#include <csignal>

#include "cli/agent_or_capture.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/sources.h"
#include "cli/subcommands.h"
#include "core/key_name.h"
#include "core/log.h"
#include "core/quantity.h"
#include "exporter/text_layout.h"
#include "ui/watch_session.h"

DEFINE_string(watch__key, "", "Only this key, by its real or its masked name.");
DEFINE_string(watch__prefix, "", "Only keys that start with this.");
DEFINE_string(watch__pattern, "", "Only keys of this pattern, in which * stands for anything.");
DEFINE_string(watch__client, "", "Only this client: its address, name, ACL user, program or pod.");
DEFINE_string(watch__command, "", "Only this command, such as KEYS.");
DEFINE_string(watch__for, "10s", "How long to watch, up to 10m. Ctrl-C ends it sooner.");

namespace keyheat {
namespace {

constexpr double kMaxSeconds = 600;

std::atomic<bool> interrupted = false;

ui::WatchTerms terms() {
  ui::WatchTerms given;
  for (const char* name : {"key", "prefix", "pattern", "client", "command"}) {
    const gflags::CommandLineFlagInfo flag =
        gflags::GetCommandLineFlagInfoOrDie(fmt::format("watch__{}", name).c_str());
    // A name may be typed with its odd bytes as they are, or as reports show them.
    if (!flag.is_default) given[name] = escape(unescape(flag.current_value));
  }
  if (given.empty())
    throw UsageError("say what to watch, with --key, --prefix, --pattern, --client or --command");
  return given;
}

// Redraws a table in place, on a terminal.
class LiveTable {
 public:
  void show(const std::string& text) {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 3 || size.ws_col < 2) return;
    std::string screen;
    size_t lines = 0;
    for (const std::string& line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
      if (lines + 1 == size.ws_row) break;
      screen.append(head_of(line, size.ws_col - 1)) += '\n';
      ++lines;
    }
    print(erasure() + screen);
    lines_ = lines;
  }
  std::string erasure() const { return lines_ == 0 ? "" : fmt::format("\033[{}A\r\033[J", lines_); }

 private:
  size_t lines_ = 0;
};

int follow(ui::WatchSession& session, Json answer, const ui::Ask& ask, double seconds, bool is_json) {
  (void)std::signal(SIGINT, [](int) { interrupted = true; });
  LiveTable live;
  int status = 0;
  while (!answer.value("done", true)) {
    if (!is_json) live.show(ui::watch_text(answer, top()));
    const double pause = std::clamp(seconds - answer.value("seconds", 0.0), 0.1, 1.0);
    for (const Nanos until = monotonic_now() + static_cast<Nanos>(pause * kSecond);
         !interrupted && monotonic_now() < until;)
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    try {
      answer = session.poll(ask);
    } catch (const Failure& failure) {
      answer["warnings"].push_back(fmt::format("it ended early: {}", failure.what()));
      status = 1;
    }
    if (interrupted || status != 0) break;
  }
  print(is_json ? answer.dump(2) + "\n" : live.erasure() + ui::watch_text(answer, top()));
  return status;
}

int watch(const Arguments& /*operands*/) {
  const bool is_json = wants_json();
  const double seconds = parse_seconds(FLAGS_watch__for).value_or(0);
  if (seconds < to_seconds(kTick) || seconds > kMaxSeconds)
    throw UsageError("--for must be from 100ms to 10m, such as 30s");
  const ui::WatchTerms given = terms();
  const KeyNames names = key_names(KeyNames::kFull);
  const std::optional<NamePolicy> secret = secret_holder();
  ui::WatchSession session(given, seconds, names);
  ui::Ask ask;
  Json first;
  with_agent_or_capture(
      "watch",
      [&] {
        const ui::AgentLink link = agent_link(secret);
        ask = [link](const Json& question) { return link.ask(question); };
        first = link.trying_to("ask", [&] { return session.poll(ask); });
      },
      [&] {
        if (!secret && (names != KeyNames::kFull || std::ranges::any_of(given, [](const auto& term) {
                          return looks_masked(term.second);
                        })))
          throw Failure("masked names need the key secret; give --key-secret-file");
        const std::shared_ptr<OwnCapture> capture = start_own_capture().capture;
        capture->watch_for(0);
        ask = [capture](const Json& question) { return capture->ask(question); };
        first = session.poll(ask);
      });
  // The watch starts with the next tick.
  std::this_thread::sleep_for(std::chrono::nanoseconds(kTick));
  if (isatty(STDOUT_FILENO) == 0) log("watching for {}", seconds_text(seconds));
  return follow(session, std::move(first), ask, seconds, is_json);
}

}  // namespace

Subcommand watch_subcommand() {
  return {
      "watch",
      "",
      "Show who touches a key, what a client does, or who runs a command.",
      "sudo keyheat watch --prefix=cart: --for=30s",
      with_source_flags({"watch__key", "watch__prefix", "watch__pattern", "watch__client", "watch__command",
                         "watch__for", "agent", "format", "top", "key_names", "key_secret_file"}),
      watch};
}

}  // namespace keyheat
