// The places to probe in Go's crypto/tls.
#pragma once

#include <libelf.h>

#include <vector>

#include "capture/tls/probe_point.h"

namespace keyheat {

// None unless it is an x86-64 program of Go 1.18 or later whose Read and Write are compiled as expected.
std::vector<ProbePoint> go_probe_points(Elf* elf, int file);

}  // namespace keyheat
