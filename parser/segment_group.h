// Copies of a few short segments, which wait until their connections can be fetched from memory together.
#pragma once

#include <span>
#include <utility>

#include "capture/segment.h"

namespace keyheat {

class SegmentGroup {
 public:
  static constexpr size_t kMaxSegments = 16;
  static constexpr size_t kMaxPayloadBytes = 1024;

  bool empty() const { return size_ == 0; }
  bool is_full() const { return size_ == kMaxSegments; }

  void add(const Segment& segment) {
    Segment& copy = segments_[size_] = segment;
    char* const payload = payloads_.data() + bytes_;
    copy.payload = {payload, segment.payload.copy(payload, kMaxPayloadBytes)};
    if (segment.route != nullptr) copy.route = &(routes_[size_] = *segment.route);
    bytes_ += copy.payload.size();
    ++size_;
  }

  // Valid until the next add().
  std::span<const Segment> take() {
    bytes_ = 0;
    return {segments_.data(), std::exchange(size_, 0)};
  }

 private:
  size_t size_ = 0;
  size_t bytes_ = 0;
  std::array<Segment, kMaxSegments> segments_;
  std::array<Route, kMaxSegments> routes_;
  std::array<char, kMaxSegments * kMaxPayloadBytes> payloads_{};
};

}  // namespace keyheat
