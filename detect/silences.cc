// Merges the workers' bursts of replies by time.
#include "detect/silences.h"

namespace keyheat {
namespace {

using Bursts = std::span<Batch::Burst>;

// Takes the bursts that follow each other with no silence between, and returns when the last ends.
Nanos take_replies(Bursts& bursts, Silence& silence) {
  Nanos end = bursts.front().end;
  for (; !bursts.empty() && bursts.front().begin < end + kMinSilence; bursts = bursts.subspan(1)) {
    const Batch::Burst& burst = bursts.front();
    end = std::max(end, burst.end);
    if (burst.first_sent_at > silence.end - kMinSilence) continue;
    silence.begin = std::min(silence.begin, burst.first_sent_at);
    silence.waiting += burst.waiting;
    silence.cheap_max_cost += burst.max_cost;
    silence.has_fork = silence.has_fork || burst.has_fork;
  }
  return end;
}

// The first of `suspects`, which are in order of their replies, that are answered by then.
std::span<Suspect> answered_by(std::span<Suspect> suspects, Nanos time) {
  return {suspects.begin(), std::ranges::upper_bound(suspects, time, {}, &Suspect::answered_at)};
}

// The server can lose its core while it writes the replies of one turn. So the next replies belong to this
// silence if one of them is overdue: it was waiting already, and cannot have been run in the `pause` before
// them.
bool is_same_turn(const Silence& silence, Nanos replied_at, std::span<Suspect> next, Nanos pause,
                  const Silences::KnownCost& known_cost) {
  const auto may_explain = [&](const Suspect& suspect) {
    return suspect.sent_at < silence.begin + std::max(kMinSilence, silence.length() / 10) &&
           (suspect.prior != Suspect::Prior::kUsuallyQuick || known_cost(suspect) > 0);
  };
  const bool is_unexplained = std::ranges::none_of(silence.suspects, may_explain);
  return std::ranges::any_of(next, [&](const Suspect& suspect) {
    const Nanos cost = known_cost(suspect);
    const Nanos waited = silence.end - std::max(suspect.sent_at, replied_at);
    return cost > 0 ? cost > 2 * pause && waited > cost / 2
                    : is_unexplained && waited > 4 * pause && may_explain(suspect);
  });
}

// Calls that arrived during a silence are run in the turn after it, and may be answered after another short
// one.
void take_later_waits(Bursts later, Silence& silence) {
  for (Batch::Burst& burst : later) {
    const Nanos since = burst.begin - silence.end;
    if (since > silence.length() / 2) break;
    if (burst.waiting.sum > 2 * since * static_cast<Nanos>(burst.waiting.count))
      silence.waiting += std::exchange(burst.waiting, {});
  }
}

// A long silence with two suspects that have no history waits for their next calls, which may tell them
// apart.
constexpr Nanos kPatience = 2 * kSecond;
bool is_ambiguous(const Silence& silence, const Silences::KnownCost& known_cost) {
  const auto is_new = [&](const Suspect& suspect) {
    return suspect.prior == Suspect::Prior::kUnknown && known_cost(suspect) == 0;
  };
  return silence.length() >= kLongSilence && std::ranges::count_if(silence.suspects, is_new) > 1;
}

}  // namespace

void Silences::take(Nanos until, const KnownCost& known_cost, const std::function<void(Silence&)>& visit) {
  constexpr size_t kMaxPausesInTurn = 8;
  if (!std::ranges::is_sorted(bursts_, {}, &Batch::Burst::begin))
    std::ranges::sort(bursts_, {}, &Batch::Burst::begin);
  if (!std::ranges::is_sorted(suspects_, {}, &Suspect::answered_at))
    std::ranges::sort(suspects_, {}, &Suspect::answered_at);
  Bursts bursts = bursts_;
  std::span<Suspect> suspects = suspects_;
  while (!bursts.empty() && bursts.front().begin <= until) {
    const Bursts untaken = bursts;
    Silence silence{bursts.front().begin, bursts.front().begin};
    Nanos end = take_replies(bursts, silence);
    const auto add_suspects = [&] {
      silence.suspects = answered_by(suspects, end);
      for (const Suspect& suspect : silence.suspects)
        silence.begin = std::min(silence.begin, suspect.sent_at);
      silence.begin = std::max(silence.begin, replied_at_);
    };
    add_suspects();

    Bursts later = bursts;
    Silence longer = silence;
    for (size_t pauses = 0;
         pauses < kMaxPausesInTurn && !later.empty() && later.front().begin - end < silence.end - replied_at_;
         ++pauses) {
      const Nanos pause = later.front().begin - end;
      const Nanos later_end = take_replies(later, longer);
      if (!is_same_turn(silence, replied_at_,
                        answered_by(suspects, later_end).subspan(silence.suspects.size()), pause, known_cost))
        continue;
      std::tie(bursts, silence, end) = std::tuple(later, longer, later_end);
      add_suspects();
    }

    if (silence.end > until - kPatience && is_ambiguous(silence, known_cost)) {
      bursts = untaken;
      break;
    }
    silence.later = suspects.subspan(silence.suspects.size());
    silence.begin = std::min(silence.begin, silence.end);
    take_later_waits(bursts, silence);
    // What comes too late to be put in order is no evidence at all.
    const bool is_in_order = silence.end >= replied_at_ - kTick;
    if (is_in_order && (silence.length() >= kMinSilence || !silence.suspects.empty())) visit(silence);
    suspects = suspects.subspan(silence.suspects.size());
    replied_at_ = std::max(replied_at_, end);
  }
  bursts_.erase(bursts_.begin(), bursts_.end() - std::ssize(bursts));
  suspects_.erase(suspects_.begin(), suspects_.end() - std::ssize(suspects));
}

}  // namespace keyheat
