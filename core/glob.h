// Matches text against a pattern in which `*` stands for any run of bytes.
#pragma once

#include <string_view>

namespace keyheat {

inline bool matches_glob(std::string_view glob, std::string_view text) {
  size_t star = glob.find('*');
  if (star == std::string_view::npos) return glob == text;
  if (!text.starts_with(glob.substr(0, star))) return false;
  text.remove_prefix(star);
  while (true) {
    glob.remove_prefix(star + 1);
    star = glob.find('*');
    if (star == std::string_view::npos) return text.ends_with(glob);
    const size_t found = text.find(glob.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
}

}  // namespace keyheat
