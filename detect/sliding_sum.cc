// Windows over sparse buckets.
#include "detect/sliding_sum.h"

#include <utility>

namespace keyheat {

SlidingSum::Cell& SlidingSum::cell_at(Bucket bucket) {
  auto* place = cells_.end();
  while (place != cells_.begin() && distance(bucket, place[-1].bucket) >= 0) --place;
  return place != cells_.end() && place->bucket == bucket ? *place : *cells_.insert(place, {bucket, 0});
}

std::optional<SlidingSum::Peak> SlidingSum::take_peak(double threshold) {
  if (!std::exchange(has_news_, false) || static_cast<double>(total_) < threshold) return std::nullopt;
  std::optional<Peak> peak;
  uint64_t sum = 0;
  const auto* oldest = cells_.begin();
  for (const Cell& cell : cells_) {
    sum += cell.amount;
    for (; distance(oldest->bucket, cell.bucket) >= kWindow; ++oldest) sum -= oldest->amount;
    if (static_cast<double>(sum) < threshold || distance(news_from_, cell.bucket) < 0) continue;
    peak = Peak{std::max(sum, peak ? peak->sum : 0), peak ? peak->first : cell.bucket, cell.bucket};
  }
  return peak;
}

void SlidingSum::forget_old(Bucket now) {
  constexpr int32_t kKept = 2 * kWindow + kWindow / 5;
  auto* kept = cells_.begin();
  for (; kept != cells_.end() && distance(kept->bucket, now) > kKept; ++kept) total_ -= kept->amount;
  cells_.erase(cells_.begin(), kept);
}

uint64_t SlidingSum::sum(Bucket last) const {
  uint64_t sum = 0;
  for (auto cell = cells_.rbegin(); cell != cells_.rend() && distance(cell->bucket, last) < kWindow; ++cell) {
    if (distance(cell->bucket, last) >= 0) sum += cell->amount;
  }
  return sum;
}

size_t SlidingSum::busy_runs(Bucket last, uint32_t length) const {
  size_t runs = 0;
  std::optional<uint32_t> latest;
  for (const Cell& cell : cells_) {
    const int32_t age = distance(cell.bucket, last);
    if (age < 0 || age >= kWindow) continue;
    const uint32_t run = static_cast<uint32_t>(age) / length;
    if (std::exchange(latest, run) != run) ++runs;
  }
  return runs;
}

}  // namespace keyheat
