// Counting and ranking a key's clients and commands.
#include "detect/evidence.h"

#include "parser/commands.h"

namespace keyheat {
namespace {

constexpr size_t kShownClients = 5;

// One scale for the three measures, from the ratio of their default thresholds.
constexpr double kBytesPerRank = 3500;
constexpr double kRanksPerMiss = 6;

}  // namespace

double Evidence::Load::of(Reason reason) const {
  if (reason == Reason::kMisses) return misses;
  return reason == Reason::kBandwidth || reason > Reason::kRule ? bytes : accesses;
}

void Evidence::Load::add(const Load& other) {
  accesses += other.accesses;
  bytes += other.bytes;
  misses += other.misses;
}

void Evidence::Load::fade(double factor) { *this = {accesses * factor, bytes * factor, misses * factor}; }

Evidence::ClientLoad& Evidence::client_load(const Batch::ClientRow& row) {
  const auto known = std::ranges::find(clients_, row.address_hash, &ClientLoad::address_hash);
  if (known != clients_.end()) return *known;
  ClientLoad& place = clients_.size() < most_clients_
                          ? clients_.emplace_back()
                          : *std::ranges::min_element(clients_, {}, &ClientLoad::rank);
  place.address_hash = row.address_hash;
  place.load = {};
  place.seen_at = 0;
  place.client = row.client;
  return place;
}

void Evidence::add(const Batch& batch, const Batch::KeyEvent& event, double weight) {
  const Batch::ClientRow& client = batch.clients[event.client];
  const Load load{event.op != Op::kNone ? weight : 0, event.bytes * weight, event.miss ? weight : 0};
  all_.add(load);
  writes_ += event.op == Op::kWrite ? weight : 0;

  ClientLoad& sender = client_load(client);
  const double rank = load.accesses + load.bytes / kBytesPerRank + load.misses * kRanksPerMiss;
  sender.load.add(load);
  sender.rank += rank;
  sender.seen_at = std::max(sender.seen_at, batch.time(event.time));
  sender.client.vote(client.client, static_cast<int64_t>(rank));

  auto command = std::ranges::find(commands_, event.command, &CommandLoad::command);
  if (command == commands_.end()) {
    command = commands_.size() < kMaxCommands
                  ? commands_.emplace(command)
                  : std::ranges::min_element(
                        commands_, {}, [](const CommandLoad& known) { return known.load.accesses; });
    *command = {event.command, {}};
  }
  command->load.add(load);
}

void Evidence::fade(double factor) {
  all_.fade(factor);
  writes_ *= factor;
  for (ClientLoad& client : clients_) {
    client.load.fade(factor);
    client.rank *= factor;
    client.client.votes = static_cast<int64_t>(static_cast<double>(client.client.votes) * factor);
  }
  for (CommandLoad& command : commands_) command.load.fade(factor);
}

void Evidence::describe(Finding& finding) const {
  constexpr double kMinShare = 0.0005;
  const double all = all_.of(finding.reason);
  if (all <= 0) return;
  finding.clients.clear();
  for (const ClientLoad& known : clients_) {
    const double share = known.load.of(finding.reason) / all;
    if (share >= kMinShare)
      finding.clients.push_back({known.client.address, known.client.info, share, known.seen_at});
  }
  std::ranges::stable_sort(finding.clients, std::greater(), &Finding::ClientShare::share);
  finding.clients.resize(std::min(finding.clients.size(), kShownClients));

  finding.commands.clear();
  for (const CommandLoad& known : commands_) {
    const double share = known.load.of(finding.reason) / all;
    if (share >= kMinShare) finding.commands.push_back({all_commands()[known.command].name, share});
  }
  std::ranges::stable_sort(finding.commands, std::greater(), &Finding::CommandShare::share);
  if (all_.accesses <= 0) return;
  finding.write_share = writes_ / all_.accesses;
  finding.bytes_per_access = all_.bytes / all_.accesses;
}

}  // namespace keyheat
