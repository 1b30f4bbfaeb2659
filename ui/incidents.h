// Findings as the view model's incidents: which key, why, who, and what to do.
#pragma once

#include "ui/view_model.h"

namespace keyheat::ui {

// In the order of the findings. With `has_loss`, their rates are marked as lower bounds.
std::vector<ViewModel::Incident> incidents_of(const std::vector<Finding>& findings, Nanos now, bool has_loss,
                                              const View& view);

// Such as "shop/redis-0"; empty if the pod is not known.
std::string pod_text(const Pod& pod);
ViewModel::Client client_of(const Address& address, const ClientInfo& info, const Pod& pod, const View& view);

}  // namespace keyheat::ui
