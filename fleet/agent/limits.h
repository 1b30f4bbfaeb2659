// The rules as a fleet applies them.
#pragma once

#include "detect/rules.h"

namespace keyheat {

// The script reads all of them in each call.
inline constexpr size_t kMaxFleetRules = 1000;

// What stands for the server in a fleet's findings, and in the `servers` of a rules file.
inline std::string fleet_label(const std::string& name) { return "fleet:" + name; }

// The form that the store's script reads. Throws a Failure if there are too many.
std::string limits_json(const RuleSet& rules);

}  // namespace keyheat
