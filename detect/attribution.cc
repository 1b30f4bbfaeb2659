// Counting and ranking clients and commands.
#include "detect/attribution.h"

#include "parser/commands.h"

namespace keyheat {
namespace {

constexpr size_t kMaxListedClients = 5;
constexpr double kMinListedShare = 0.0005;

// The load as one number, in accesses.
double rank_of(const Load& load) {
  double rank = 0;
  for (const MeasureInfo& measure : kMeasures)
    rank += load[measure] * (info_of(Measure::kAccesses).typical_limit / measure.typical_limit);
  return rank;
}

}  // namespace

void Attribution::add(const Batch& batch, const Batch::KeyEvent& event, double weight) {
  Load load;
  load.add(event.load(), weight);
  add(batch.clients[event.client].client, event.command, load, batch.time(event.time));
}

void Attribution::add(const Client& client, CommandId command, const Load& load, Nanos time) {
  if (client.is_scan()) return;
  total_.add(load, 1);
  add_client(client, load, time);
  add_command(command, load);
}

void Attribution::add(const Attribution& other) {
  total_.add(other.total_, 1);
  for (const ClientLoad& known : other.clients_) add_client(known.client, known.load, known.seen_at);
  for (const CommandLoad& known : other.commands_) add_command(known.command, known.load);
}

void Attribution::add_client(const Client& client, const Load& load, Nanos time) {
  auto known = std::ranges::find(clients_, client.id, [](const ClientLoad& each) { return each.client.id; });
  if (known == clients_.end()) {
    known = clients_.size() < max_clients_ ? clients_.emplace(known)
                                           : std::ranges::min_element(clients_, {}, &ClientLoad::rank);
    *known = {.rank = known->rank, .client = client};
  }
  const double rank = rank_of(load);
  known->load.add(load, 1);
  known->rank += rank;
  known->seen_at = std::max(known->seen_at, time);
  known->client.vote_for_library(client, rank);
}

void Attribution::add_command(CommandId command, const Load& load) {
  auto known = std::ranges::find(commands_, command, &CommandLoad::command);
  if (known == commands_.end()) {
    known = commands_.size() < kMaxCommands
                ? commands_.emplace(known)
                : std::ranges::min_element(
                      commands_, {}, [](const CommandLoad& each) { return rank_of(each.load); });
    *known = {command, {}};
  }
  known->load.add(load, 1);
}

void Attribution::fade(double factor) {
  const auto fade_load = [&](Load& load) {
    for (double& amount : load) amount *= factor;
  };
  fade_load(total_);
  for (ClientLoad& known : clients_) {
    fade_load(known.load);
    known.rank *= factor;
    known.client.library_votes *= factor;
  }
  for (CommandLoad& known : commands_) fade_load(known.load);
  if (factor > 0) return;
  clients_.clear();
  commands_.clear();
}

std::vector<Finding::ClientShare> Attribution::clients(Measure measure) const {
  std::vector<Finding::ClientShare> shares;
  for (const auto& [rank, seen_at, load, client] : clients_) {
    if (load[measure] > kMinListedShare * total_[measure])
      shares.push_back({client.id, client.address, client.info, load[measure] / total_[measure], seen_at});
  }
  std::ranges::stable_sort(shares, std::greater(), &Finding::ClientShare::share);
  shares.resize(std::min(shares.size(), kMaxListedClients));
  return shares;
}

void Attribution::describe(Finding& finding) const {
  const Measure measure = finding.info().measure;
  finding.episode_clients = clients(measure);
  for (const auto& [command, load] : commands_) {
    if (load[measure] > kMinListedShare * total_[measure])
      finding.commands.push_back({all_commands()[command].name, load[measure] / total_[measure]});
  }
  std::ranges::stable_sort(finding.commands, std::greater(), &Finding::CommandShare::share);
  if (total_[Measure::kAccesses] <= 0) return;
  finding.bytes_per_access = total_[Measure::kBytes] / total_[Measure::kAccesses];
}

}  // namespace keyheat
