// A shape hides the ids that look like ids. A place where too many different words appear holds ids too.
#include "tables/patterns.h"

#include "core/glob.h"

namespace keyheat {
namespace {

constexpr uint32_t kMaxWords = 64;
constexpr uint32_t kMaxFirstWords = 256;
constexpr size_t kMaxWildPlaces = 1024;

}  // namespace

void Patterns::set_globs(std::vector<std::string> globs) {
  globs_ = std::move(globs);
  cache_names_ = std::ranges::none_of(
      globs_, [](const std::string& glob) { return glob.find_first_of("0123456789") != std::string::npos; });
  outdate_memos();
}

[[gnu::noinline]] Patterns::Memo Patterns::look_up(std::string_view name, TimeBucket bucket, size_t room) {
  Counts& counts = find(name, bucket, size() < room);
  if (!is_current(counts.memo)) {
    counts.memo = first_memo_ + memos_++;
    by_memo_.push_back(&counts);
  }
  return counts.memo;
}

void Patterns::outdate_memos() {
  first_memo_ += std::exchange(memos_, 0);
  by_memo_.clear();
}

const std::string* Patterns::glob_of(std::string_view name) const {
  const auto found =
      std::ranges::find_if(globs_, [&](const std::string& glob) { return matches_glob(glob, name); });
  return found == globs_.end() ? nullptr : &*found;
}

Patterns::Counts& Patterns::find(std::string_view name, TimeBucket bucket, bool may_grow) {
  if (const std::string* glob = glob_of(name)) return patterns_[*glob];
  shape_of(name, shape_);
  if (const auto found = patterns_.find(shape_); found != patterns_.end()) return found->second;
  return find_shape(bucket, may_grow);
}

Patterns::Counts& Patterns::find_shape(TimeBucket bucket, bool may_grow) {
  const auto widened = [&] { return widen(shape_, [](uint64_t, std::string_view, bool) {}); };
  std::string pattern = widened();
  if (const auto found = patterns_.find(pattern); found != patterns_.end()) return found->second;
  if (!may_grow || patterns_.size() >= kMaxPatterns) return patterns_[std::string(kOverflow)];
  if (learn(pattern)) {
    rebuild(bucket);
    pattern = widened();
    learn(pattern);
  }
  return patterns_[pattern];
}

// Gives the shape with `*` in each wild place, and shows the other fields to `visit`.
template <typename Visit>
std::string Patterns::widen(std::string_view shape, Visit visit) const {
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

// Returns whether some place has become wild.
bool Patterns::learn(std::string_view pattern) {
  std::vector<uint64_t> crowded;
  widen(pattern, [&](uint64_t place, std::string_view word, bool first) {
    const bool is_new = words_.insert(hash_bytes(word, place)).second;
    if (is_new && ++words_at_[place] > (first ? kMaxFirstWords : kMaxWords)) crowded.push_back(place);
  });
  if (crowded.empty() || wild_places_.size() >= kMaxWildPlaces) return false;
  wild_places_.insert(crowded.front());
  return true;
}

void Patterns::rebuild(TimeBucket now) {
  outdate_memos();
  for (bool again = true; again;) {
    again = false;
    words_.clear();
    words_at_.clear();
    for (const auto& [old, counts] : std::exchange(patterns_, {})) {
      const bool is_fixed = old == kOverflow || std::ranges::find(globs_, old) != globs_.end();
      const std::string pattern = is_fixed ? old : widen(old, [](uint64_t, std::string_view, bool) {});
      const auto [entry, is_new] = patterns_.try_emplace(pattern, counts);
      if (!is_new) entry->second.absorb(counts, now);
      again = (!is_fixed && learn(pattern)) || again;
    }
  }
}

void Patterns::forget_idle(TimeBucket now) {
  if (absl::erase_if(patterns_, [&](const auto& entry) { return entry.second.is_over(now); }) > 0)
    rebuild(now);
}

std::string Patterns::pattern_of(std::string_view name) const {
  name = known_part(name);
  if (const std::string* glob = glob_of(name)) return *glob;
  std::string shape;
  shape_of(name, shape);
  return widen(shape, [](uint64_t, std::string_view, bool) {});
}

std::vector<Patterns::Summary> Patterns::leaders(TimeBucket now, size_t top) const {
  std::vector<Summary> all;
  for (const auto& [pattern, counts] : patterns_) {
    if (const KeyCounts sum = counts.sum(now); sum.bytes() > 0) all.push_back({pattern, sum});
  }
  std::ranges::sort(all, [](const Summary& a, const Summary& b) {
    return std::tuple(b.counts.estimate(b.counts.accesses), std::string_view(a.pattern)) <
           std::tuple(a.counts.estimate(a.counts.accesses), std::string_view(b.pattern));
  });
  if (all.size() <= top) return all;
  // One that is light in accesses stays if it is among the heaviest in bytes.
  std::vector<uint64_t> bytes;
  for (const Summary& summary : all) bytes.push_back(summary.counts.bytes());
  std::ranges::sort(bytes, std::greater());
  const auto light = [&](const Summary& summary) { return summary.counts.bytes() <= bytes[top]; };
  all.erase(std::remove_if(all.begin() + static_cast<ptrdiff_t>(top), all.end(), light), all.end());
  return all;
}

}  // namespace keyheat
