// Adding rows up, and reading them out.
#include "tables/server.h"

#include "parser/commands.h"

namespace keyheat {

void Server::add(const Batch::ServerRow& row, Slice slice) {
  active_in_ = slice;
  if (row.id.cgroup != 0) id_.cgroup = row.id.cgroup;
  encrypted_bytes_.add(row.encrypted_bytes, slice);
}

void Server::add(const Batch::CommandRow& row, Slice slice, uint32_t weight) {
  unseen_commands_.add(row.counts.calls * (weight - 1), slice);
  CommandTally& tally = commands_[row.command];
  tally.counts.add(row.counts, slice);
  std::ranges::transform(tally.buckets, row.buckets, tally.buckets.begin(), std::plus());
}

void Server::add(const Batch::ErrorRow& row, Slice slice) { errors_[row.error].add(row.count, slice); }

void Server::add(const Batch::ClientRow& row, Slice slice, size_t room) {
  if (clients_.size() >= room && !clients_.contains(row.address_hash)) {
    std::vector<std::pair<uint64_t, uint64_t>> by_commands;
    for (const auto& [hash, tally] : clients_)
      by_commands.emplace_back(tally.counts.sum(slice).commands, hash);
    std::ranges::sort(by_commands);
    by_commands.resize(by_commands.size() - room / 2);
    for (const auto& [commands, hash] : by_commands) clients_.erase(hash);
  }
  ClientTally& tally = clients_[row.address_hash];
  tally.client.address = row.client.address;
  tally.client.info.via_proxy = row.client.info.via_proxy;
  tally.client.vote(row.client, row.events);
  tally.counts.at(slice) += row.counts;
}

void Server::forget_idle(Slice now) {
  patterns_.forget_idle(now);
  absl::erase_if(clients_, [&](const auto& entry) { return entry.second.counts.is_over(now); });
  for (auto& [hash, tally] : clients_) tally.client.votes /= 2;
}

ServerSummary Server::summary(Slice now, size_t top) const {
  ServerSummary summary{.label = label_,
                        .pod = pod_,
                        .unseen_commands_in_span = unseen_commands_.in_span.sum(now),
                        .unseen_commands_in_all = unseen_commands_.in_all,
                        .encrypted_bytes_in_span = encrypted_bytes_.in_span.sum(now),
                        .encrypted_bytes_in_all = encrypted_bytes_.in_all,
                        .patterns = patterns_.leaders(now, top)};
  for (const auto& [id, tally] : commands_) {
    summary.by_command.push_back(
        {all_commands()[id].name, tally.counts.in_span.sum(now), tally.counts.in_all, tally.buckets});
    summary.commands += summary.by_command.back().in_span.calls;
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
    return std::tie(b.first.commands, a.second->address) < std::tie(a.first.commands, b.second->address);
  });
  for (auto client = clients.begin(); client != shown; ++client)
    summary.clients.push_back({*client->second, client->first});
  return summary;
}

}  // namespace keyheat
