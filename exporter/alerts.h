// Findings as Alertmanager's alerts.
#pragma once

#include <map>

#include "exporter/json.h"

namespace keyheat {

// Each under its labels, as text. Keys share an alert by pattern if they are big, or hot in great numbers.
using Alerts = std::map<std::string, Json>;

// `page` is the address of the agent's page.
Alerts alerts_of(const std::vector<Finding>& findings, const std::string& instance, const std::string& page,
                 const View& view);

}  // namespace keyheat
