// One transaction for each update, in a write-ahead log, so a kill loses only the update at hand.
#include "history/writer.h"

#include <sys/stat.h>

#include "exporter/json.h"
#include "ui/incidents.h"

namespace keyheat {
namespace {

constexpr size_t kMaxPending = 60;  // Minutes, and periods of patterns.
constexpr size_t kMaxBigIncidents = 50;
constexpr size_t kMaxServers = 64;  // In a minute's summary.
constexpr size_t kMinuteColumns = 65;
constexpr size_t kKeysWithHistory = 30;
constexpr double kAgingPeriod = 600;
constexpr double kBytesPerPattern = 100;

Importance importance_of(const Finding& finding) {
  if (finding.severity == Severity::kInfo) return finding.is_big() ? Importance::kBigKey : Importance::kInfo;
  return finding.severity == Severity::kWarning ? Importance::kWarning : Importance::kCritical;
}

// Its findings are stored as episodes, and what came before it in the minutes before.
void cut_to_minute(ui::ViewModel& model) {
  const size_t extra =
      model.timeline.dropped.size() - std::min(model.timeline.dropped.size(), kMinuteColumns);
  const auto cut = [&](ui::ViewModel::Rates& rates) {
    rates.erase(rates.begin(), rates.begin() + static_cast<ptrdiff_t>(std::min(extra, rates.size())));
    return rates.empty() ? 0 : std::max(std::ranges::max(rates), 0.0);
  };
  model.timeline.from += static_cast<double>(extra) * model.timeline.step;
  cut(model.timeline.dropped);
  for (ui::ViewModel::Server& server : model.servers) server.now = cut(server.history);
  for (size_t place = 0; ui::ViewModel::Key & key : model.keys) {
    for (auto& [measure, rates] : key.history) {
      const double peak = cut(rates);
      if (measure == info_of(Measure::kAccesses).name) key.now = peak;
    }
    const bool has_finding = std::ranges::count(model.findings, key.key, &ui::ViewModel::Incident::key) > 0;
    if (place++ >= kKeysWithHistory && !has_finding) key.history.clear();
  }
  model.findings.clear();
  model.findings_omitted = 0;
}

std::string created(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  std::string path = history_file(folder);
  // Closing a descriptor of the file would drop the locks that this process has on it, so it is only made.
  if (!error && mknod(path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0) != 0 && errno != EEXIST)
    error = {errno, std::generic_category()};
  if (error) throw Failure("{}", error.message());
  return path;
}

}  // namespace

bool HistoryUpdate::add(const Finding& finding, const View& view, std::string json) {
  const uint64_t identity = hash_words(finding.id + static_cast<uint64_t>(finding.reason),
                                       static_cast<uint64_t>(finding.first_seen));
  const auto known = episodes.find(identity);
  if (known == episodes.end() && episodes.size() >= kMaxEpisodes && finding.is_big()) return false;
  if (known == episodes.end() && episodes.size() >= 2 * kMaxEpisodes) return false;
  if (known != episodes.end() && known->second.ended_at) return true;
  // In a flood of big keys, the views could list only a few anyway.
  const bool is_for_views =
      !finding.is_big() || finding.usage.role == KeyRole::kQueue || big_incidents++ < kMaxBigIncidents;
  const double last_seen = view.unix_seconds(finding.last_seen);
  episodes[identity] = {
      view.unix_seconds(finding.first_seen - finding.lead_time),
      last_seen,
      finding.ended_by.empty() ? std::nullopt : std::optional(last_seen),
      importance_of(finding),
      finding.excess(),
      subject_text(finding, view.names),
      json.empty() ? finding_json(finding, view).dump() : std::move(json),
      is_for_views ? ui::to_json_text(ui::incident_of(finding, SIZE_MAX, false, view)) : ""};
  return true;
}

void HistoryUpdate::add(const Report& report, const View& view) {
  ui::ViewModel model = ui::view_model_of(report, view, kMaxServers);
  cut_to_minute(model);
  Importance importance = Importance::kQuietMinute;
  for (const Finding& finding : report.findings.current) {
    if (finding.severity == Severity::kInfo) continue;
    importance = std::max(importance, finding.severity == Severity::kWarning ? Importance::kWarningMinute
                                                                             : Importance::kCriticalMinute);
  }
  double peak = 0;
  for (const ui::ViewModel::Key& key : model.keys) peak = std::max(peak, key.now.value_or(0));
  minutes[static_cast<int64_t>(model.to / 60)] = {model.from, model.to, importance, peak,
                                                  compressed(ui::to_json_text(model))};
  if (minutes.size() > kMaxPending) minutes.erase(minutes.begin());
}

void HistoryUpdate::add(PatternPeriod period, const View& view) {
  for (PatternPeriod::Row& row : period.rows)
    row.summary.pattern = view.names.show_pattern(row.summary.pattern);
  if (patterns.size() < kMaxPending)
    patterns.push_back({view.unix_seconds(period.from), to_seconds(period.to - period.from),
                        period.is_complete, std::move(period.rows)});
}

HistoryWriter::HistoryWriter(HistoryOptions options, std::string_view key_names, int64_t run)
    : options_(std::move(options)), database_(created(options_.folder)), run_(run), key_names_(key_names) {
  if (!has_history_tables(database_)) make_history_tables(database_);
  database_.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;"
      "PRAGMA wal_autocheckpoint = 250; PRAGMA journal_size_limit = 1048576; PRAGMA temp_store = MEMORY");
  if (run_ != 0) return;
  database_.run("INSERT INTO runs (scope, key_names, seen_at) VALUES (?, ?, ?)", options_.scope, key_names_,
                to_seconds(unix_now()));
  run_ = database_.last_id();
}

