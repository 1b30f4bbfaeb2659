// Calls into SQLite.
#include "history/database.h"

namespace keyheat {
namespace {

constexpr int kBusyMilliseconds = 3000;  // Another agent may be writing to the same file.

}  // namespace

Sqlite::Sqlite(const std::string& path) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  connection_.reset(opened);
  if (const int cause = code == SQLITE_CANTOPEN ? sqlite3_system_errno(opened) : 0)
    throw Failure("{}", error_text(cause));
  check(code);
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
}

void Sqlite::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  const char* message = sqlite3_errmsg(connection_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw Damaged("{}", message);
  throw Failure("{}", message);
}

void Sqlite::run_script(const char* sql) const {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

Sqlite::Rows::Rows(const Sqlite& database, const char* sql) : database_(database) {
  sqlite3_stmt* prepared = nullptr;
  database.check(sqlite3_prepare_v2(database.connection_.get(), sql, -1, &prepared, nullptr));
  statement_.reset(prepared);
}

bool Sqlite::Rows::next() {
  const int code = sqlite3_step(statement_.get());
  database_.check(code);
  return code == SQLITE_ROW;
}

std::string Sqlite::Rows::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return data == nullptr
             ? ""
             : std::string(data, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column)));
}

// NOLINTBEGIN(performance-no-int-to-ptr): SQLITE_TRANSIENT is one
void Sqlite::Rows::bind_one(int index, const std::string& text) {
  sqlite3_bind_text64(statement_.get(), index, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

void Sqlite::Rows::bind_one(int index, const Blob& blob) {
  sqlite3_bind_blob64(statement_.get(), index, blob.bytes.data(), blob.bytes.size(), SQLITE_TRANSIENT);
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace keyheat
