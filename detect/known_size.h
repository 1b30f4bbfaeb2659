// What the observations so far say of one key's size.
#pragma once

#include "detect/finding.h"

namespace keyheat {

class KnownSize {
 public:
  KnownSize() = default;
  explicit KnownSize(const KeySize& size)
      : size_(size), proven_bytes_(size.bytes), likely_bytes_(static_cast<double>(size.bytes)) {}

  // Any observation but a rename.
  void apply(const SizeObservation& observation, Nanos time);

  const KeySize& size() const { return size_; }
  SizeObservation::Expiry expiry() const { return expiry_; }
  bool has_expired(Nanos now) const { return expires_at_ != 0 && now >= expires_at_; }
  bool is_growing(Nanos now) const;

  // For a big reason: the size over its threshold, which is above 1 if the key is big.
  double excess(const ReasonInfo& reason, const Thresholds& thresholds) const;
  // The largest for any reason.
  double excess(const Thresholds& thresholds) const;
  double value(const ReasonInfo& reason) const {
    return static_cast<double>(reason.unit == Unit::kCount ? size_.elements : size_.bytes);
  }
  bool is_exact(const ReasonInfo& reason) const {
    return reason.unit == Unit::kCount ? size_.exact_elements : size_.exact_bytes;
  }

 private:
  void measure(const SizeObservation& observation);
  void push(const SizeObservation& observation);
  void add(const SizeObservation& observation);
  void remove(const SizeObservation& observation);
  void add_bytes(int64_t bytes, bool is_exact);
  void lose_bytes_of(uint64_t elements);
  void note_growth(uint64_t before, uint64_t after, Nanos time);

  // Nobody sees the bytes of an element that is overwritten or trimmed, and they may have been nearly all.
  // size_.bytes then stays as last measured, until `proven_bytes_` or a measurement replaces it.
  KeySize size_;
  uint64_t proven_bytes_ = 0;  // A strict lower bound.
  double likely_bytes_ = 0;    // As if such elements were average. It only decides when a finding ends.
  Nanos expires_at_ = 0;       // 0 if it is not known.
  Nanos grew_at_ = 0;
  uint8_t increases_ = 0;
  SizeObservation::Expiry expiry_ = SizeObservation::Expiry::kUnknown;
};

}  // namespace keyheat
