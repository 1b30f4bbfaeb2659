// Splits an inline command as the server does.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace keyheat {

// Nothing if the quotes are unbalanced.
std::optional<std::vector<std::string>> inline_words(std::string_view line);

}  // namespace keyheat
