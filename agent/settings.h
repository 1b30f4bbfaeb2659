// The flags that several commands share, checked and turned into values.
#pragma once

#include <initializer_list>

#include "core/address.h"
#include "core/name_policy.h"
#include "detect/rules.h"

namespace keyheat {

// The place of `value` among `choices`. Throws a WrongCall if it has none.
size_t choice(std::string_view flag, std::string_view value, std::initializer_list<std::string_view> choices);

PortFilter port_filter();
NamePolicy name_policy(KeyNames by_default);
bool wants_json();
size_t top();

// Empty for the built-in rules.
const std::string& rules_path();
Rules rules();

// `what` names the file's job, for the error.
std::string read_file(const std::string& path, std::string_view what, size_t most_bytes);

}  // namespace keyheat
