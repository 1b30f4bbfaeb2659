// What a build without DPDK has in place of the source.
#include "capture/dpdk/source.h"
#include "core/failure.h"

namespace keyheat {

std::unique_ptr<Source> open_dpdk_source(const SourceOptions& /*options*/, const DpdkOptions& /*dpdk*/) {
  throw Failure(Fix{"build one with `scripts/build.sh -DKEYHEAT_DPDK=ON`"}, "this build has no DPDK source");
}

}  // namespace keyheat
