// The steps from a report's JSON to a board. Going by the JSON keeps every name under the view's policy.
#pragma once

#include "detect/timeline.h"
#include "exporter/json.h"

namespace keyheat::ui {

// Takes the report's JSON, with each finding's evidence in words, beside the timeline's.
Json board_of(const Json& annotated, bool is_live);

// One card for each key among the findings, in their order.
Json cards_of(const Json& findings, double now, bool is_live);

// The pod or workload of a server, or of a finding's server; empty if it is not known.
std::string place_of(const Json& entry);

struct ClientLabel {
  std::string name;   // The most telling one that it has.
  std::string about;  // All else that is known.
};
ClientLabel label_of(const Json& client);

struct Field {
  const char* name;
  mutable Json value;
};

// An object that takes the values over, where Json's own constructors would copy them.
inline Json record(std::initializer_list<Field> fields) {
  Json json = Json::object();
  auto& members = json.get_ref<Json::object_t&>();
  members.reserve(fields.size());
  for (const Field& field : fields) members.emplace_back(field.name, std::move(field.value));
  return json;
}

}  // namespace keyheat::ui
