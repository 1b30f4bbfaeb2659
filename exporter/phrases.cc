// The phrases that all outputs share.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <cmath>

#include "core/key_name.h"
#include "core/quantity.h"
#include "exporter/view.h"

namespace keyheat {

std::string origin_text(const Address& address, const ClientInfo& info, const Pod& pod) {
  return (info.via_proxy ? "behind the proxy at " : "") + (pod ? pod.space + "/" + pod.name : address.text());
}

std::string client_text(const Address& address, const ClientInfo& info, const NamePolicy& names,
                        const Pod& pod) {
  std::vector<std::string> details{pod ? address.text() : "", names.show_client(info.name),
                                   names.show_library(info.library)};
  std::erase(details, "");
  const std::string text = origin_text(address, info, pod);
  return details.empty() ? text : fmt::format("{} ({})", text, fmt::join(details, ", "));
}

std::string place_text(const Finding& finding) {
  const Pod& pod = finding.server_pod;
  return pod ? fmt::format("{}/{} ({})", pod.space, pod.name, finding.server) : finding.server;
}

std::string measure_text(const Finding& finding) {
  const std::string_view about = finding.lower_bound ? "at least " : "";
  const auto phrase = [&](auto text, std::string_view unit) {
    return fmt::format("{}{}{} (threshold {})", finding.estimated ? "about " : about, text(finding.value),
                       unit, text(finding.threshold));
  };
  switch (finding.reason) {
    case Reason::kQps:
      return phrase(count_text, " accesses/s");
    case Reason::kShare:
      return phrase(percent_text, " of the server's commands");
    case Reason::kBandwidth:
      return phrase(size_text, "/s");
    case Reason::kMisses:
      return phrase(count_text, " misses/s");
    case Reason::kRule:
      return phrase(count_text, " accesses under rule " + finding.rule);
    case Reason::kElements:
      return phrase(count_text, " elements");
    default:
      return phrase(size_text, "");
  }
}

std::string time_text(double unix_seconds) {
  const int64_t milliseconds = std::llround(unix_seconds * 1000);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(time_t{milliseconds / 1000}), milliseconds % 1000);
}

}  // namespace keyheat
