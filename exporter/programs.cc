// A program's names come from this host and not from the wire, so the name policy does not apply to them.
#include "exporter/programs.h"

#include <cmath>

#include "core/quantity.h"

namespace keyheat {
namespace {

constexpr size_t kMaxListed = 20;
constexpr size_t kMaxInWarning = 5;
// Each new process goes unread for a moment.
constexpr double kMinShareToWarn = 0.01;

}  // namespace

void add_program(nlohmann::ordered_json& json, const Program* program) {
  if (program == nullptr) return;
  json["process"] = program->name;
  if (!program->unit.empty()) json["unit"] = program->unit;
  if (!program->container.empty()) json["container"] = program->container;
}

std::string program_text(const ClientInfo& info) { return info.program ? info.program->text() : ""; }

std::vector<UnreadTraffic> unread_of(const Report& report, const ServerSummary& server) {
  std::vector<UnreadTraffic> rows;
  UnreadTraffic others{server.id_hash};
  for (const UnreadTraffic& row : report.unread) {
    if (row.server != server.id_hash) continue;
    if (row.program && rows.size() < kMaxListed) {
      rows.push_back(row);
    } else {
      others.bytes += row.bytes;
      others.share += row.share;
    }
  }
  if (others.bytes > 0) rows.push_back(others);
  return rows;
}

nlohmann::ordered_json unread_json(const Report& report, const ServerSummary& server) {
  nlohmann::ordered_json json = nlohmann::ordered_json::array();
  for (const UnreadTraffic& row : unread_of(report, server)) {
    nlohmann::ordered_json& entry = json.emplace_back();
    add_program(entry, row.program.get());
    entry["bytes"] = row.bytes;
    entry["share"] = std::round(row.share * 1e4) / 1e4;
  }
  return json;
}

void add_unread_warning(const Report& report, const ServerSummary& server,
                        std::vector<Diagnostic>& warnings) {
  if (server.encrypted_bytes_in_span == 0) return;
  std::vector<std::string> programs;
  double share = 0;
  for (const UnreadTraffic& row : unread_of(report, server)) {
    share += row.share;
    if (programs.size() < kMaxInWarning)
      programs.push_back(
          fmt::format("{} {}", row.program ? row.program->text() : "others", percent_text(row.share)));
  }
  if (!programs.empty() && share < kMinShareToWarn) return;
  std::string cause = fmt::format("{} carries TLS, which is unreadable: {} were not decoded", server.label,
                                  size_text(static_cast<double>(server.encrypted_bytes_in_span)));
  if (!programs.empty())
    cause += fmt::format(", {} of its TLS bytes ({})", percent_text(share), fmt::join(programs, ", "));
  warnings.push_back(
      {std::move(cause),
       "`run --tls` reads OpenSSL, Node.js and Go, but not Java, Rust's rustls, stripped static "
       "C programs, or processes that end within a moment",
       Diagnostic::Topic::kTls});
}

}  // namespace keyheat
