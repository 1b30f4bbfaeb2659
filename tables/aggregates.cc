// Merging batches, and the life of servers.
#include "tables/aggregates.h"

#include <fmt/format.h>

namespace keyheat {
namespace {

constexpr TimeBucket kIdleBucketsToForget = 2 * 3600 * kSecond / kBucketLength;

constexpr size_t kGroup = 128;

}  // namespace

const Merged& Aggregates::merge(const Batch& batch) {
  health_ += batch.health;
  merged_.servers.clear();
  for (const Batch::ServerRow& row : batch.servers) {
    Server* server = merged_.servers.emplace_back(find_or_add(row));
    if (server != nullptr) server->add(row, bucket_);
  }
  for (const Batch::CommandRow& row : batch.commands) {
    Server* server = merged_.servers[row.server];
    if (server != nullptr) server->add(row, bucket_, batch.weight);
    if (server == nullptr) health_[Stat::kServerLimit] += row.counts.calls;
  }
  for (const Batch::ErrorRow& row : batch.errors) {
    if (Server* server = merged_.servers[row.server]) server->add(row, bucket_);
  }
  const size_t room = std::min(Server::kMaxClients, kMaxClientsInAll / std::max<size_t>(indexes_.size(), 1));
  for (const Batch::ClientRow& row : batch.clients) {
    if (Server* server = merged_.servers[row.server]) server->add(row, bucket_, room);
  }
  const size_t channel_room =
      std::min(Server::kMaxChannels, kMaxChannelsInAll / std::max<size_t>(indexes_.size(), 1));
  for (const Batch::ChannelRow& row : batch.channels) {
    if (Server* server = merged_.servers[row.server])
      server->add(row, batch.name(row.name), bucket_, channel_room);
  }
  if (!batch.keys.empty()) merge_keys(batch);
  return merged_;
}

// Rows go in groups, sorted into new keys and known ones so that the branches are predicted. While one group
// is merged, the next is sorted and has its entries fetched, and the one after that has its index fetched.
[[gnu::flatten, gnu::noinline]] void Aggregates::merge_keys(const Batch& batch) {
  KeyTable& table = keys_.open();
  const size_t rows = batch.keys.size();
  table.make_room(rows);
  merged_.keys.resize(rows);
  order_.resize(rows);
  const size_t pattern_room = kMaxPatternsInAll / std::max<size_t>(indexes_.size(), 1);
  const auto tick = static_cast<uint32_t>(batch.base / kTick);
  const Batch::KeyRow* const keys = batch.keys.begin();
  uint16_t* const order = order_.data();
  size_t fresh = 0;
  size_t known = 0;
  for (size_t index = 0; index < rows + kGroup; ++index) {
    if (index % kGroup == 0) [[unlikely]] {
      fresh = index;
      known = std::min(index + kGroup, rows) - 1;
    }
    if (index < rows) [[likely]] {
      table.prefetch_group(keys[std::min(index + kGroup / 2, rows - 1)].hash);
      const size_t is_known = table.prefetch_entry(keys[index].hash) ? 1 : 0;
      order[fresh] = order[known] = static_cast<uint16_t>(index);
      fresh += 1 - is_known;
      known -= is_known;
    }
    if (index >= kGroup) [[likely]] {
      merge_key(batch, order[index - kGroup], tick, pattern_room);
    }
  }
}

inline void Aggregates::merge_key(const Batch& batch, size_t index, uint32_t tick, size_t pattern_room) {
  const Batch::KeyRow& row = batch.keys[index];
  Server* server = merged_.servers[row.server];
  if (server == nullptr) [[unlikely]] {
    return;
  }
  KeyTable::Entry& entry = keys_.open().find_or_add(row.hash, server->index(), batch.name(row));
  Patterns& patterns = server->patterns();
  if (!patterns.is_current(entry.pattern))
    entry.pattern = patterns.memo_of(batch.name(row), bucket_, pattern_room);
  const KeyCounts counts = row.counts(batch.weight);
  patterns.add(entry.pattern, counts, bucket_);
  entry.counts += counts;
  entry.databases.add(row.databases);

  // Products stand in for branches that could not be predicted.
  TickLoad in_tick;
  in_tick.add(entry.in_tick, std::exchange(entry.tick, tick) == tick ? 1 : 0);
  in_tick.add(row.load(), batch.weight);
  merged_.keys[index] = {entry.in_tick = in_tick, entry.pattern, entry.replaced_at};
  const Nanos replaced_at = batch.time(row.replaced_at) * (row.replaced_at == Batch::kNever ? 0 : 1);
  entry.replaced_at = std::max(entry.replaced_at, replaced_at);
}

Server* Aggregates::find_or_add(const Batch::ServerRow& row) {
  if (const auto found = indexes_.find(row.hash); found != indexes_.end())
    return servers_[found->second].get();
  if (indexes_.size() == kMaxServers) return nullptr;
  const auto index = static_cast<uint16_t>(
      std::ranges::find(servers_, nullptr, &std::unique_ptr<Server>::get) - servers_.begin());
  if (index == servers_.size()) servers_.emplace_back();
  servers_[index] = std::make_unique<Server>(index, row.id, free_label(row.id.endpoint));
  indexes_[row.hash] = index;
  on_new_server_(*servers_[index]);
  return servers_[index].get();
}

std::string Aggregates::free_label(const Endpoint& endpoint) const {
  absl::flat_hash_set<std::string_view, std::hash<std::string_view>, std::equal_to<>> taken;
  for (const auto& server : servers_) {
    if (server) taken.insert(server->label());
  }
  std::string label = endpoint.text();
  for (int copy = 2; taken.contains(std::string_view(label)); ++copy)
    label = fmt::format("{}#{}", endpoint.text(), copy);
  return label;
}

void Aggregates::close_bucket() {
  keys_.close_bucket();
  ++bucket_;
  if (bucket_ % kClosedBuckets != 0) return;
  absl::erase_if(indexes_, [&](const auto& entry) {
    std::unique_ptr<Server>& server = servers_[entry.second];
    server->forget_idle(bucket_);
    if (bucket_ - server->active_in() <= kIdleBucketsToForget) return false;
    on_idle_server_(*server);
    server.reset();
    return true;
  });
}

std::vector<ServerSummary> Aggregates::summary(size_t top) const {
  std::vector<std::vector<KeySummary>> keys = keys_.leaders(servers_.size(), top);
  std::vector<ServerSummary> summaries;
  for (const auto& server : servers_) {
    if (!server) continue;
    ServerSummary& summary = summaries.emplace_back(server->summary(bucket_, top));
    summary.keys = std::move(keys[server->index()]);
    absl::flat_hash_set<uint64_t, Prehashed> listed;
    for (const KeySummary& key : summary.time.keys.empty() ? std::span<KeySummary>() : summary.keys)
      listed.insert(key.hash);
    for (const TimeSummary::Row& row :
         std::span(summary.time.keys).first(std::min(top, summary.time.keys.size()))) {
      if (!listed.contains(row.id))
        summary.keys.push_back(keys_.find(row.id).value_or(KeySummary{row.name, row.id}));
    }
  }
  std::ranges::sort(summaries, [](const ServerSummary& a, const ServerSummary& b) {
    return std::tie(b.commands, a.label) < std::tie(a.commands, b.label);
  });
  return summaries;
}

}  // namespace keyheat
