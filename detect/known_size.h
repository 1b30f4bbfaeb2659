// What the observations so far say of one key's size.
#pragma once

#include "detect/finding.h"

namespace keyheat {

class KnownSize {
 public:
  KnownSize() = default;
  explicit KnownSize(const KeySize& size)
      : size_(size), proven_bytes_(size.bytes), likely_bytes_(static_cast<double>(size.bytes)) {}

  // A rename, like any replacement, clears what is known.
  void apply(const SizeObservation& observation, Nanos time);

  const KeySize& size() const { return size_; }
  SizeObservation::Expiry expiry() const { return expiry_; }
  bool has_expired(Nanos now) const { return is_deadline_ && now >= lives_until_; }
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
  void add(const SizeObservation& observation, Nanos time);
  void remove(const SizeObservation& observation);
  void add_bytes(int64_t bytes, bool is_exact);
  void set_proven_bytes(uint64_t bytes);
  void lose_bytes_of(uint64_t elements);
  void note_growth(uint64_t before, uint64_t after, Nanos time);

  // The three counts of bytes are equal until an element is overwritten or trimmed. Nobody sees its bytes,
  // and they may have been nearly all. So the proven count starts again from 0, the likely one loses an
  // average element, and size_.bytes, which is reported, stays as last measured until the proven count
  // overtakes either.
  KeySize size_;
  uint64_t proven_bytes_ = 0;  // A strict lower bound.
  double likely_bytes_ = 0;    // As if such elements were average. It only decides when a finding ends.
  Nanos lives_until_ = 0;      // It does not expire before this; 0 if its TTL is not known.
  Nanos grew_at_ = 0;
  uint8_t increases_ = 0;
  bool is_deadline_ = false;  // It expires at `lives_until_`.
  SizeObservation::Expiry expiry_ = SizeObservation::Expiry::kUnknown;
};

}  // namespace keyheat
