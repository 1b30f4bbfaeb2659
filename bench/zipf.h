// Draws ranks from 0 with Zipf's law, by inverting its continuous form.
#pragma once

#include <algorithm>
#include <cmath>
#include <random>

namespace keyheat {

class Zipf {
 public:
  Zipf(size_t keys, double exponent, uint32_t seed)
      : keys_(keys),
        power_(exponent == 1 ? 1e-6 : 1 - exponent),
        random_(seed),
        uniform_(0, 1),
        low_(std::pow(0.5, power_)),
        high_(std::pow(static_cast<double>(keys) + 0.5, power_)) {}

  size_t next() {
    const double rank = std::pow(low_ + (high_ - low_) * uniform_(random_), 1 / power_);
    return std::clamp<size_t>(static_cast<size_t>(std::llround(rank)), 1, keys_) - 1;
  }

 private:
  size_t keys_;
  double power_;
  std::mt19937_64 random_;
  std::uniform_real_distribution<double> uniform_;
  double low_;
  double high_;
};

}  // namespace keyheat
