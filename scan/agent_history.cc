// A field that is missing or of another type is an error, since a zero in its place would read as evidence.
#include "scan/agent_history.h"

#include <nlohmann/json.hpp>

#include "core/failure.h"

namespace keyheat {

AgentHistory parse_agent_history(const std::string& json) {
  try {
    const nlohmann::json answer = nlohmann::json::parse(json);
    AgentHistory history{.seconds = answer.at("seconds"), .is_complete = answer.at("complete")};
    for (const nlohmann::json& row : answer.at("patterns").get_ref<const nlohmann::json::array_t&>()) {
      const auto count = [&](const char* name) { return row.at(name).get<uint64_t>(); };
      history.rows.push_back({row.at("server").get<std::string>(),
                              row.at("pattern").get<std::string>(),
                              {.accesses = count("reads") + count("writes"),
                               .writes = count("writes"),
                               .hits = count("hits"),
                               .misses = count("misses")}});
    }
    return history;
  } catch (const nlohmann::json::exception&) {
    throw Failure("its answer is not an agent's list of patterns; check --agent");
  }
}

}  // namespace keyheat
