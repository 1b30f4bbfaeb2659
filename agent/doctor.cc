// `keyheat doctor`.
#include "agent/subcommands.h"
#include "core/failure.h"

namespace keyheat {

Subcommand doctor_subcommand() {
  return {"doctor",         "", "Not built yet.",
          "keyheat doctor", {}, [](const Arguments&) -> int { throw Failure("not built yet"); }};
}

}  // namespace keyheat
