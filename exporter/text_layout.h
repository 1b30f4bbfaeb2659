// Fits escaped text into terminal columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keyheat {

// The longest start of `text` that takes at most `width` columns.
std::string_view head_of(std::string_view text, size_t width);

// Cut in the middle if it is too wide, since names tend to differ at their ends.
std::string shortened(std::string_view text, size_t width);

// Lines that break at spaces, or inside a word that no line could hold.
std::vector<std::string> wrapped(std::string_view text, size_t width);

// An indented paragraph with a short label in front.
std::string labelled(std::string_view label, std::string_view text);

}  // namespace keyheat
