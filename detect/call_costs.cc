// Calls of known cost claim that much. What is left goes to a call that has no history and was waiting from
// the start. Calls that are usually quick get nothing until they have been present at several silences in a
// row.
#include "detect/call_costs.h"

#include <cmath>
#include <numeric>

#include "parser/commands.h"

namespace keyheat {
namespace {

using Prior = Suspect::Prior;

constexpr uint32_t kUsuallyQuickCalls = 8;
constexpr int kRepeatedEvidence = 4;
constexpr int kMaxEvidence = 8;
constexpr int kQuickCallEvidence = 3;
constexpr Nanos kSlowCall = 500 * kMicrosecond;
// Among more bystanders than this, a short silence says nothing against any one.
constexpr size_t kMaxBystanders = 8;
constexpr Nanos kShortSilence = 5 * kMillisecond;

// The most that it can have taken of the silence.
Nanos limit_of(const Suspect& suspect, const Silence& silence) {
  return std::clamp<Nanos>(silence.end - std::max(suspect.sent_at, silence.begin), 0, suspect.max_cost);
}

// A request that came later may still have been read in this turn, if the server had yet to get its core.
bool was_waiting_from_start(const Suspect& suspect, const Silence& silence) {
  return suspect.sent_at - silence.begin <= std::clamp(silence.length() / 10, kMinSilence, 10 * kMillisecond);
}

}  // namespace

void CallCosts::on_quick(const Batch::CallKind& kind) {
  Quick& quick = quick_[kind.source % quick_.size()];
  const auto tag = static_cast<uint32_t>(kind.source >> 32);
  quick = {tag, quick.tag == tag ? std::min(quick.calls + 1, 8 * kUsuallyQuickCalls) : 1};
  const auto slow = slow_.find(kind.call);
  if (slow == slow_.end()) return;
  slow->second.cost = slow->second.cost / 2 + 1;
  slow->second.evidence -= kQuickCallEvidence;
  if (slow->second.evidence <= 0) slow_.erase(slow);
}

bool CallCosts::is_usually_quick(const Batch::CallKind& kind) const {
  const Quick& quick = quick_[kind.source % quick_.size()];
  return quick.tag == kind.source >> 32 && quick.calls >= kUsuallyQuickCalls;
}

Nanos CallCosts::known_cost(const Suspect& suspect) const {
  if (suspect.names == nullptr) return 0;
  const auto slow = slow_.find(suspect.kind.call);
  const int needed = suspect.prior == Prior::kUnknown ? 1 : kRepeatedEvidence;
  return slow != slow_.end() && slow->second.evidence >= needed ? slow->second.cost : 0;
}

Nanos CallCosts::divide(Silence& silence, Background& background, bool is_partial) {
  const auto cheap_cost =
      static_cast<Nanos>(background.cheap_ratio * static_cast<double>(silence.cheap_max_cost));
  const Nanos busy = std::max<Nanos>(silence.length() - cheap_cost, 0);
  if (silence.suspects.empty()) {
    // Small steps either way follow the median, which a stall does not move. Few calls make a silence only by
    // chance.
    if (silence.cheap_max_cost > kMinSilence)
      background.cheap_ratio = std::clamp(background.cheap_ratio * (busy > 0 ? 1.02 : 0.98), 0.01, 1.0);
    background.longest = std::max(background.longest, busy);
  }

  claims_.clear();
  Nanos rest = busy;
  for (Suspect& suspect : silence.suspects) {
    const Nanos cost = known_cost(suspect);
    if (cost == 0 || (suspect.prior != Prior::kUnknown && cost < background.longest / 2)) continue;
    // A slow call may be far slower this time, unless something else is as likely to be the cause.
    const bool is_slow =
        cost >= kSlowCall || (suspect.prior == Prior::kUnknown && suspect.max_cost == Command::kUnbounded);
    const bool may_grow =
        is_slow && !is_partial && !silence.has_fork && was_waiting_from_start(suspect, silence);
    const Nanos limit = std::min(limit_of(suspect, silence), may_grow ? 30 * cost : 2 * cost);
    rest -= claims_.emplace_back(Claim{&suspect, std::min(cost, limit), limit}).weight;
  }
  if (!silence.has_fork) claim_as_new(silence, rest, std::max(cheap_cost, (busy - rest) / 4));

  const auto weights =
      std::transform_reduce(claims_.begin(), claims_.end(), 1.0, std::plus(),
                            [](const Claim& claim) { return static_cast<double>(claim.weight); });
  rest = busy;
  for (const auto& [suspect, weight, limit] : claims_) {
    suspect->cost = std::clamp<Nanos>(
        std::llround(static_cast<double>(busy) * (static_cast<double>(weight) / weights)), 1, limit + 1);
    // Where the server also pauses with no suspect, as when it shares its core, such a pause is part of this
    // call only as often as the call is long.
    if (const Nanos known = known_cost(*suspect); known > 0 && suspect->cost > known) {
      const auto doubtful = static_cast<double>(std::min(suspect->cost - known, background.longest));
      suspect->cost -= std::llround(doubtful * to_seconds(background.longest) /
                                    to_seconds(background.longest + 2 * known));
    }
    rest -= suspect->cost;
  }

  const auto bystanders = static_cast<Nanos>(silence.suspects.size() - claims_.size());
  const bool is_telling = !silence.has_fork && claims_.empty() &&
                          rest >= std::max(kMinSilence, 2 * background.longest) &&
                          (std::cmp_less_equal(bystanders, kMaxBystanders) || rest >= kShortSilence);
  for (const Suspect& suspect : silence.suspects) {
    if (suspect.cost >= kMinSilence / 2) {
      learn(suspect, suspect.cost, claims_.size() == 1, silence.end);
    } else if (suspect.cost == 0 && is_telling && was_waiting_from_start(suspect, silence)) {
      learn(suspect, std::min(rest, limit_of(suspect, silence)), false, silence.end);
    } else if (suspect.cost > 0 ||
               std::min(busy / std::ssize(silence.suspects), limit_of(suspect, silence)) < kMinSilence) {
      on_quick(suspect.kind);
    }
  }
  return std::max<Nanos>(rest + cheap_cost - silence.cheap_max_cost - bystanders * kMinSilence, 0);
}

// Shares `rest` among the likeliest suspects of unknown cost. Less than `margin` is within the error of the
// others.
void CallCosts::claim_as_new(const Silence& silence, Nanos rest, Nanos margin) {
  if (rest <= margin) return;
  const auto may_claim = [&](const Suspect& suspect) {
    const bool is_credible =
        suspect.prior == Prior::kUnknown || (suspect.prior == Prior::kRarelySeen && rest >= kLongSilence);
    const bool is_heavy = suspect.max_cost != Command::kUnbounded;  // Its bytes show that it did much.
    return suspect.names != nullptr && is_credible && known_cost(suspect) == 0 &&
           (is_heavy || was_waiting_from_start(suspect, silence));
  };
  // Of those that could have taken any time, the best prior counts, and then the first to arrive.
  const auto rank_of = [&](const Suspect& suspect) {
    return std::pair(suspect.prior, std::max<Nanos>(suspect.sent_at - silence.begin, 0) / kMinSilence);
  };
  const size_t first = claims_.size();
  std::optional<std::pair<Prior, Nanos>> best;
  for (const Suspect& suspect : silence.suspects) {
    if (suspect.max_cost == Command::kUnbounded && may_claim(suspect))
      best = std::min(rank_of(suspect), best.value_or(rank_of(suspect)));
  }
  for (Suspect& suspect : silence.suspects) {
    if (may_claim(suspect) && (suspect.max_cost != Command::kUnbounded || rank_of(suspect) == best))
      claims_.push_back({&suspect, 0, limit_of(suspect, silence)});
  }
  // Those with the least room go first, and leave what they cannot have taken to the others.
  const std::span<Claim> added = std::span(claims_).subspan(first);
  const bool looks_ahead = added.size() > 1 && added.size() <= kMaxBystanders && rest >= kLongSilence;
  for (Claim& claim : added) {
    const bool leaves_room = best && claim.suspect->max_cost != Command::kUnbounded;
    claim.weight = leaves_room ? claim.limit / 4 : claim.limit;
    // A call took no longer than its latency, and this one probably no longer than any other of its kind.
    for (const Suspect& later : looks_ahead ? silence.later : std::span<const Suspect>()) {
      if (later.kind.call == claim.suspect->kind.call)
        claim.weight = std::min(claim.weight, later.answered_at - later.sent_at);
    }
  }
  std::ranges::sort(added, {}, &Claim::weight);
  for (Nanos left = std::ssize(added); Claim & claim : added) {
    claim.weight = std::min(rest / left--, claim.weight);
    rest -= claim.weight;
  }
}

void CallCosts::learn(const Suspect& suspect, Nanos cost, bool is_alone, Nanos now) {
  if (slow_.size() >= kMaxKinds && !slow_.contains(suspect.kind.call)) {
    for (int evidence = 1; slow_.size() > kMaxKinds / 2; evidence *= 2)
      absl::erase_if(slow_, [&](const auto& entry) { return entry.second.evidence <= evidence; });
  }
  Slow& slow = slow_.try_emplace(suspect.kind.call, Slow{cost}).first->second;
  // A mere presence gives an upper bound. A share moves the estimate, the more so if no other call had one.
  const Nanos step = (std::min(cost, 3 * slow.cost) - slow.cost) / (is_alone ? 2 : 4);
  slow = {suspect.cost == 0 ? std::min(slow.cost, cost) : slow.cost + step, now,
          std::min(slow.evidence + 1, kMaxEvidence)};
}

void CallCosts::on_tick(const Tick& tick) {
  constexpr Nanos kMemory = 600 * kSecond;
  if (!tick.crosses(kMemory)) return;
  for (Quick& quick : quick_) quick.calls /= 2;
  absl::erase_if(slow_, [&](const auto& entry) { return tick.now - entry.second.seen_at > 6 * kMemory; });
}

}  // namespace keyheat
