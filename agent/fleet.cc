// `keyheat fleet`.
#include "agent/subcommands.h"
#include "core/failure.h"

namespace keyheat {

Subcommand fleet_subcommand() {
  return {"fleet",         "", "Not built yet.",
          "keyheat fleet", {}, [](const Arguments&) -> int { throw Failure("not built yet"); }};
}

}  // namespace keyheat
