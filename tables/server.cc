// Adding rows up, and reading them out.
#include "tables/server.h"

#include "parser/commands.h"
#include "tables/lighter_half.h"

namespace keyheat {
namespace {

// A subscriber sends no commands, so what it receives counts for some.
uint64_t weight_of(const ClientCounts& counts) {
  constexpr uint64_t kBytesPerCommand = 4096;
  return std::max(counts.commands, counts.bytes_out / kBytesPerCommand);
}

bool is_cluster_command(CommandId command) {
  const std::string_view name = all_commands()[command].name;
  return name == "cluster" || name == "asking" || name == "readonly";
}

}  // namespace

void Server::add(const Batch::ServerRow& row, TimeBucket bucket) {
  active_in_ = bucket;
  if (row.id.cgroup != 0) id_.cgroup = row.id.cgroup;
  encrypted_bytes_.add(row.encrypted_bytes, bucket);
  missing_replies_.at(bucket) += row.missing_replies;
}

void Server::add(const Batch::CommandRow& row, TimeBucket bucket, double weight) {
  unseen_commands_.add(static_cast<double>(row.counts.calls) * (weight - 1), bucket);
  calls_ += row.counts.calls;
  if (is_cluster_command(row.command)) cluster_signs_ += static_cast<int64_t>(row.counts.latency.count);
  CommandTally& tally = commands_[row.command];
  tally.counts.add(row.counts, bucket);
  std::ranges::transform(tally.buckets, row.buckets, tally.buckets.begin(), std::plus());
}

void Server::add(const Batch::ErrorRow& row, TimeBucket bucket) {
  errors_[row.error].add(row.count, bucket);
  // A server that is no cluster refuses the commands of one.
  if (is_cluster_command(row.command)) cluster_signs_ -= static_cast<int64_t>(row.count);
  if (row.error == error_class_of("MOVED") || row.error == error_class_of("ASK")) has_redirected_ = true;
}

void Server::add(const Batch::ChannelRow& row, std::string_view name, TimeBucket bucket, size_t room) {
  ChannelTally& tally = bounded_entry(
      channels_, row.hash, room, [&](const ChannelTally& each) { return each.counts.sum(bucket).bytes(); });
  if (tally.name.empty()) tally.name = name;
  tally.counts.at(bucket) += row.counts;
}

void Server::add(const Batch::ClientRow& row, TimeBucket bucket, size_t room) {
  connections_ += row.counts.connections;
  ClientTally& tally = bounded_entry(clients_, row.client.id, room, [&](const ClientTally& each) {
    return weight_of(each.counts.sum(bucket));
  });
  if (tally.client.id == 0) tally.client = row.client;
  tally.client.vote_for_library(row.client, static_cast<double>(row.counts.commands));
  tally.counts.at(bucket) += row.counts;
}

double Server::share_of(CommandId command) const {
  const auto found = commands_.find(command);
  return found == commands_.end()
             ? 0
             : static_cast<double>(found->second.counts.in_all.calls) / static_cast<double>(calls_ + 1);
}

void Server::forget_idle(TimeBucket now) {
  time_.forget_idle(now);
  patterns_.forget_idle(now);
  absl::erase_if(clients_, [&](const auto& entry) { return entry.second.counts.is_over(now); });
  absl::erase_if(channels_, [&](const auto& entry) { return entry.second.counts.is_over(now); });
  for (auto& [hash, tally] : clients_) tally.client.library_votes /= 2;
}

std::vector<ServerSummary::Channel> Server::leading_channels(TimeBucket now, size_t top) const {
  std::vector<ServerSummary::Channel> channels;
  for (const auto& [hash, tally] : channels_) {
    if (const ChannelCounts counts = tally.counts.sum(now); counts.bytes() > 0)
      channels.push_back({tally.name, counts});
  }
  std::ranges::sort(channels, [](const auto& a, const auto& b) {
    return a.counts.bytes() != b.counts.bytes() ? a.counts.bytes() > b.counts.bytes() : a.name < b.name;
  });
  channels.resize(std::min(top, channels.size()));
  return channels;
}

ServerSummary Server::summary(TimeBucket now, size_t top) const {
  ServerSummary summary{.index = index_,
                        .label = label_,
                        .pod = pod_,
                        .id_hash = id_.hash(),
                        .unseen_commands_in_span = unseen_commands_.in_span.sum(now),
                        .unseen_commands_in_all = unseen_commands_.in_all,
                        .connections_in_all = connections_,
                        .encrypted_bytes_in_span = encrypted_bytes_.in_span.sum(now),
                        .encrypted_bytes_in_all = encrypted_bytes_.in_all,
                        .has_no_replies = missing_replies_.sum(now) > 0,
                        .patterns = patterns_.leaders(now, top),
                        .channels = leading_channels(now, top),
                        .time = time_.summary(patterns_, now)};
  for (const auto& [id, tally] : commands_) {
    summary.by_command.push_back(
        {all_commands()[id].name, tally.counts.in_span.sum(now), tally.counts.in_all, tally.buckets});
    summary.commands += summary.by_command.back().in_span.calls;
    if (summary.by_command.back().in_span.latency.count > 0) summary.has_no_replies = false;
  }
  std::ranges::stable_sort(summary.by_command, std::greater(),
                           [](const auto& command) { return command.in_span.calls; });
  for (const auto& [error, tally] : errors_)
    summary.errors.push_back({kErrorClasses[error], tally.in_span.sum(now), tally.in_all});

  std::vector<std::pair<ClientCounts, const Client*>> clients;
  for (const auto& [hash, tally] : clients_) {
    if (const ClientCounts counts = tally.counts.sum(now); counts.commands + counts.bytes_out > 0)
      clients.emplace_back(counts, &tally.client);
  }
  const auto shown = clients.begin() + static_cast<ptrdiff_t>(std::min(top, clients.size()));
  std::partial_sort(clients.begin(), shown, clients.end(), [](const auto& a, const auto& b) {
    const uint64_t of_a = weight_of(a.first);
    const uint64_t of_b = weight_of(b.first);
    return std::tie(of_b, a.second->address, a.second->info.name) <
           std::tie(of_a, b.second->address, b.second->info.name);
  });
  for (auto client = clients.begin(); client != shown; ++client)
    summary.clients.push_back({*client->second, client->first});
  // A client or a pattern that takes the server's time is listed however few its commands.
  for (const TimeSummary::Row& row :
       std::span(summary.time.clients).first(std::min(top, summary.time.clients.size()))) {
    const auto found =
        std::ranges::find(shown, clients.end(), row.id, [](const auto& client) { return client.second->id; });
    if (found != clients.end()) summary.clients.push_back({*found->second, found->first});
  }
  for (const TimeSummary::Row& row :
       std::span(summary.time.patterns).first(std::min(top, summary.time.patterns.size()))) {
    if (std::ranges::count(summary.patterns, row.name, &Patterns::Summary::pattern) == 0)
      summary.patterns.push_back({row.name, patterns_.counts_of(row.name, now)});
  }
  return summary;
}

}  // namespace keyheat
