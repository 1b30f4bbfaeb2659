// Many stored minutes as one view model, as for a post-mortem.
#pragma once

#include <functional>

#include "ui/view_model.h"

namespace keyheat {

struct StoredMinute {
  int64_t row = 0;
  double since = 0;
  double until = 0;
  std::pair<int64_t, double> rank;  // Its importance, and its busiest key's peak.
};

// `minutes` is in order, and not empty. Where they are many, only the most telling of each column is loaded.
ui::ViewModel overview_of(const std::vector<StoredMinute>& minutes,
                          const std::function<ui::ViewModel(int64_t row)>& load);

}  // namespace keyheat
