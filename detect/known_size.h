// What the observations so far say of one key's size.
#pragma once

#include "detect/finding.h"
#include "detect/rules.h"

namespace keyheat {

class KnownSize {
 public:
  KnownSize() = default;
  explicit KnownSize(const KeySize& size) : size_(size), elements_when_weighed_(size.elements) {}

  // Any observation but a rename.
  void apply(const SizeObservation& observation, Nanos time);

  const KeySize& size() const { return size_; }
  SizeObservation::Expiry expiry() const { return expiry_; }
  bool is_growing(Nanos now) const;

  // For a big reason: the size that it judges, or 0 if the key is not over that threshold.
  double value(Reason reason, const Thresholds& thresholds) const;
  bool is_exact(Reason reason) const {
    return reason == Reason::kElements ? size_.exact_elements : size_.exact_bytes;
  }

 private:
  void measure(const SizeObservation& observation, Nanos time);
  void note_change(uint64_t before, uint64_t after, Nanos time);

  KeySize size_;
  uint64_t elements_when_weighed_ = 0;
  Nanos rose_at_ = 0;
  uint8_t rises_ = 0;
  SizeObservation::Expiry expiry_ = SizeObservation::Expiry::kUnknown;
  bool has_shrunk_ = false;  // By an unknown amount, since the elements were measured.
};

double big_threshold(Reason reason, const Thresholds& thresholds);

inline constexpr std::array<Reason, kBigReasons> kAllBigReasons{Reason::kStringBytes, Reason::kTotalBytes,
                                                                Reason::kElements};

}  // namespace keyheat
