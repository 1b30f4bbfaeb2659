// One look-up for each length of prefix.
#include "detect/key_matcher.h"

#include <algorithm>

namespace keyheat {

KeyMatcher::KeyMatcher(const std::vector<KeyMatch>& matches) {
  for (size_t index = 0; const KeyMatch& match : matches) {
    (match.exact ? exact_ : prefixes_).try_emplace(hash_bytes(match.text), index++);
    if (!match.exact) prefix_lengths_.push_back(match.text.size());
    match.text.empty() ? first_bytes_.set() : first_bytes_.set(static_cast<uint8_t>(match.text.front()));
  }
  std::ranges::sort(prefix_lengths_, std::greater());
  prefix_lengths_.erase(std::unique(prefix_lengths_.begin(), prefix_lengths_.end()), prefix_lengths_.end());
}

std::optional<size_t> KeyMatcher::search(std::string_view name) const {
  if (!exact_.empty()) {
    if (const auto found = exact_.find(hash_bytes(name)); found != exact_.end()) return found->second;
  }
  for (const size_t length : prefix_lengths_) {
    if (length > name.size()) continue;
    if (const auto found = prefixes_.find(hash_bytes(name.substr(0, length))); found != prefixes_.end())
      return found->second;
  }
  return std::nullopt;
}

}  // namespace keyheat
