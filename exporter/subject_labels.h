// The labels that tell a finding about anything but a key from the others, in metrics and in alerts alike.
#pragma once

#include "exporter/view.h"

namespace keyheat {

// They stay the same while it lasts. One that does not apply is empty.
inline std::vector<std::pair<const char*, std::string>> subject_labels(const Finding& finding,
                                                                       const NamePolicy& names) {
  if (!finding.slow) {
    return {{"subject", std::string(subject_name(finding.subject))},
            {"name", subject_label(finding, names)},
            {"error_class", std::string(kErrorClasses[finding.error])}};
  }
  // EVAL and EVALSHA of one script are one subject.
  const Cause& cause = finding.slow->cause;
  return {{"command", cause.script.empty() ? std::string(cause.command) : "script"},
          {"script", cause.script.empty() ? "" : names.show_script(cause.script)}};
}

}  // namespace keyheat
