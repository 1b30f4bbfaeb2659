// Selects the largest counts when there are more than the quota.
#include "fleet/store/report_buffer.h"

#include <algorithm>

namespace keyheat {
namespace {

using KeyCounts = ReportBuffer::KeyCounts;

KeyCounts take_largest(KeyCounts& counts, size_t limit) {
  if (counts.size() <= limit) return std::exchange(counts, {});
  const auto rank = [](const ReportBuffer::Count& count) { return std::pair(count.amount, -count.since); };
  std::vector<KeyCounts::iterator> entries;
  entries.reserve(counts.size());
  for (auto entry = counts.begin(); entry != counts.end(); ++entry) entries.push_back(entry);
  std::nth_element(entries.begin(), entries.begin() + static_cast<ptrdiff_t>(limit), entries.end(),
                   [&](const auto& a, const auto& b) { return rank(a->second) > rank(b->second); });
  entries.resize(limit);
  KeyCounts largest;
  largest.reserve(limit);
  for (const KeyCounts::iterator& entry : entries) largest.insert(counts.extract(entry));
  return largest;
}

}  // namespace

ReportBuffer::Counts ReportBuffer::take_counts(const Quota& quota) {
  Counts taken;
  const std::scoped_lock lock(mutex_);
  for (size_t measure = 0; measure < taken.size(); ++measure)
    taken[measure] = take_largest(counts_[measure], quota[measure]);
  return taken;
}

}  // namespace keyheat
