// Times are Unix seconds, and every name is as the agent's policy shows it.
#include "history/format.h"

#include <zstd.h>

namespace keyheat {
namespace {

constexpr size_t kMaxViewBytes = 64 << 20;

// `finding` is as in the report, and `incident` and `view` are parts of a view model, all as JSON.
constexpr const char* kTables = R"(
  CREATE TABLE IF NOT EXISTS runs (id INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT, key_names TEXT, seen_at REAL);
  CREATE TABLE IF NOT EXISTS episodes (
    run INTEGER, identity INTEGER, first_seen REAL, last_seen REAL, until REAL, importance INTEGER, excess REAL,
    key TEXT, finding TEXT, incident TEXT, UNIQUE (run, identity));
  CREATE INDEX IF NOT EXISTS episodes_by_importance ON episodes (importance, first_seen, until, run, excess);
  CREATE TABLE IF NOT EXISTS minutes (
    run INTEGER, minute INTEGER, since REAL, until REAL, importance INTEGER, peak REAL, view BLOB, UNIQUE (run, minute));
  CREATE INDEX IF NOT EXISTS minutes_by_time ON minutes (until, since, importance, peak, run);
  CREATE INDEX IF NOT EXISTS minutes_by_importance ON minutes (importance, until);
  CREATE TABLE IF NOT EXISTS pattern_hours (
    scope TEXT, hour INTEGER, since REAL, seconds REAL, is_complete INTEGER, PRIMARY KEY (hour, scope)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS patterns (
    scope TEXT, hour INTEGER, server TEXT, pattern TEXT, reads INTEGER, writes INTEGER, hits INTEGER, misses INTEGER,
    PRIMARY KEY (hour, scope, server, pattern)) WITHOUT ROWID;
  PRAGMA user_version = 1;
)";

}  // namespace

bool has_history_tables(const Sqlite& database) {
  const int64_t version = database.run("PRAGMA user_version");
  if (version > kHistoryVersion)
    throw Failure("it has format {}, from a later keyheat; upgrade, or move the file away", version);
  return version > 0;
}

void make_history_tables(const Sqlite& database) {
  database.run_script("PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE");
  database.run_script(kTables);
  database.run_script("COMMIT");
}

Sqlite::Blob compressed(std::string_view text) {
  std::string bytes(ZSTD_compressBound(text.size()), '\0');
  bytes.resize(ZSTD_compress(bytes.data(), bytes.size(), text.data(), text.size(), 1));
  return {bytes};
}

std::string decompressed(std::string_view bytes) {
  const unsigned long long size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
  std::string text(size <= kMaxViewBytes ? size : 0, '\0');
  if (ZSTD_decompress(text.data(), text.size(), bytes.data(), bytes.size()) != size)
    throw Damaged("a minute's summary is damaged");
  return text;
}

}  // namespace keyheat
