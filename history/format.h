// The stored format of history. A change needs a new version, and a migration from each earlier one.
#pragma once

#include <filesystem>

#include "history/database.h"

namespace keyheat {

inline constexpr int64_t kHistoryVersion = 1;

// What goes first when there is no room, and then the oldest of that.
enum class Importance : uint8_t {
  kBigKey,
  kQuietMinute,
  kInfo,
  kWarningMinute,
  kWarning,
  kCriticalMinute,
  kCritical
};

inline std::filesystem::path history_file(const std::filesystem::path& folder) {
  return folder / "history.db";
}

// Throws a Failure if it is of a later version. Returns false if it has no tables yet.
bool has_history_tables(const Sqlite& database);
void make_history_tables(const Sqlite& database);

// A minute's view model is stored as zstd.
Sqlite::Blob compressed(std::string_view text);
std::string decompressed(std::string_view bytes);

}  // namespace keyheat
