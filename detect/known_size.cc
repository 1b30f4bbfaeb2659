// An exact size replaces what was known; a lower bound can only raise it.
#include "detect/known_size.h"

namespace keyheat {
namespace {

constexpr uint8_t kRisesToGrow = 3;
constexpr Nanos kGrowthMemory = 600 * kSecond;

}  // namespace

double big_threshold(Reason reason, const Thresholds& thresholds) {
  if (reason == Reason::kElements) return thresholds.elements;
  return reason == Reason::kStringBytes ? thresholds.string_bytes : thresholds.total_bytes;
}

void KnownSize::apply(const SizeObservation& observation, Nanos time) {
  using enum SizeObservation::Change;
  const uint64_t before = size_.elements;
  switch (observation.change) {
    case kDeleted:
      if (observation.type == KeyType::kUnknown || observation.type == size_.type) *this = {};
      return;
    case kReplaced:
      if (observation.type != KeyType::kString || size_.type != KeyType::kString) *this = {};
      [[fallthrough]];
    case kSeen:
    case kGrown:
    case kAdded:
      measure(observation, time);
      break;
    case kRemoved:
      size_.elements -= std::min<uint64_t>(size_.elements, observation.elements);
      note_change(before, size_.elements, time);
      break;
    case kTrimmed:
      size_.elements = std::min<uint64_t>(size_.elements, observation.elements);
      note_change(before, size_.elements, time);
      break;
    case kShrunk:
      has_shrunk_ = true;
      rises_ = 0;
      break;
    default:
      break;
  }
  if (observation.expiry != SizeObservation::Expiry::kUnknown) expiry_ = observation.expiry;
}

void KnownSize::measure(const SizeObservation& observation, Nanos time) {
  if (observation.type != size_.type) *this = KnownSize({.type = observation.type});
  const KeySize before = size_;
  const bool writes = observation.change == SizeObservation::Change::kGrown ||
                      observation.change == SizeObservation::Change::kAdded;
  if (observation.change == SizeObservation::Change::kAdded && !has_shrunk_) {
    size_.elements += observation.elements;
  } else if (observation.exact_elements || observation.elements > size_.elements) {
    size_.elements = observation.elements;
    size_.exact_elements = observation.exact_elements;
    has_shrunk_ = false;
  }
  if (observation.exact_bytes || observation.bytes > size_.bytes) {
    size_.bytes = observation.bytes;
    size_.exact_bytes = observation.exact_bytes;
    elements_when_weighed_ = size_.elements;
  } else if (writes || size_.elements > before.elements) {
    size_.exact_bytes = false;
  }
  // A read that only shows more of the key is no growth.
  if (size_.type == KeyType::kString) {
    if (before.exact_bytes && size_.exact_bytes) note_change(before.bytes, size_.bytes, time);
  } else if (writes || (before.exact_elements && size_.exact_elements)) {
    note_change(before.elements, size_.elements, time);
  }
}

void KnownSize::note_change(uint64_t before, uint64_t after, Nanos time) {
  if (after < before) rises_ = 0;
  if (after <= before || time - rose_at_ < kTick) return;
  rose_at_ = time;
  rises_ = std::min<uint8_t>(rises_ + 1, kRisesToGrow);
}

bool KnownSize::is_growing(Nanos now) const {
  return rises_ == kRisesToGrow && now - rose_at_ < kGrowthMemory;
}

double KnownSize::value(Reason reason, const Thresholds& thresholds) const {
  if ((reason == Reason::kStringBytes) != (size_.type == KeyType::kString)) return 0;
  const auto value = static_cast<double>(reason == Reason::kElements ? size_.elements : size_.bytes);
  // Nobody sees the bytes of removed elements. Their share decides when the finding ends, and is never shown.
  const bool lost_some = reason == Reason::kTotalBytes && size_.elements < elements_when_weighed_;
  const double left =
      lost_some ? static_cast<double>(size_.elements) / static_cast<double>(elements_when_weighed_) : 1;
  return value * left > big_threshold(reason, thresholds) ? value : 0;
}

}  // namespace keyheat
