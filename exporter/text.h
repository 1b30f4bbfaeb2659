// Reports and findings for a person to read.
#pragma once

#include "exporter/view.h"

namespace keyheat {

// Such as "14:02:11.480Z".
std::string clock_text(double unix_seconds);

// Shows `top` keys of each kind.
std::string findings_text(const Findings& findings, const View& view, size_t top);
std::string report_text(const Report& report, const View& view, size_t top);

}  // namespace keyheat
