// Programs on this host, and their TLS that is not read, as text, JSON and labels.
#pragma once

#include <nlohmann/json.hpp>

#include "detect/report.h"

namespace keyheat {

// Adds `process`, and `unit` or `container`, if the program is known.
void add_program(nlohmann::ordered_json& json, const Program* program);
// Empty if it is not known.
std::string program_text(const ClientInfo& info);

// The server's leading ones, most bytes first; none if the source knows no programs.
std::vector<UnreadTraffic> unread_of(const Report& report, const ServerSummary& server);
nlohmann::ordered_json unread_json(const Report& report, const ServerSummary& server);
// Adds one unless next to all of the server's TLS is read.
void add_unread_warning(const Report& report, const ServerSummary& server, std::vector<Diagnostic>& warnings);

}  // namespace keyheat
