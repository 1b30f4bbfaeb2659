// Windows over sparse steps.
#include "detect/sliding_sum.h"

#include <utility>

namespace keyheat {

SlidingSum::Cell& SlidingSum::cell_at(Step step) {
  auto* place = cells_.end();
  while (place != cells_.begin() && distance(step, place[-1].step) >= 0) --place;
  return place != cells_.end() && place->step == step ? *place : *cells_.insert(place, {step, 0});
}

std::optional<SlidingSum::Peak> SlidingSum::take_peak(double threshold) {
  if (!std::exchange(has_changed_, false) || total_ < threshold) return std::nullopt;
  std::optional<Peak> peak;
  double sum = 0;
  const auto* oldest = cells_.begin();
  for (const Cell& cell : cells_) {
    sum += cell.amount;
    for (; distance(oldest->step, cell.step) >= kWindow; ++oldest) sum -= oldest->amount;
    if (sum < threshold || distance(changed_from_, cell.step) < 0) continue;
    peak = Peak{std::max(sum, peak ? peak->sum : 0.0), peak ? peak->first : cell.step, cell.step};
  }
  return peak;
}

void SlidingSum::forget_old(Step now) {
  constexpr int32_t kKept = 2 * kWindow + kWindow / 5;
  auto* kept = cells_.begin();
  for (; kept != cells_.end() && distance(kept->step, now) > kKept; ++kept) total_ -= kept->amount;
  cells_.erase(cells_.begin(), kept);
}

double SlidingSum::sum(Step last) const {
  double sum = 0;
  for (auto cell = cells_.rbegin(); cell != cells_.rend() && distance(cell->step, last) < kWindow; ++cell) {
    if (distance(cell->step, last) >= 0) sum += cell->amount;
  }
  return sum;
}

int32_t SlidingSum::age(Step last) const {
  const auto* oldest =
      std::ranges::find_if(cells_, [&](const Cell& cell) { return distance(cell.step, last) < kWindow; });
  return oldest == cells_.end() ? 0 : std::max(distance(oldest->step, last), 0);
}

size_t SlidingSum::nonempty_ticks(Step last, uint32_t length) const {
  size_t runs = 0;
  std::optional<uint32_t> latest;
  for (const Cell& cell : cells_) {
    const int32_t age = distance(cell.step, last);
    if (age < 0 || age >= kWindow) continue;
    const uint32_t run = static_cast<uint32_t>(age) / length;
    if (std::exchange(latest, run) != run) ++runs;
  }
  return runs;
}

}  // namespace keyheat
