// The flags that say where history is and how much is kept, and times as people type them.
#pragma once

#include "history/writer.h"

namespace keyheat {

std::filesystem::path state_folder();
// Without the scope. Throws a UsageError if a flag is bad, as the next does.
HistoryOptions history_options();

// In Unix seconds. "12h" is that long before `now`, and "03:00" the latest such time. A time with no zone is
// local.
double parse_time(std::string_view flag, const std::string& text, double now);

}  // namespace keyheat
