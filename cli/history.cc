// `keyheat history`: past episodes, from the agent's state folder.
#include <gflags/gflags.h>

#include "cli/history_flags.h"
#include "cli/output.h"
#include "cli/settings.h"
#include "cli/subcommands.h"
#include "core/key_name.h"
#include "history/reader.h"
#include "ui/page.h"
#include "ui/tables.h"

DEFINE_string(since, "12h", "From when: a time such as 03:00 or \"2026-03-01 03:00\", or how long ago.");
DEFINE_string(until, "now", "Up to when, written in the same ways.");
DEFINE_string(history__key, "", "Only the findings of this key, by its masked or its real name.");

namespace keyheat {
namespace {

// A real name is looked for in the form in which it was stored.
std::vector<std::string> stored_forms(const std::string& name) {
  if (name.empty()) return {};
  const std::optional<NamePolicy> secret = secret_holder();
  if (!secret) return {name};
  const std::string stored = stored_name(unescape(name));
  return {name, secret->show(stored), secret->in_mode(KeyNames::kHashed).show(stored)};
}

int history(const Arguments& /*operands*/) {
  const Format format = report_format();
  const double now = to_seconds(unix_now());
  const HistoryReader::Range range{parse_time("since", FLAGS_since, now),
                                   parse_time("until", FLAGS_until, now), stored_forms(FLAGS_history__key)};
  if (range.since > range.until) throw UsageError("--since is after --until; change one of them");
  const HistoryReader reader(state_folder());
  if (format == Format::kJson) return print(reader.findings_json(range));
  const ui::ViewModel model = reader.view_of(range);
  if (format == Format::kHtml) return print(ui::saved_page(ui::to_json_text(model)));
  return print(ui::plain_text(ui::tables_of(model), ui::Order::kNow, top()));
}

}  // namespace

Subcommand history_subcommand() {
  return {"history",
          "",
          "List past findings, with or without a running agent.",
          "sudo keyheat history --since=12h",
          {"state_dir", "since", "until", "history__key", "format", "top", "key_secret_file"},
          history};
}

}  // namespace keyheat
