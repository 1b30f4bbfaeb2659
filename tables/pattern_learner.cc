// A shape hides the ids that look like ids. A place where too many different words appear holds ids too.
#include "tables/pattern_learner.h"

#include <algorithm>

#include "core/glob.h"
#include "core/key_name.h"
#include "tables/key_shape.h"

namespace keyheat {
namespace {

constexpr uint32_t kMaxWords = 64;
constexpr uint32_t kMaxFirstWords = 256;
constexpr size_t kMaxWildPlaces = 1024;

}  // namespace

const std::string* PatternLearner::glob_of(std::string_view name) const {
  const auto found =
      std::ranges::find_if(globs_, [&](const std::string& glob) { return matches_glob(glob, name); });
  return found == globs_.end() ? nullptr : &*found;
}

// Gives the shape with `*` in each wild place, and shows the other fields to `visit`.
template <typename Visit>
std::string PatternLearner::widen(std::string_view shape, Visit visit) const {
  std::string pattern;
  do {
    const std::string_view field = shape.substr(0, field_length(shape));
    const std::string_view separator = shape.substr(field.size(), 1);
    const uint64_t place = hash_bytes(separator, hash_bytes(pattern));
    const bool wild = wild_places_.contains(place);
    if (!wild) visit(place, field, pattern.empty());
    pattern.append(wild ? "*" : field).append(separator);
    shape.remove_prefix(field.size() + separator.size());
  } while (!shape.empty());
  return pattern;
}

std::string PatternLearner::widen(std::string_view shape) const {
  return widen(shape, [](uint64_t, std::string_view, bool) {});
}

bool PatternLearner::learn(std::string_view pattern) {
  std::vector<uint64_t> crowded;
  widen(pattern, [&](uint64_t place, std::string_view word, bool first) {
    const bool is_new = words_.insert(hash_bytes(word, place)).second;
    if (is_new && ++words_at_[place] > (first ? kMaxFirstWords : kMaxWords)) crowded.push_back(place);
  });
  if (crowded.empty() || wild_places_.size() >= kMaxWildPlaces) return false;
  wild_places_.insert(crowded.front());
  return true;
}

void PatternLearner::forget_words() {
  words_.clear();
  words_at_.clear();
}

std::string PatternLearner::pattern_of(std::string_view name) const {
  name = known_part(name);
  if (const std::string* glob = glob_of(name)) return *glob;
  std::string shape;
  shape_of(name, shape);
  return widen(shape);
}

}  // namespace keyheat
