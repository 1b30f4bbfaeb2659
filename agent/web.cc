// Binds the routes to the agent's state.
#include "agent/web.h"

#include "exporter/json.h"

namespace keyheat {
namespace {

constexpr Nanos kStalled = 30 * kSecond;

HttpServer::Content content(Hub& hub, const View& view, const Web::Parts& parts) {
  const auto json = [&view, parts](size_t top) { return report_json(parts.report(top), view).dump() + "\n"; };
  const auto is_ready = [&hub] {
    const Nanos judged_until = hub.judged_until();
    return judged_until != 0 && monotonic_now() - judged_until < kStalled;
  };
  return {parts.metrics, json, is_ready, parts.events};
}

}  // namespace

Web::Web(const Listener& listener, Hub& hub, const View& view, const Parts& parts)
    : http_(listener, content(hub, view, parts)) {}

}  // namespace keyheat
