// The places to probe in OpenSSL.
#pragma once

#include <libelf.h>

#include <vector>

#include "capture/tls/probe_point.h"

namespace keyheat {

// None unless the file defines SSL_read and SSL_write.
std::vector<ProbePoint> openssl_probe_points(Elf* elf, int file);

}  // namespace keyheat
