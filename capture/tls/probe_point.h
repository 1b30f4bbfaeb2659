// A place in a program's file to probe.
#pragma once

#include <cstdint>

namespace keyheat {

struct ProbePoint {
  uint64_t offset = 0;       // In the file.
  uint8_t kind = 0;          // Of tls_point.
  uint16_t receiver_at = 0;  // See tls_cookie.
};

}  // namespace keyheat
