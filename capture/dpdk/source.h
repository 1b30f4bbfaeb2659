// The DPDK source, for a port that receives a switch's mirror.
#pragma once

#include "capture/source.h"

namespace keyheat {

struct DpdkOptions {
  std::string device;                  // A PCI address or a virtual device, each with its own arguments.
  std::vector<std::string> arguments;  // More for DPDK's environment layer.
};

// Throws a Failure that names the cause and the fix. A process can open it once.
std::unique_ptr<Source> open_dpdk_source(const SourceOptions& options, const DpdkOptions& dpdk);

}  // namespace keyheat
