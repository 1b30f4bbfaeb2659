// Finds the parts of a key name that look like a credential or a person. Such a name is withheld from a
// fleet's store. Masking goes much further (see masking.h).
#pragma once

#include <string_view>
#include <vector>

namespace keyheat {

struct Part {
  size_t size() const { return end - begin; }
  std::string_view of(std::string_view name) const { return name.substr(begin, size()); }

  size_t begin = 0;
  size_t end = 0;
};

// E-mail addresses, phone numbers, JWTs, UUIDs, long random runs and codes that the name calls secret: in
// order, and apart from each other.
std::vector<Part> credential_parts(std::string_view name);

// Sorts them, and joins those that touch.
std::vector<Part> merged_parts(std::vector<Part> parts);

// Whether a run of letters and digits is neither a number nor words with at most one number among them.
bool is_noise(std::string_view token);

}  // namespace keyheat
