// Adds each batch's rows to the subjects that are busy enough to follow.
#include "detect/loads.h"

#include "detect/similar_events.h"

namespace keyheat {
namespace {

constexpr size_t kMaxScriptNames = 4096;
// A channel is followed once one batch has this part of a second at its threshold.
constexpr double kMinChannelPart = 1.0 / 2000;
// A tag is followed once it has this part of a threshold's share in one batch.
constexpr double kMinTagPart = 0.2;

}  // namespace

uint64_t Loads::id_of(const Server& server, Subject subject, Reason reason, uint64_t name) {
  return hash_words(
      server.id().hash() + (static_cast<uint64_t>(subject) << 8) + static_cast<uint64_t>(reason), name);
}

// The last half of the room is for servers that have few subjects.
Loads::Source* Loads::add(uint64_t id, uint16_t server, Subject subject, Reason reason, Nanos now) {
  size_t& of_server = subjects_by_server_[server];
  if (subjects_.size() >= (of_server < kMaxSubjects / 64 ? kMaxSubjects : kMaxSubjects / 2))
    return ++refused_, nullptr;
  ++of_server;
  // What a pattern's misses usually are is learnt from traffic, and an idle server has none.
  const double quiet_seconds = subject == Subject::kPattern ? servers_[server].traffic_seconds
                                                            : to_seconds(now - servers_[server].found_at);
  return &(subjects_[id] = {
               .subject = subject, .reason = reason, .server = server, .usual = Baseline(quiet_seconds)});
}

Loads::Source* Loads::find(const Batch& batch, const Server& server, Subject subject, Reason reason,
                           uint64_t name, bool may_add) {
  const uint64_t id = id_of(server, subject, reason, name);
  const auto known = subjects_.find(id);
  Source* source = known == subjects_.end() ? nullptr : &known->second;
  if (source == nullptr && may_add) source = add(id, server.index(), subject, reason, batch.base);
  if (source == nullptr) return nullptr;
  source->seen_at = batch.base;
  if (batch.weight > 1) source->sampled_at = batch.base;
  return source;
}

void Loads::on_batch(const Batch& batch, const Merged& merged, Health& health) {
  if (script_names_.size() >= kMaxScriptNames) script_names_.clear();
  for (const Batch::Name name : batch.scripts)
    script_names_.try_emplace(script_tag(batch.name(name)), batch.name(name));
  add_storms(batch, merged);
  add_channels(batch, merged);
  if (batch.has(Outcome::kMiss)) add_patterns(batch, merged);
  if (batch.names.all().find('{') != std::string_view::npos) add_tags(batch, merged);
  if (!with_findings_.empty()) add_latency(batch, merged);
  health[Stat::kTrackerLimit] += std::exchange(refused_, 0);
}

void Loads::add_storms(const Batch& batch, const Merged& merged) {
  const auto add_to = [&](Reason reason, uint64_t name, const Batch::ClientRow& row, CommandId command,
                          uint64_t count) {
    const Server* server = merged.servers[row.server];
    Source* source = server == nullptr || row.client.is_scan()
                         ? nullptr
                         : find(batch, *server, Subject::kClient, reason, name);
    if (source == nullptr) return source;
    const double amount = static_cast<double>(count) * batch.weight;
    source->amount.add(step_of(batch.base), amount);
    source->this_second.add(row.client, command, amount, batch.base);
    return source;
  };
  for (const Batch::ErrorRow& row : batch.errors) {
    const Batch::ClientRow& of = batch.clients[row.client];
    if (Source* storm = add_to(Reason::kErrors, of.client.id + row.error, of, row.command, row.count))
      storm->error = row.error;
  }
  // By address alone, since a client may give each connection a name of its own.
  for (const Batch::ClientRow& row : batch.clients) {
    if (row.counts.connections > 0)
      add_to(Reason::kConnections, row.client.address.hash(), row, 0, row.counts.connections);
  }
}

void Loads::add_channels(const Batch& batch, const Merged& merged) {
  for (const Batch::ChannelRow& row : batch.channels) {
    const Server* server = merged.servers[row.server];
    if (server == nullptr) continue;
    const ServerState& state = servers_[server->index()];
    const auto weighted = [&](uint64_t bytes) { return static_cast<double>(bytes) * batch.weight; };
    const bool is_busy =
        weighted(row.counts.bytes()) >= state.thresholds().bytes_per_second * kMinChannelPart;
    Source* channel = find(batch, *server, Subject::kChannel, Reason::kBandwidth, row.hash,
                           is_busy && !state.rules->ignores(batch.name(row.name)));
    if (channel == nullptr) continue;
    channel->name = batch.name(row.name);
    const SlidingSum::Step step = step_of(batch.base);
    channel->seen.add(step, weighted(row.counts.seen_bytes));
    if (row.counts.messages == 0) continue;
    channel->amount.add(step, weighted(row.counts.receivers_bytes));
    channel->total.add(step, weighted(row.counts.bytes_in));
    channel->this_second.add(batch.clients[row.client].client, row.command,
                             Load{{weighted(row.counts.messages), weighted(row.counts.bytes())}}, batch.base);
  }
}

void Loads::add_patterns(const Batch& batch, const Merged& merged) {
  struct Sum {
    uint64_t pattern = UINT64_MAX;  // Its server's row and its memo.
    uint32_t row = 0;               // One of its keys.
    uint32_t reads = 0;
    uint32_t misses = 0;
  };
  const auto pattern_of = [&](size_t row) {
    return uint64_t{batch.keys[row].server} << 32 | merged.keys[row].pattern;
  };
  absl::flat_hash_map<uint64_t, Sum> sums;
  // Few patterns have most of the keys, so each is added up here until another needs its place.
  std::array<Sum, 64> latest;
  const auto put_away = [&](const Sum& sum) {
    if (sum.reads == 0) return;
    Sum& whole = sums[sum.pattern];
    whole = {sum.pattern, sum.row, whole.reads + sum.reads, whole.misses + sum.misses};
  };
  for (uint32_t row = 0; const Batch::KeyRow& key : batch.keys) {
    const uint64_t pattern = pattern_of(row);
    Sum& sum = latest[(pattern + key.server * 7U) % latest.size()];
    if (sum.pattern != pattern) [[unlikely]] {
      put_away(std::exchange(sum, {pattern, row}));
    }
    sum.reads += key.hits + key.misses;
    sum.misses += key.misses;
    ++row;
  }
  std::ranges::for_each(latest, put_away);

  absl::flat_hash_map<uint64_t, Source*> attributed;
  for (const auto& [pattern, sum] : sums) {
    const Batch::KeyRow& key = batch.keys[sum.row];
    const Server* server = merged.servers[key.server];
    if (server == nullptr || servers_[server->index()].rules->ignores(batch.name(key))) continue;
    std::string name = server->patterns().pattern_of(batch.name(key));
    if (name.find('*') == std::string::npos) continue;
    Source* source =
        find(batch, *server, Subject::kPattern, Reason::kMisses, hash_bytes(name), sum.misses > 0);
    if (source == nullptr) continue;
    source->name = std::move(name);
    source->amount.add(step_of(batch.base), sum.misses * batch.weight);
    source->total.add(step_of(batch.base), sum.reads * batch.weight);
    if (source->is_attributed) attributed[pattern] = source;
  }
  if (attributed.empty()) return;
  subject_of_row_.assign(batch.keys.size() + 1, nullptr);
  for (size_t row = 0; row < batch.keys.size(); ++row) {
    if (batch.keys[row].misses == 0) continue;
    if (const auto found = attributed.find(pattern_of(row)); found != attributed.end())
      subject_of_row_[row] = found->second;
  }
  attribute(batch, true);
}

// Most tags are one user's or one order's. A first pass, over slots that tags share, rules those out.
void Loads::add_tags(const Batch& batch, const Merged& merged) {
  std::array<uint32_t, 256> by_slot{};
  std::vector<double> floors(batch.servers.size());
  tag_of_row_.assign(batch.keys.size(), 0);
  for (size_t row = 0; row < batch.keys.size(); ++row) {
    const Batch::KeyRow& key = batch.keys[row];
    floors[key.server] += key.accesses;
    const std::string_view tag = hash_tag(batch.name(key));
    if (tag.empty() || merged.servers[key.server] == nullptr) continue;
    tag_of_row_[row] = hash_bytes(tag);
    by_slot[(tag_of_row_[row] + key.server) % by_slot.size()] += key.accesses;
  }
  for (size_t server = 0; server < floors.size(); ++server) {
    if (merged.servers[server] == nullptr) continue;
    ServerState& state = servers_[merged.servers[server]->index()];
    state.accesses.add(step_of(batch.base), floors[server] * batch.weight);
    floors[server] = std::max(floors[server] * state.thresholds().share * kMinTagPart, 2.0);
  }

  subject_of_row_.assign(batch.keys.size() + 1, nullptr);
  absl::flat_hash_map<uint64_t, std::pair<Source*, double>, Prehashed> sums;
  bool needs_attribution = false;
  for (size_t row = 0; row < batch.keys.size(); ++row) {
    const Batch::KeyRow& key = batch.keys[row];
    const uint64_t tag = tag_of_row_[row];
    if (tag == 0 || by_slot[(tag + key.server) % by_slot.size()] < floors[key.server]) continue;
    const Server& server = *merged.servers[key.server];
    if (servers_[server.index()].rules->ignore_matcher.find(batch.name(key))) continue;
    const auto [sum, is_new] = sums.try_emplace(tag + key.server);
    auto& [source, accesses] = sum->second;
    accesses += key.accesses;
    if (is_new || (source == nullptr && accesses >= floors[key.server]))
      source = find(batch, server, Subject::kSlot, Reason::kShare, tag, accesses >= floors[key.server]);
    if (source == nullptr) continue;
    if (source->name.empty()) source->name = batch.name(key);
    source->spread |= uint64_t{1} << (key.hash >> 58);
    if (source->is_attributed) subject_of_row_[row] = source;
    needs_attribution = needs_attribution || source->is_attributed;
  }
  // A refused command, such as one that is redirected, puts no load on a slot, and a scan's is not to blame.
  if (batch.has(Outcome::kRefused) || batch.has_scan()) {
    for (const Batch::KeyEvent& event : batch.events) {
      const bool is_scan = event.op != Op::kNone && batch.clients[event.client].client.is_scan();
      if (event.outcome != Outcome::kRefused && !is_scan) continue;
      const auto sum = sums.find(tag_of_row_[event.key] + batch.keys[event.key].server);
      if (sum != sums.end()) --sum->second.second;
    }
  }
  for (const auto& [tag, sum] : sums) {
    if (sum.first != nullptr) sum.first->amount.add(step_of(batch.base), sum.second * batch.weight);
  }
  if (needs_attribution) attribute(batch, false);
}

// Gives each event to the subject of its key's row.
void Loads::attribute(const Batch& batch, bool only_misses) {
  const auto subject_of = [&, no_key = batch.keys.size()](const Batch::KeyEvent& event) {
    return subject_of_row_[std::min<size_t>(event.key, no_key)];
  };
  const auto counts = [&](size_t index) {
    const Batch::KeyEvent& event = batch.events[index];
    return subject_of(event) != nullptr &&
           (only_misses ? event.is_miss() : event.op != Op::kNone && event.outcome != Outcome::kRefused);
  };
  visit_similar_events(
      batch, events_.of(batch.events.size(), counts),
      [&](const Batch::KeyEvent& event) {
        const auto subject = reinterpret_cast<uintptr_t>(subject_of(event));
        return EventIdentity{subject + (uint64_t{event.client} << 16 | event.command), subject};
      },
      [&](const Batch::KeyEvent& event, uint32_t count) {
        const double amount = count * batch.weight;
        subject_of(event)->this_second.add(batch.clients[event.client].client, event.command,
                                           Load{{amount, 0, amount}}, batch.base);
      });
}

// For each finding, the latency of its server's other clients.
void Loads::add_latency(const Batch& batch, const Merged& merged) {
  absl::flat_hash_map<std::pair<uint16_t, uint64_t>, Latency> by_client;  // Client 0 is all of a server's.
  for (const Batch::ClientRow& row : batch.clients) {
    if (merged.servers[row.server] == nullptr) continue;
    for (const uint64_t client : {uint64_t{0}, row.client.id})
      by_client[{merged.servers[row.server]->index(), client}] += row.latency;
  }
  for (Source* source : with_findings_) {
    if (!source->open) continue;
    OpenFinding& open = *source->open;
    Latency others = by_client[{source->server, 0}];
    for (const uint64_t culprit : open.culprits) {
      const Latency& own = by_client[{source->server, culprit}];
      others = {others.sum - own.sum, others.count - own.count};
    }
    open.others_this_second += others;
  }
}

}  // namespace keyheat
