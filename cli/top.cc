// `keyheat top`: chooses between an agent and a capture of its own, and between a screen and a table.
#include <gflags/gflags.h>

#include "cli/agent_or_capture.h"
#include "cli/history_flags.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/sources.h"
#include "cli/subcommands.h"
#include "core/key_name.h"
#include "history/reader.h"
#include "ui/terminal.h"

DEFINE_string(at, "", "Show the view as it was at this time, such as 03:00, from the agent's history.");
DEFINE_bool(once, false, "Print the findings and one plain table of keys, and exit.");
DEFINE_string(sort, "rate", "The order of keys: rate, average, bytes, misses or size.");

namespace keyheat {
namespace {

struct Origin {
  std::string name;
  ui::Tables first;
  ui::NextTables next;
};

// Keeps a watch open for as long as the screen asks the same.
class ScreenWatch {
 public:
  explicit ScreenWatch(KeyNames names) : names_(names) {}

  void answer(const ui::WatchTerms& terms, const ui::Ask& ask, ui::Tables& tables) {
    if (std::exchange(terms_, terms) != terms) session_.emplace(terms, kSeconds, names_);
    if (terms.empty()) return;
    try {
      if (session_) {
        const Json counted = session_->poll(ask);
        text_ = ui::watch_text(counted, kRows);
        if (counted.value("done", true)) session_.reset();
      }
    } catch (const Failure& failure) {
      text_ = fmt::format("It cannot be watched: {}.", failure.what());
      session_.reset();
    }
    tables.watched = terms;
    tables.watch_text = text_;
  }

 private:
  static constexpr double kSeconds = 600;
  static constexpr size_t kRows = 200;

  KeyNames names_;
  ui::WatchTerms terms_;
  std::optional<ui::WatchSession> session_;
  std::string text_;
};

Origin from_agent() {
  const KeyNames wanted = key_names(KeyNames::kFull);
  const std::optional<NamePolicy> secret = wanted == KeyNames::kFull ? secret_holder() : std::nullopt;
  const ui::AgentLink link = agent_link(secret);
  const auto watch = std::make_shared<ScreenWatch>(wanted);
  ui::NextTables next = [=, has_secret = secret.has_value()](const ui::WatchTerms& terms,
                                                             const std::stop_token& stop) {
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
    watch->answer(terms, [&](const Json& question) { return link.ask(question, stop); }, tables);
    return tables;
  };
  ui::Tables first = link.trying_to("show", [&] { return next({}, {}); });
  return {link.name(), std::move(first), std::move(next)};
}

Origin from_own_capture(Nanos first_watch) {
  const View view{name_policy(KeyNames::kFull), true};
  const StartedCapture own = start_own_capture();
  own.capture->watch_for(first_watch);
  const auto watch = std::make_shared<ScreenWatch>(view.names.mode());
  ui::NextTables next = [=](const ui::WatchTerms& terms, const std::stop_token&) {
    ui::Tables tables =
        ui::tables_of(ui::view_model_of(*own.capture->report(Report::Request::for_views()), view));
    watch->answer(terms, [&](const Json& question) { return own.capture->ask(question); }, tables);
    return tables;
  };
  ui::Tables first = next({}, {});
  return {own.name, std::move(first), std::move(next)};
}

// From the agent that is named, or else from this host's state folder.
Origin from_history() {
  const double time = parse_time("at", FLAGS_at, to_seconds(unix_now()));
  const ui::AgentLink link = agent_link(std::nullopt);
  const bool asks_agent = !is_given("state_dir") &&
                          (is_given("agent") || access(history_file(state_folder()).c_str(), R_OK) != 0);
  ui::Tables tables = ui::tables_of(
      asks_agent ? link.trying_to("show the history of", [&] { return link.view_model_at(time); })
                 : HistoryReader(state_folder()).view_at(time));
  return {asks_agent ? link.name() : escape(state_folder().string()), tables,
          [tables](const ui::WatchTerms&, const std::stop_token&) { return tables; }};
}

Origin find_origin(bool once) {
  const Nanos duration = watch_duration();
  if (!FLAGS_at.empty()) return from_history();
  Origin origin;
  with_agent_or_capture(
      "top", [&] { origin = from_agent(); }, [&] { origin = from_own_capture(once ? duration : 3 * kTick); });
  return origin;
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
          with_source_flags({"rules", "duration", "agent", "at", "state_dir", "once", "sort", "top",
                             "key_names", "key_secret_file"}),
          run_top};
}

}  // namespace keyheat