void HistoryWriter::write(const HistoryUpdate& update, double now) {
  database_.run_script("BEGIN IMMEDIATE");
  database_.run("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", run_, options_.scope, key_names_, now);
  // An episode that has ended stays so, whatever older news of it comes after.
  Sqlite::Rows episodes(
      database_,
      "INSERT INTO episodes VALUES (?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
      "last_seen = excluded.last_seen, until = excluded.until, excess = excluded.excess, key = excluded.key, "
      "importance = max(importance, excluded.importance), finding = excluded.finding, "
      "incident = iif(excluded.incident = '', incident, excluded.incident) WHERE until IS NULL");
  for (const auto& [identity, each] : update.episodes) {
    episodes
        .bind(run_, identity, each.first_seen, each.last_seen, each.ended_at.value_or(0),
              static_cast<int>(each.importance), each.excess, each.key, each.finding, each.incident)
        .next();
  }
  for (const auto& [minute, each] : update.minutes) {
    database_.run("INSERT OR REPLACE INTO minutes VALUES (?, ?, ?, ?, ?, ?, ?)", run_, minute, each.since,
                  each.until, static_cast<int>(each.importance), each.peak, each.view);
  }
  for (const HistoryUpdate::Patterns& period : update.patterns) {
    const auto hour = static_cast<int64_t>(period.since / 3600);
    database_.run(
        "INSERT INTO pattern_hours VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
        "seconds = seconds + excluded.seconds, is_complete = min(is_complete, excluded.is_complete)",
        options_.scope, hour, period.since, period.seconds, period.is_complete);
    Sqlite::Rows patterns(database_,
                          "INSERT INTO patterns VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                          "reads = reads + excluded.reads, writes = writes + excluded.writes, "
                          "hits = hits + excluded.hits, misses = misses + excluded.misses");
    for (const auto& [server, summary] : period.rows) {
      const auto whole = [&counts = summary.counts](uint64_t count) {
        return std::llround(counts.estimate(count));
      };
      patterns
          .bind(options_.scope, hour, server, summary.pattern, whole(summary.counts.reads()),
                whole(summary.counts.writes), whole(summary.counts.hits), whole(summary.counts.misses))
          .next();
    }
  }
  if (std::abs(now - aged_at_) >= std::min(kAgingPeriod, options_.max_seconds / 10)) forget_old(now);
  make_room();
  database_.run_script("COMMIT");
}

void HistoryWriter::forget_old(double now) {
  aged_at_ = now;
  const double oldest = now - options_.max_seconds;
  database_.run(
      "DELETE FROM episodes WHERE rowid IN (SELECT e.rowid FROM episodes e LEFT JOIN runs r ON r.id = run "
      "WHERE first_seen < ?1 AND coalesce(until, seen_at, 0) < ?1)",
      oldest);
  database_.run("DELETE FROM minutes WHERE until < ?", oldest);
  database_.run("DELETE FROM runs WHERE seen_at < ?", oldest);
  // Patterns have at most a quarter of the room.
  const int64_t too_many = database_.run("SELECT hour + 1 FROM patterns ORDER BY hour DESC LIMIT 1 OFFSET ?",
                                         std::llround(options_.max_bytes / 4 / kBytesPerPattern));
  const int64_t first_hour = std::max(too_many, static_cast<int64_t>(oldest / 3600));
  database_.run("DELETE FROM patterns WHERE hour < ?", first_hour);
  database_.run("DELETE FROM pattern_hours WHERE hour < ?", first_hour);
  database_.run_script("PRAGMA incremental_vacuum");
}

// The log and SQLite's own pages need some of the room too.
void HistoryWriter::make_room() {
  const auto used_bytes = [&] {
    return static_cast<double>((database_.run("PRAGMA page_count") - database_.run("PRAGMA freelist_count")) *
                               database_.run("PRAGMA page_size"));
  };
  const double room = std::max(options_.max_bytes * 0.95 - (2 << 20), options_.max_bytes / 2);
  if (used_bytes() <= room) return;
  for (int importance = 0; importance <= static_cast<int>(Importance::kCritical) && used_bytes() > room;) {
    database_.run(
        "DELETE FROM episodes WHERE rowid IN (SELECT rowid FROM episodes WHERE importance = ? ORDER BY "
        "first_seen LIMIT 50)",
        importance);
    const int64_t episodes = database_.changes();
    database_.run(
        "DELETE FROM minutes WHERE rowid IN (SELECT rowid FROM minutes WHERE importance = ? ORDER BY until "
        "LIMIT 10)",
        importance);
    if (episodes + database_.changes() == 0) ++importance;
  }
  database_.run_script("PRAGMA incremental_vacuum");
}

}  // namespace keyheat
