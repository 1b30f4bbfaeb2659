// Memos spare most keys the look-up of their pattern.
#include "tables/patterns.h"

namespace keyheat {
namespace {

auto merge_at(TimeBucket now) {
  return [now](Windowed<KeyCounts>& into, const Windowed<KeyCounts>& from) { into.absorb(from, now); };
}

}  // namespace

void Patterns::set_globs(std::vector<std::string> globs) {
  cache_names_ = std::ranges::none_of(
      globs, [](const std::string& glob) { return glob.find_first_of("0123456789") != std::string::npos; });
  table_.learner().set_globs(std::move(globs));
  outdate_memos();
}

[[gnu::noinline]] Patterns::Memo Patterns::look_up(std::string_view name, TimeBucket bucket, size_t room) {
  const uint64_t rebuilds = table_.rebuilds();
  Counts& counts = table_.find(name, size() < room, merge_at(bucket));
  if (table_.rebuilds() != rebuilds) outdate_memos();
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

void Patterns::forget_idle(TimeBucket now) {
  const uint64_t rebuilds = table_.rebuilds();
  table_.erase_if([&](const Counts& counts) { return counts.is_over(now); }, merge_at(now));
  if (table_.rebuilds() != rebuilds) outdate_memos();
}

std::vector<Patterns::Summary> Patterns::leaders(TimeBucket now, size_t top) const {
  std::vector<Summary> all;
  for (const auto& [pattern, counts] : table_.entries()) {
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
