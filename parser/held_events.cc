// Holding and replaying events.
#include "parser/held_events.h"

namespace keyheat {

void HeldEvents::on_commands(Peer& /*peer*/, std::span<const SentCommand> commands) {
  for (const SentCommand& sent : commands) {
    events_.emplace_back(sent);
    command_bytes_ += sent.bytes;
  }
}

void HeldEvents::on_activity(Peer& /*peer*/, const Activity& activity) {
  events_.emplace_back(activity);
  names_.append(activity.channel);
}

void HeldEvents::on_answer(Peer& /*peer*/, const Answer& answer) { events_.emplace_back(answer); }

void HeldEvents::on_access(Peer& /*peer*/, const Access& access) {
  events_.emplace_back(HeldAccess{access, {}});
  names_.append(access.key);
}

void HeldEvents::on_call(Peer& /*peer*/, const Call& call) {
  std::vector<std::string> names{std::string(call.script)};
  names.insert(names.end(), call.keys.begin(), call.keys.end());
  for (const std::string& name : names) call_bytes_ += sizeof(std::string) + name.size();
  events_.emplace_back(HeldCall{call, std::move(names)});
}

void HeldEvents::set_fallback(const SizeObservation& observation) {
  std::get<HeldAccess>(events_.back()).fallback = observation;
}

template <typename Visit>
void HeldEvents::drain(Visit visit) {
  size_t name_at = 0;
  const auto restore = [&](std::string_view& name) {
    name = std::string_view(names_).substr(name_at, name.size());
    name_at += name.size();
  };
  for (Event& event : events_) {
    if (auto* held = std::get_if<HeldAccess>(&event)) restore(held->access.key);
    if (auto* activity = std::get_if<Activity>(&event)) restore(activity->channel);
    visit(event);
  }
  events_ = std::vector<Event>();
  std::string().swap(names_);
  command_bytes_ = call_bytes_ = 0;
}

void HeldEvents::emit(Peer& peer, EventSink& sink) {
  drain([&](const Event& event) {
    if (const auto* sent = std::get_if<SentCommand>(&event)) sink.on_commands(peer, {sent, 1});
    if (const auto* activity = std::get_if<Activity>(&event)) sink.on_activity(peer, *activity);
    if (const auto* answer = std::get_if<Answer>(&event)) sink.on_answer(peer, *answer);
    if (const auto* held = std::get_if<HeldAccess>(&event)) sink.on_access(peer, held->access);
    if (const auto* held = std::get_if<HeldCall>(&event)) {
      const std::vector<std::string_view> keys(held->names.begin() + 1, held->names.end());
      Call call = held->call;
      call.keys = keys;
      call.script = held->names.front();
      sink.on_call(peer, call);
    }
  });
}

size_t HeldEvents::discard(Peer& peer, EventSink* sink) {
  size_t answers = 0;
  drain([&](const Event& event) {
    answers += std::holds_alternative<Answer>(event) ? 1 : 0;
    const auto* held = std::get_if<HeldAccess>(&event);
    if (held == nullptr || sink == nullptr || !held->fallback.is_informative()) return;
    const Access& access = held->access;
    sink->on_access(
        peer,
        {.key = access.key, .time = access.time, .observation = held->fallback, .command = access.command});
  });
  return answers;
}

}  // namespace keyheat
