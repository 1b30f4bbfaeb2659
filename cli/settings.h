// The flags that several commands share, checked and turned into values.
#pragma once

#include <initializer_list>
#include <optional>

#include "core/address.h"
#include "core/name_policy.h"
#include "detect/rules.h"

namespace keyheat {

// The place of `value` among `choices`. Throws a UsageError if it has none.
size_t choice(std::string_view flag, std::string_view value, std::initializer_list<std::string_view> choices);

bool is_given(const char* flag);

PortFilter port_filter();
KeyNames key_names(KeyNames by_default);
NamePolicy name_policy(KeyNames by_default);
// The same, with the secret even where names are shown in full.
NamePolicy name_policy_with_secret(KeyNames by_default);
// A policy with the key secret, if this user can read one. It makes none.
std::optional<NamePolicy> secret_holder();
// For a command that can do without: where there is none to read, it has no secret.
NamePolicy secret_if_readable();

enum class Format : uint8_t { kTable, kJson, kHtml };
Format report_format();
// For the commands that have no HTML.
bool wants_json();
size_t top();

// Empty for the built-in rules.
const std::string& rules_path();
Rules rules();

}  // namespace keyheat
