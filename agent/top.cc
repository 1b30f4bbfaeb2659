// `keyheat top`.
#include "agent/subcommands.h"
#include "core/failure.h"

namespace keyheat {

Subcommand top_subcommand() {
  return {"top",         "", "Not built yet.",
          "keyheat top", {}, [](const Arguments&) -> int { throw Failure("not built yet"); }};
}

}  // namespace keyheat
