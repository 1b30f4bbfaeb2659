// An invalidation that is not needed costs one load, and one that is missed serves a stale value, so doubt
// always falls on the side of sending it.
#include "fleet/agent/invalidator.h"

#include "core/key_name.h"
#include "parser/commands.h"

namespace keyheat {
namespace {

// A reply that comes apart from its request does not tell which of the command's keys are the written ones.
bool has_written(const Batch::KeyEvent& event) {
  if (event.op == Op::kRead || event.observation.change == SizeObservation::Change::kNotRun) return false;
  return event.op == Op::kWrite ||
         std::ranges::count(all_commands()[event.command].specs, Op::kWrite, &KeySpec::op) > 0;
}

bool has_lost_traffic(const Health& health, bool is_sampled) {
  if (health.dropped() > 0) return true;
  // A sample is all gaps, and the full lifetime is what covers it.
  return !is_sampled && health[Stat::kGapBytes] + health[Stat::kUndecodedBytes] +
                                health[Stat::kUnpairedCommands] + health[Stat::kLostKeys] >
                            0;
}

}  // namespace

void Invalidator::observe(const Batch& batch, const FleetServers& servers) {
  if (has_lost_traffic(batch.health, sample_ < 1 || batch.weight > 1)) buffer_.report_loss();
  for (const Batch::KeyEvent& event : batch.events) {
    if (event.key == Batch::kNoKey) {
      if (servers[batch.clients[event.client].server]) buffer_.flush();
    } else if (has_written(event) && servers[batch.keys[event.key].server]) {
      on_write(batch.name(batch.keys[event.key]), batch.time(event.time));
    }
  }
}

void Invalidator::on_write(std::string_view name, Nanos time) {
  const uint64_t hash = hash_bytes(name);
  writes_.add(hash, time);
  if (const auto found = hot_.find(hash); found != hot_.end()) buffer_.invalidate(found->second);
}

void Invalidator::on_hot(const std::string& key, Nanos since) {
  const uint64_t hash = hash_bytes(stored_name(key));
  const bool is_new = hot_.emplace(hash, key).second;
  if (is_new && writes_.has_since(hash, since)) buffer_.invalidate(key);
}

void Invalidator::on_cold(const std::string& key) { hot_.erase(hash_bytes(stored_name(key))); }

}  // namespace keyheat
