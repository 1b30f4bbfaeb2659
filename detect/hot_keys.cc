// A key that passes the gate in no tick stays far below each threshold, so it needs no tracker.
#include "detect/hot_keys.h"

#include "detect/similar_events.h"
#include "detect/worst.h"

namespace keyheat {
namespace {

constexpr Nanos kKeptAfterGate = 2 * kSecond;
// The events of a batch that spans no more than this may be added as one, if all of them count alike.
constexpr Nanos kBriefBatch = 50 * kMillisecond;

}  // namespace

// A key passes at a twentieth of a threshold in events, or a fifth of one in bytes.
Gate HotKeys::gate_of(const ServerState& server, double weight) const {
  Load rates = hot_rates(server.thresholds());
  // This puts the floor at a fifth of the rate that is hot by share.
  rates[Measure::kAccesses] = std::min(rates[Measure::kAccesses], 4 * server.share_rate());
  // A server that has many trackers must show more for each new one.
  const double strictness = trackers_by_server_[server.server->index()] < kMaxTrackers / 4 ? 1 : 5;
  return Gate::below(rates, strictness / 20, strictness / 5, weight);
}

// Counts every key that is under one of the user's rules, and marks those that reach half of its count.
void HotKeys::count_under_rules(const Batch& batch, const Merged& merged, Health& health) {
  is_near_rule_.assign(batch.keys.size(), 0);
  const auto has_rules = [&](const Server* server) {
    return server != nullptr && !servers_[server->index()].rules->rules.empty();
  };
  if (std::ranges::none_of(merged.servers, has_rules)) return;
  rules_.clear();
  for (const Batch::KeyRow& row : batch.keys) {
    const Server* server = merged.servers[row.server];
    rules_.push_back(server == nullptr ? nullptr
                                       : servers_[server->index()].rules->rule_for(batch.name(row)));
  }
  counters_.make_room(batch.keys.size(), batch.base, health);
  for (const Batch::KeyEvent& event : batch.events) {
    // A refusal that comes after its access was counted takes that back.
    const int accesses = (event.op != Op::kNone ? 1 : 0) - (event.outcome == Outcome::kRefused ? 1 : 0);
    const Rule* rule = accesses == 0 ? nullptr : rules_[event.key];
    if (rule == nullptr || batch.clients[event.client].client.is_scan()) continue;
    RuleCounters::Counter& counter = counters_.counter(batch.keys[event.key].hash, *rule);
    const SlidingSum::Step step = step_of(batch.time(event.time), counter.step_length);
    counter.sum.add(step, accesses * batch.weight);
    // The total is an upper bound of every window, and costs nothing.
    if (is_near_rule_[event.key] != 0 || counter.sum.total() < rule->count / 2) continue;
    if (counter.sum.total() >= rule->count || counter.sum.sum(step) >= rule->count / 2)
      is_near_rule_[event.key] = 1;
  }
}

void HotKeys::on_batch(const Batch& batch, const Merged& merged, Health& health) {
  count_under_rules(batch, merged, health);
  gates_.clear();
  for (const Server* server : merged.servers)
    gates_.push_back(server == nullptr ? Gate{} : gate_of(servers_[server->index()], batch.weight));
  const auto passes = [&](size_t row) {
    return gates_[batch.keys[row].server].admits(merged.keys[row].in_tick) || is_near_rule_[row] != 0;
  };
  const std::span<const uint16_t> rows = trackers_.candidates(batch, passes);
  // One more, which stays null, stands for the events that have no key.
  replayed_to_.assign(batch.keys.size() + 1, nullptr);
  for (const size_t row : rows) {
    replayed_to_[row] = trackers_.find(batch.keys[row].hash);
    if (replayed_to_[row] != nullptr) replayed_to_[row]->prefetch_counts();
  }

  const bool counts_as_one = batch.time(batch.latest) - batch.time(batch.earliest) <= kBriefBatch &&
                             !batch.has(Outcome::kRefused) && !batch.has_script_keys && !batch.has_scan();
  bool needs_replay = false;
  for (const size_t row : rows) {
    Tracker* tracker = std::exchange(replayed_to_[row], nullptr);
    if (tracker == nullptr && passes(row)) tracker = admit(batch, row, merged, health);
    if (tracker == nullptr) continue;
    if (passes(row)) tracker->keep_until(batch.base + kKeptAfterGate);
    const Load load = batch.load(row);
    if (tracker->begin_batch(batch, load, servers_[tracker->server()], is_near_rule_[row] != 0) ||
        !counts_as_one) {
      replayed_to_[row] = tracker;
      needs_replay = true;
    } else {
      tracker->add_load(batch.time(batch.earliest), load);
    }
  }
  if (!needs_replay) return;
  const auto is_replayed = [&, no_key = batch.keys.size()](size_t index) {
    return replayed_to_[std::min<size_t>(batch.events[index].key, no_key)] != nullptr;
  };
  visit_similar_events(
      batch, events_.of(batch.events.size(), is_replayed),
      [&](const Batch::KeyEvent& event) { return identity_for_key(batch, event); },
      [&](const Batch::KeyEvent& event, uint32_t count) {
        replayed_to_[event.key]->add_event(batch, event, count * batch.weight);
      });
}

Tracker* HotKeys::admit(const Batch& batch, size_t row, const Merged& merged, Health& health) {
  const Batch::KeyRow& key = batch.keys[row];
  if (merged.servers[key.server] == nullptr) return nullptr;
  const ServerState& server = servers_[merged.servers[key.server]->index()];
  if (server.rules->ignores(batch.name(key))) return nullptr;
  // The last quarter is for servers that have few, and for keys that already run at a threshold's rate.
  size_t& of_server = trackers_by_server_[server.server->index()];
  const bool has_priority =
      of_server < kMaxTrackers / 64 ||
      Gate::below(hot_rates(server.thresholds()), 1, 1, 1).admits(merged.keys[row].in_tick);
  if (trackers_.all().size() >= (has_priority ? kMaxTrackers : kMaxTrackers * 3 / 4)) {
    ++health[Stat::kTrackerLimit];
    return nullptr;
  }
  ++of_server;
  Tracker& tracker = trackers_.add(key.hash, batch.name(key), key.hash, server, hints_, batch.base);
  tracker.add_load(batch.base, merged.load_before(batch, row));
  return &tracker;
}

template <typename Test>
void HotKeys::keep_if(Test test) {
  trackers_.erase_if([&](uint64_t /*hash*/, Tracker& tracker) {
    if (test(tracker, servers_[tracker.server()])) return false;
    --trackers_by_server_[tracker.server()];
    return true;
  });
}

std::vector<ScriptKeys> HotKeys::evaluate(const TickContext& context) {
  std::vector<Tracker*> scripted;
  for (auto& [hash, tracker] : trackers_.all()) {
    if (!tracker.scripts().empty()) scripted.push_back(&tracker);
  }
  std::vector<ScriptKeys> scripts = absorb_script_keys(scripted, servers_, context.tick.now);
  keep_if([&](Tracker& tracker, const ServerState& server) {
    return tracker.evaluate(context, server, counters_);
  });
  if (context.tick.crosses(kSecond)) counters_.forget_old(context.tick.now);
  return scripts;
}

void HotKeys::apply_rules() {
  keep_if([&](Tracker& tracker, const ServerState& server) { return tracker.apply_rules(log_, server); });
}

void HotKeys::forget_server(uint16_t server) {
  keep_if([&](Tracker& tracker, const ServerState& state) {
    if (tracker.server() == server) tracker.end_all("cooled", log_, state);
    return tracker.server() != server;
  });
}

size_t HotKeys::list(std::vector<Finding>& findings) const {
  using Item = std::pair<const Episode*, const Tracker*>;
  std::vector<Ranked<Item>> all;
  for (const auto& entry : trackers_.all()) {
    const Tracker& tracker = entry.second;
    tracker.visit_episodes(
        [&](const Episode& episode) { all.push_back({{&episode, &tracker}, tracker.server()}); });
  }
  const size_t cut = keep_worst(all, [](const Item& a, const Item& b) {
    return rank_of(*a.first) != rank_of(*b.first) ? rank_of(*a.first) > rank_of(*b.first)
                                                  : a.second->name() < b.second->name();
  });
  for (const auto& [item, server, place] : all)
    findings.push_back(item.second->finding(item.first->reason, servers_[server], log_.is_live()));
  return cut;
}

}  // namespace keyheat
