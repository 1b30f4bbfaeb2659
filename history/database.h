// An SQLite connection, with values bound by type and failures thrown.
#pragma once

#include <sqlite3.h>

#include <span>
#include <string>

#include "core/failure.h"
#include "core/handle.h"

namespace keyheat {

// The file is no database, or is damaged.
class Damaged : public Failure {
 public:
  using Failure::Failure;
};

class Sqlite {
 public:
  struct Blob {
    std::string bytes;
  };

  class Rows {
   public:
    Rows(const Sqlite& database, const char* sql);

    template <typename... Values>
    Rows& bind(const Values&... values) {
      sqlite3_reset(statement_.get());
      int index = 0;
      (bind_one(++index, values), ...);
      return *this;
    }
    bool next();
    double number(int column) const { return sqlite3_column_double(statement_.get(), column); }
    int64_t integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
    std::string bytes(int column) const;

   private:
    void bind_one(int index, double value) { sqlite3_bind_double(statement_.get(), index, value); }
    void bind_one(int index, std::integral auto value) {
      sqlite3_bind_int64(statement_.get(), index, static_cast<int64_t>(value));
    }
    void bind_one(int index, const std::string& text);
    void bind_one(int index, const Blob& blob);

    const Sqlite& database_;
    Handle<sqlite3_stmt, sqlite3_finalize> statement_;
  };

  // The file must exist.
  explicit Sqlite(const std::string& path);

  // Any number of statements, with no values.
  void run_script(const char* sql) const;
  template <typename... Values>
  Rows query(const char* sql, const Values&... values) const {
    Rows rows(*this, sql);
    rows.bind(values...);
    return rows;
  }
  // The first column of the first row, or 0 if there is none.
  template <typename... Values>
  int64_t run(const char* sql, const Values&... values) const {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }
  int64_t changes() const { return sqlite3_changes(connection_.get()); }
  int64_t last_id() const { return sqlite3_last_insert_rowid(connection_.get()); }

 private:
  void check(int code) const;

  Handle<sqlite3, sqlite3_close_v2> connection_;
};

}  // namespace keyheat
