// Adding rows up, and reading them out.
#include "tables/server.h"

#include "parser/commands.h"

namespace keyheat {

void Server::add(const Batch::ServerRow& row, TimeBucket bucket) {
  active_in_ = bucket;
  if (row.id.cgroup != 0) id_.cgroup = row.id.cgroup;
  encrypted_bytes_.add(row.encrypted_bytes, bucket);
  missing_replies_.at(bucket) += row.missing_replies;
}

void Server::add(const Batch::CommandRow& row, TimeBucket bucket, double weight) {
  unseen_commands_.add(static_cast<double>(row.counts.calls) * (weight - 1), bucket);
  calls_ += row.counts.calls;
  CommandTally& tally = commands_[row.command];
  tally.counts.add(row.counts, bucket);
  std::ranges::transform(tally.buckets, row.buckets, tally.buckets.begin(), std::plus());
}

void Server::add(const Batch::ErrorRow& row, TimeBucket bucket) { errors_[row.error].add(row.count, bucket); }

void Server::add(const Batch::ClientRow& row, TimeBucket bucket, size_t room) {
  if (clients_.size() >= room && !clients_.contains(row.client.id)) {
    std::vector<std::pair<uint64_t, uint64_t>> by_commands;
    for (const auto& [hash, tally] : clients_)
      by_commands.emplace_back(tally.counts.sum(bucket).commands, hash);
    std::ranges::sort(by_commands);
    by_commands.resize(by_commands.size() - room / 2);
    for (const auto& [commands, hash] : by_commands) clients_.erase(hash);
  }
  ClientTally& tally = clients_[row.client.id];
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
  for (auto& [hash, tally] : clients_) tally.client.library_votes /= 2;
}

ServerSummary Server::summary(TimeBucket now, size_t top) const {
  ServerSummary summary{.index = index_,
                        .label = label_,
                        .pod = pod_,
                        .id_hash = id_.hash(),
                        .unseen_commands_in_span = unseen_commands_.in_span.sum(now),
                        .unseen_commands_in_all = unseen_commands_.in_all,
                        .encrypted_bytes_in_span = encrypted_bytes_.in_span.sum(now),
                        .encrypted_bytes_in_all = encrypted_bytes_.in_all,
                        .has_no_replies = missing_replies_.sum(now) > 0,
                        .patterns = patterns_.leaders(now, top),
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
    if (const ClientCounts counts = tally.counts.sum(now); counts.commands > 0)
      clients.emplace_back(counts, &tally.client);
  }
  const auto shown = clients.begin() + static_cast<ptrdiff_t>(std::min(top, clients.size()));
  std::partial_sort(clients.begin(), shown, clients.end(), [](const auto& a, const auto& b) {
    return std::tie(b.first.commands, a.second->address, a.second->info.name) <
           std::tie(a.first.commands, b.second->address, b.second->info.name);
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
