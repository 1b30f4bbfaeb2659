// A long range is read through its indexes, and only the rows that are shown are unpacked.
#include "history/reader.h"

#include "core/key_name.h"
#include "exporter/json.h"
#include "history/overview.h"
#include "ui/incidents.h"

namespace keyheat {
namespace {

// An agent that has not written for this long has stopped.
constexpr double kSilenceSeconds = 10;
constexpr double kMaxMinuteSeconds = 70;

Sqlite opened(const std::filesystem::path& folder) {
  const std::string path = history_file(folder);
  try {
    Sqlite database(path);
    database.run_script("PRAGMA query_only = 1; PRAGMA temp_store = MEMORY");
    if (!has_history_tables(database)) throw Failure("it is empty");
    return database;
  } catch (const Failure& failure) {
    throw Failure("cannot read the history in {}: {}", escape(path), failure.what());
  }
}

}  // namespace

ui::ViewModel empty_history(double since, double until) {
  ui::ViewModel model{
      .is_history = true, .from = since, .to = until, .source = "history", .timeline = {since, 1}};
  const std::string nothing = "Nothing was recorded at that time.";
  model.empty = {nothing, nothing, nothing, nothing, nothing};
  return model;
}

HistoryReader::HistoryReader(const std::filesystem::path& folder, std::string scope)
    : database_(opened(folder)), scope_(std::move(scope)) {}

Sqlite::Rows HistoryReader::episodes(const Range& range, size_t limit, size_t& omitted) const {
  const std::string matching =
      "FROM episodes e INDEXED BY episodes_by_importance LEFT JOIN runs r ON r.id = run "
      "WHERE first_seen <= ?2 AND coalesce(until, seen_at, 0) >= ?1 AND (?3 = '[]' OR key IN (SELECT value "
      "FROM json_each(?3)))";
  const std::string keys = Json(range.keys).dump(-1, ' ', false, Json::error_handler_t::replace);
  const auto all = static_cast<size_t>(
      database_.run(("SELECT count(*) " + matching).c_str(), range.since, range.until, keys));
  omitted = all - std::min(all, limit);
  const std::string chosen = "SELECT e.rowid " + matching + " ORDER BY importance DESC, excess DESC LIMIT ?4";
  return database_.query(("SELECT finding, incident, until IS NULL AND coalesce(seen_at, 0) < ?5, "
                          "importance, excess, json_extract(finding, '$.ended_by') "
                          "FROM episodes e LEFT JOIN runs r ON r.id = run WHERE e.rowid IN (" +
                          chosen + ") ORDER BY first_seen")
                             .c_str(),
                         range.since, range.until, keys, limit, to_seconds(unix_now()) - kSilenceSeconds);
}

std::string HistoryReader::findings_json(const Range& range) const {
  size_t omitted = 0;
  std::string text;
  for (Sqlite::Rows rows = episodes(range, kMaxFindings, omitted); rows.next();) {
    std::string finding = rows.bytes(0);
    if (rows.integer(2) != 0 && !finding.empty())
      finding.insert(finding.size() - 1, R"(,"ended":true,"ended_by":"stopped")");
    text.append(text.empty() ? "\n" : ",\n").append(finding);
  }
  return fmt::format(R"({{"since":{:.3f},"until":{:.3f},"findings_omitted":{},"findings":[{}]}})"
                     "\n",
                     range.since, range.until, omitted, text);
}

void HistoryReader::add_findings(ui::ViewModel& model, const Range& range) const {
  std::multimap<std::pair<int64_t, double>, ui::ViewModel::Incident, std::greater<>> by_rank;
  for (Sqlite::Rows rows = episodes(range, Finding::kMaxOfAKind, model.findings_omitted); rows.next();) {
    const std::string text = rows.bytes(1);
    model.findings_omitted += text.empty() ? 1 : 0;
    if (text.empty()) continue;
    ui::ViewModel::Incident incident = ui::parse_incident(text);
    incident.ended_by = rows.integer(2) != 0 ? "stopped" : rows.bytes(5);
    by_rank.emplace(std::pair(rows.integer(3), rows.number(4)), std::move(incident));
  }
  std::vector<ui::ViewModel::Incident> incidents;
  for (auto& [rank, incident] : by_rank) incidents.push_back(std::move(incident));
  model.findings = ui::joined(std::move(incidents), std::nullopt);
}

ui::ViewModel HistoryReader::minute(int64_t row) const {
  Sqlite::Rows rows = database_.query("SELECT view FROM minutes WHERE rowid = ?", row);
  // The agent may just have replaced it.
  if (!rows.next()) return empty_history(0, 0);
  ui::ViewModel model = ui::parse_view_model(decompressed(rows.bytes(0)));
  model.live = false;
  model.is_history = true;
  model.empty.ended = "Those that ended are among the findings.";
  return model;
}

ui::ViewModel HistoryReader::view_at(double time) const {
  database_.run_script("BEGIN");
  const int64_t row = database_.run(
      "SELECT m.rowid FROM minutes m LEFT JOIN runs r ON r.id = run WHERE until BETWEEN ?1 - ?3 AND ?1 + ?3 "
      "AND since <= ?1 + 1 "
      "ORDER BY scope = ?2 DESC, until >= ?1 DESC, abs(until - ?1) LIMIT 1",
      time, scope_, kMaxMinuteSeconds);
  ui::ViewModel model = row == 0 ? empty_history(time - 60, time) : minute(row);
  // A finding is still shown for a minute after it eases, and so an alert's time can be that much later.
  add_findings(model, {std::min(model.from, time - kMaxMinuteSeconds), std::max(model.to, time)});
  database_.run_script("COMMIT");
  return model;
}

ui::ViewModel HistoryReader::view_of(const Range& range) const {
  database_.run_script("BEGIN");
  std::vector<StoredMinute> minutes;
  for (Sqlite::Rows rows = database_.query("SELECT rowid, since, until, importance, peak FROM minutes "
                                           "WHERE until >= ? AND since <= ? ORDER BY until",
                                           range.since, range.until);
       rows.next();)
    minutes.push_back({rows.integer(0), rows.number(1), rows.number(2), {rows.integer(3), rows.number(4)}});
  ui::ViewModel model = minutes.empty() ? empty_history(range.since, range.until)
                                        : overview_of(minutes, [&](int64_t row) { return minute(row); });
  add_findings(model, range);
  ui::raise_to_peaks(model);
  database_.run_script("COMMIT");
  return model;
}

HistoryUpdate::Patterns HistoryReader::patterns() const {
  Sqlite::Rows hours = database_.query(
      "SELECT min(since), total(seconds), total(NOT is_complete) FROM pattern_hours WHERE scope = ?", scope_);
  hours.next();
  HistoryUpdate::Patterns sums{hours.number(0), hours.number(1), hours.number(2) == 0};
  Sqlite::Rows rows = database_.query(
      "SELECT server, pattern, sum(reads + writes), sum(writes), sum(hits), sum(misses) FROM patterns "
      "WHERE scope = ? GROUP BY 1, 2 ORDER BY 3 DESC LIMIT ?",
      scope_, Aggregates::kMaxPatternsInAll);
  const auto count = [&](int column) { return static_cast<uint64_t>(rows.integer(column)); };
  while (rows.next())
    sums.rows.push_back({rows.bytes(0), {rows.bytes(1), {count(2), count(3), count(4), count(5)}}});
  sums.is_complete = sums.is_complete && sums.rows.size() < Aggregates::kMaxPatternsInAll;
  return sums;
}

}  // namespace keyheat
