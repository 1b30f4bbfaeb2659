// A report in Prometheus's text format. The number of series has a bound that traffic cannot raise.
#pragma once

#include "exporter/named_keys.h"
#include "exporter/view.h"

namespace keyheat {

// With more servers than this, each gets fewer series.
inline constexpr size_t kMaxDetailedServers = 32;

std::string metrics_text(const Report& report, const View& view, std::string_view version);

}  // namespace keyheat
