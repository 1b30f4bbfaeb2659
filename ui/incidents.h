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

// Of one finding, with at most `max_points` of its history, and without `when`.
ViewModel::Incident incident_of(const Finding& finding, size_t max_points, bool has_loss, const View& view);
// Joins those of one subject that overlap in time, in the order of each one's first, and says `when`. `now`
// is given if they are live.
std::vector<ViewModel::Incident> joined(std::vector<ViewModel::Incident> incidents,
                                        std::optional<double> now);

}  // namespace keyheat::ui
