// An exact size replaces what was known, a lower bound can only raise it, and a write adds or subtracts.
#include "detect/known_size.h"

namespace keyheat {
namespace {

using enum SizeObservation::Change;
using Expiry = SizeObservation::Expiry;

constexpr uint8_t kIncreasesToGrow = 3;
constexpr Nanos kGrowthMemory = 600 * kSecond;

}  // namespace

void KnownSize::apply(const SizeObservation& observation, Nanos time) {
  const SizeObservation::Change change = observation.change;
  const bool is_other_type = observation.type != KeyType::kUnknown && observation.type != size_.type;
  if (change == kDeleted && is_other_type) return;
  // A string that is rewritten keeps only its record of growth.
  const bool is_rewritten_string = change == kReplaced && observation.type == KeyType::kString;
  if (is_other_type || has_expired(time) || (observation.replaces() && !is_rewritten_string))
    *this = KnownSize({.type = observation.type});

  const KeySize before = size_;
  if (change == kSeen || change == kReplaced) measure(observation);
  if (change == kPushed) push(observation);
  if (change == kAdded) add(observation, time);
  if (change == kRemoved || change == kTrimmed) remove(observation);
  if (observation.expiry != Expiry::kUnknown) {
    expiry_ = observation.expiry;
    lives_until_ = observation.ttl_seconds == 0 ? 0 : time + observation.ttl_seconds * kSecond;
    is_deadline_ = observation.ttl_seconds != 0 && observation.ttl_seconds != SizeObservation::kLongTtl;
  }

  // A read that only shows more of the key is no growth.
  if (size_.type == KeyType::kString) {
    if (before.exact_bytes && size_.exact_bytes) note_growth(before.bytes, size_.bytes, time);
  } else if (change != kSeen || (before.exact_elements && size_.exact_elements)) {
    note_growth(before.elements, size_.elements, time);
  }
}

void KnownSize::measure(const SizeObservation& observation) {
  if (observation.exact_elements || observation.elements > size_.elements) {
    if (observation.elements < size_.elements) lose_bytes_of(size_.elements - observation.elements);
    if (observation.elements != size_.elements) size_.exact_bytes = false;
    size_.elements = observation.elements;
    size_.exact_elements = observation.exact_elements;
  }
  if (!observation.exact_bytes && observation.bytes <= proven_bytes_) return;
  if (observation.exact_bytes) likely_bytes_ = 0;
  set_proven_bytes(observation.bytes);
  size_.exact_bytes = observation.exact_bytes;
}

// The new length shows whether the list has lost elements unseen, and whether it was empty.
void KnownSize::push(const SizeObservation& observation) {
  const uint32_t before =
      observation.elements - std::min<uint32_t>(observation.written, observation.elements);
  measure({.elements = before, .exact_bytes = before == 0, .exact_elements = true});
  size_.elements = observation.elements;
  add_bytes(observation.bytes, observation.exact_bytes);
}

void KnownSize::add(const SizeObservation& observation, Nanos time) {
  if (observation.written > observation.elements) lose_bytes_of(observation.written - observation.elements);
  size_.exact_elements = size_.exact_elements && observation.exact_elements;
  if (expiry_ == Expiry::kSet && time >= lives_until_) {
    // It may have expired since the last write, so the two cannot be added.
    size_.exact_elements = size_.exact_bytes = false;
    return measure({.bytes = observation.bytes, .elements = observation.elements});
  }
  size_.elements += observation.elements;
  add_bytes(observation.bytes, observation.exact_bytes);
}

void KnownSize::remove(const SizeObservation& observation) {
  const uint64_t within = std::min<uint64_t>(size_.elements, observation.elements);
  const uint64_t gone = observation.change == kRemoved ? within : size_.elements - within;
  if (observation.change == kTrimmed && !observation.exact_elements)
    size_.exact_elements = size_.exact_bytes = false;
  if (observation.exact_bytes) {
    add_bytes(-int64_t{observation.bytes}, true);
  } else if (gone > 0 || !size_.exact_elements) {
    lose_bytes_of(gone);
  }
  size_.elements -= gone;
}

void KnownSize::add_bytes(int64_t bytes, bool is_exact) {
  const bool stays_exact = size_.exact_bytes && is_exact;
  likely_bytes_ += static_cast<double>(bytes);
  set_proven_bytes(static_cast<uint64_t>(std::max<int64_t>(static_cast<int64_t>(proven_bytes_) + bytes, 0)));
  size_.exact_bytes = stays_exact;
}

void KnownSize::set_proven_bytes(uint64_t bytes) {
  proven_bytes_ = bytes;
  if (static_cast<double>(bytes) >= likely_bytes_ || bytes > size_.bytes) size_.bytes = bytes;
  likely_bytes_ = std::max(likely_bytes_, static_cast<double>(bytes));
  size_.exact_bytes = false;
}

void KnownSize::lose_bytes_of(uint64_t elements) {
  likely_bytes_ *= elements >= size_.elements
                       ? 0
                       : 1 - static_cast<double>(elements) / static_cast<double>(size_.elements);
  set_proven_bytes(0);
}

// Increases within one tick count as one.
void KnownSize::note_growth(uint64_t before, uint64_t after, Nanos time) {
  if (after < before) increases_ = 0;
  if (after <= before || time - grew_at_ < kTick) return;
  grew_at_ = time;
  increases_ = std::min<uint8_t>(increases_ + 1, kIncreasesToGrow);
}

bool KnownSize::is_growing(Nanos now) const {
  return increases_ == kIncreasesToGrow && now - grew_at_ < kGrowthMemory;
}

double KnownSize::excess(const ReasonInfo& reason, const Thresholds& thresholds) const {
  if ((reason.id == Reason::kStringBytes) != (size_.type == KeyType::kString)) return 0;
  const double size = reason.unit == Unit::kBytes ? std::min(value(reason), likely_bytes_) : value(reason);
  return size / thresholds.*reason.threshold;
}

double KnownSize::excess(const Thresholds& thresholds) const {
  double largest = 0;
  for (const ReasonInfo& reason : kBigReasons) largest = std::max(largest, excess(reason, thresholds));
  return largest;
}

}  // namespace keyheat
