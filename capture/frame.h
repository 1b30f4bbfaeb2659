// From a link-layer frame to the TCP segment in it, through any tunnels.
#pragma once

#include <string_view>

#include "capture/segment.h"
#include "core/health.h"

namespace keyheat {

class FrameDecoder {
 public:
  // `link_type` is a libpcap DLT_ value.
  explicit FrameDecoder(int link_type) : link_type_(link_type) {}
  void set_link_type(int link_type) { link_type_ = link_type; }
  static bool supports(int link_type);

  // Returns the segment, valid until the next call, or counts why there is none.
  const Segment* decode(std::string_view captured, size_t wire_bytes, Nanos time, Health& health);

 private:
  int link_type_;
  Segment segment_;
  Route route_;
};

}  // namespace keyheat
