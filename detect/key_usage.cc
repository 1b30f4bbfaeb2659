// A role follows from the mix of commands and their replies, never from the key's name.
#include "detect/key_usage.h"

#include <absl/strings/str_split.h>

#include "parser/commands.h"

namespace keyheat {
namespace {

using Use = KeyUsage::Use;

constexpr Nanos kMemory = 30 * kSecond;
constexpr size_t kMaxClients = 8;
// A lock holds its owner's token. A longer value that is set with NX is being cached.
constexpr uint32_t kMaxTokenBytes = 256;
constexpr uint32_t kMaxPolledTokenBytes = 80;

Use use_of(CommandId command) {
  static const std::array<Use, kMaxCommands> kUses = [] {
    constexpr auto kRows = std::to_array<std::pair<const char*, Use>>({
        {"set setex psetex mset getset", Use::kOverwrite},
        {"lpush rpush lpushx rpushx xadd zadd", Use::kPush},
        {"lpop rpop blpop brpop lmpop blmpop lmove blmove rpoplpush brpoplpush zpopmin zpopmax bzpopmin "
         "bzpopmax zmpop bzmpop xreadgroup",
         Use::kPop},
        {"xack xackdel xautoclaim xclaim xpending xgroup", Use::kAcknowledge},
        {"incr incrby incrbyfloat increx decr decrby hincrby hincrbyfloat zincrby pfadd", Use::kIncrement},
        {"zremrangebyscore", Use::kSlideWindow},
        {"expire pexpire expireat pexpireat", Use::kExpire},
        {"getex hgetex", Use::kReadAndExpire},
        {"eval evalsha fcall", Use::kScript},
    });
    std::array<Use, kMaxCommands> uses{};
    for (const auto& [names, use] : kRows) {
      for (const std::string& name : std::vector<std::string>(absl::StrSplit(names, ' ')))
        uses[find_command(name).id] = use;
    }
    uses[0] = Use::kOther;
    return uses;
  }();
  return kUses[command];
}

bool consumes(Use use) { return use == Use::kPop || use == Use::kAcknowledge; }
bool is_try(Outcome outcome) { return outcome == Outcome::kAcquired || outcome == Outcome::kHeld; }

}  // namespace

void RoleHints::on_batch(const Batch& batch) {
  const auto is_consumer = [](const Batch::CommandRow& row) { return consumes(use_of(row.command)); };
  if (!batch.has(Outcome::kAcquired) && !batch.has(Outcome::kHeld) &&
      std::ranges::none_of(batch.commands, is_consumer))
    return;
  for (const Batch::KeyEvent& event : batch.events) {
    const bool pops = consumes(use_of(event.command));
    if (event.key == Batch::kNoKey || (!pops && !is_try(event.outcome))) continue;
    const uint64_t hash = batch.keys[event.key].hash;
    (pops ? popped_ : locked_)[hash % kSlots] = check_of(hash);
  }
}

// Halving the sums and the time that they cover keeps each rate as it is.
void KeyUsage::advance_to(Nanos time) {
  if (since_ == 0 || time - latest_ > 4 * kMemory) {
    sums_ = {};
    ends_.clear();
    since_ = time;
  }
  latest_ = std::max(latest_, time);
  if (latest_ - since_ <= kMemory) return;
  since_ += (latest_ - since_) / 2;
  for (float& sum : sums_.by_use) sum /= 2;
  for (float* sum : {&sums_.accesses, &sums_.writes, &sums_.failed_tries, &sums_.empty_polls, &sums_.pushed,
                     &sums_.popped, &sums_.acknowledged})
    *sum /= 2;
  for (Attribution& end : ends_) end.fade(0.5);
}

void KeyUsage::add(const Batch& batch, const Batch::KeyEvent& event, double weight) {
  if (event.outcome == Outcome::kRefused || batch.clients[event.client].client.is_scan()) return;
  advance_to(batch.time(event.time));
  const auto amount = static_cast<float>(weight);
  Use use = use_of(event.command);
  if (use == Use::kOther && event.op == Op::kRead) use = Use::kRead;
  const auto count = [&](Use of, float by) { sums_.by_use[static_cast<size_t>(of)] += by; };
  if (event.op != Op::kNone) {
    count(use, amount);
    sums_.accesses += amount;
    sums_.writes += event.op == Op::kWrite && use != Use::kScript ? amount : 0;
  }
  // Only the reply tells a try from a plain SET, and it may come as an event of its own.
  if (is_try(event.outcome)) {
    count(use, -amount);
    count(Use::kTry, amount);
    sums_.failed_tries += event.outcome == Outcome::kHeld ? amount : 0;
  }
  if (event.observation.type == KeyType::kString && event.observation.is_size())
    value_bytes_ = event.observation.bytes;
  was_popped_ = was_popped_ || consumes(use);
  if (use == Use::kPush || consumes(use) || event.observation.change == SizeObservation::Change::kRemoved)
    add_flow(batch, event, use, weight);
}

void KeyUsage::add_flow(const Batch& batch, const Batch::KeyEvent& event, Use use, double weight) {
  using enum SizeObservation::Change;
  const SizeObservation& observation = event.observation;
  const Command& command = all_commands()[event.command];
  const auto of = [&](uint32_t elements) { return static_cast<float>(elements * weight); };
  // The destination of LMOVE gains what its source loses.
  const bool is_push = use == Use::kPush || observation.adds();
  if (is_push && observation.change != kNone) {
    sums_.pushed += of(observation.change == kPushed  ? observation.written
                       : observation.change == kAdded ? observation.elements
                                                      : 1);
  } else if (observation.change == kRemoved && command.type != KeyType::kStream) {
    sums_.popped += of(observation.elements);
  } else if (observation.change == kDeleted && !command.blocks) {
    sums_.empty_polls += of(1);
  } else if (observation.change == kNone) {
    (use == Use::kAcknowledge ? sums_.acknowledged : sums_.popped) += of(observation.written);
  }
  ends_.resize(2, Attribution(kMaxClients));
  ends_[is_push ? 0 : 1].add(batch.clients[event.client].client, event.command, weight,
                             batch.time(event.time));
}

KeyRole KeyUsage::role(const RoleHints& hints, uint64_t hash) const {
  if (was_popped_ || hints.was_popped(hash)) return KeyRole::kQueue;
  // A limiter may make its counter with SET NX, or keep a sliding window in a sorted set.
  if (share(Use::kIncrement) >= 0.2 || (share(Use::kSlideWindow) >= 0.15 && share(Use::kPush) > 0))
    return KeyRole::kCounter;
  if (share(Use::kTry) >= 0.2 && value_bytes_ <= kMaxTokenBytes) return KeyRole::kLock;
  // The overwrites are the SETs whose replies are yet to come.
  if (hints.was_locked(hash) && share(Use::kOverwrite) <= share(Use::kTry) / 10 &&
      value_bytes_ <= kMaxPolledTokenBytes)
    return KeyRole::kLock;
  if (share(Use::kReadAndExpire) >= 0.5 || (share(Use::kExpire) >= 0.2 && share(Use::kRead) >= 0.2))
    return KeyRole::kSession;
  return share(Use::kRead) >= 0.8 ? KeyRole::kCache : KeyRole::kUnknown;
}

Finding::Usage KeyUsage::describe(const RoleHints& hints, uint64_t hash) const {
  const double accesses = std::max(sums_.accesses, 1.0F);
  // A holder's own few tries say nothing of those who poll.
  const double tries = share(Use::kTry) < 0.01 ? 0 : share(Use::kTry) * accesses;
  Finding::Usage usage{.role = role(hints, hash),
                       .writes = sums_.writes / accesses,
                       .scripts = share(Use::kScript),
                       .expiries = share(Use::kExpire) + share(Use::kSlideWindow),
                       .tries = tries / accesses,
                       .failed_tries = tries > 0 ? sums_.failed_tries / tries : 0,
                       .empty_polls = sums_.empty_polls / accesses};
  if (usage.role != KeyRole::kQueue || ends_.empty()) return usage;
  const double seconds = std::max(to_seconds(latest_ - since_), 1.0);
  usage.queue = {sums_.pushed / seconds, std::max(sums_.popped, sums_.acknowledged) / seconds,
                 ends_[0].clients(Measure::kAccesses), ends_[1].clients(Measure::kAccesses)};
  return usage;
}

}  // namespace keyheat
