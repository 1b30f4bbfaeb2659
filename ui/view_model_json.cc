// The view model on its way to the page or to a remote `top`.
#include <nlohmann/json.hpp>

#include "core/failure.h"
#include "core/key_name.h"
#include "ui/view_model.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& to, const std::optional<T>& from) { to = from ? json(*from) : json(); }
  static void from_json(const json& from, std::optional<T>& to) {
    to = from.is_null() ? std::nullopt : std::optional(from.get<T>());
  }
};

namespace keyheat::ui {

// NOLINTBEGIN(misc-use-internal-linkage): the library finds these by argument-dependent lookup
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Client, name, about, share, server, mark, rate,
                                                bytes, filter)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Why, peak, rest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Advice, lead, remedy, rest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Chart, measure, threshold, points, peak)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Incident, server, place, key, pattern, slot,
                                                severity, kinds, why, when, first_seen, last_seen, ended_by,
                                                masked, clients, episode_clients, commands, waiting, advice,
                                                charts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Key, server, key, mark, now, rate, writes, bytes,
                                                misses, size, elements, history, masked)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Server, server, place, mark, now, rate, errors,
                                                latency, history)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Pattern, server, pattern, mark, rate, bytes,
                                                misses, hit_ratio)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Time, server, kind, name, seconds, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Timeline, from, step, dropped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel::Empty, findings, keys, traffic, ended, time)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewModel, live, is_history, started, from, to, source,
                                                key_names, caveats, warnings, empty, health, timeline,
                                                findings, findings_omitted, ended, servers, keys, patterns,
                                                clients, time, time_notes)
// NOLINTEND(misc-use-internal-linkage)

namespace {

std::string text_of(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <typename Part>
Part parse(const std::string& text, const char* needed_field) {
  try {
    nlohmann::json json = nlohmann::json::parse(text);
    // A stack of its own, since the nesting is not to be trusted either.
    for (std::vector<nlohmann::json*> stack{&json}; !stack.empty();) {
      nlohmann::json& value = *stack.back();
      stack.pop_back();
      if (value.is_string()) value = escape(unescape(value.get_ref<const std::string&>()));
      if (!value.is_structured()) continue;
      for (nlohmann::json& inner : value) stack.push_back(&inner);
    }
    (void)json.at(needed_field);
    return json.get<Part>();
  } catch (const nlohmann::json::exception&) {
    throw Failure("its answer is not that of a keyheat agent of this version; check --agent");
  }
}

}  // namespace

std::string to_json_text(const ViewModel& model) { return text_of(model); }
std::string to_json_text(const ViewModel::Incident& incident) { return text_of(incident); }
ViewModel parse_view_model(const std::string& text) { return parse<ViewModel>(text, "timeline"); }
ViewModel::Incident parse_incident(const std::string& text) {
  return parse<ViewModel::Incident>(text, "why");
}

}  // namespace keyheat::ui
