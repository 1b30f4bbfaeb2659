// Reports and findings as JSON.
#pragma once

#include <nlohmann/json.hpp>

#include "exporter/view.h"

namespace keyheat {

using Json = nlohmann::ordered_json;

Json client_json(const Address& address, const ClientInfo& info, const NamePolicy& names, const Pod& pod);
Json finding_json(const Finding& finding, const View& view);
Json findings_json(const std::vector<Finding>& findings, const View& view);
Json report_json(const Report& report, const View& view);

}  // namespace keyheat
