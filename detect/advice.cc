// Advice for a key. It follows from the key's role, and whatever could lose data comes with its condition.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "detect/finding.h"
#include "parser/commands.h"

namespace keyheat {
namespace {

constexpr double kLargeAccessBytes = 10 << 10;

std::string_view paged_read(KeyType type) {
  switch (type) {
    case KeyType::kHash:
      return "HSCAN or HMGET";
    case KeyType::kSet:
      return "SSCAN";
    case KeyType::kSortedSet:
      return "ZSCAN or short ranges";
    case KeyType::kList:
      return "short LRANGE pages";
    case KeyType::kStream:
      return "XRANGE with COUNT";
    default:
      return "paged commands";
  }
}

std::string_view trim_command(KeyType type) {
  switch (type) {
    case KeyType::kList:
      return "trim it with LTRIM after each push";
    case KeyType::kSortedSet:
      return "trim it with ZREMRANGEBYRANK";
    case KeyType::kStream:
      return "trim it with XADD MAXLEN";
    default:
      return "trim it or start a new key for each period";
  }
}

// Equal reads and writes, which are common, fall clearly on one side, so that the advice does not flap.
bool is_written_much(const Finding& finding) { return finding.usage.writes >= 0.45; }

Advice for_bandwidth(const Finding& finding) {
  const Command& leading = find_command(finding.commands.empty() ? "" : finding.commands.front().command);
  if (is_written_much(finding)) {
    return {"write_less", "Each write moves a large value. ", "Write only the part that changed",
            ", compress it, or move the blob out of Redis."};
  }
  if (leading.type > KeyType::kString && leading.role != Role::kReadElement && leading.role != Role::kScan) {
    return {"read_in_pages",
            fmt::format("Each {} moves many elements. ", absl::AsciiStrToUpper(std::string(leading.name))),
            fmt::format("Read only what is needed with {}", paged_read(leading.type)),
            ", or keep a local cache in the client."};
  }
  return {"cache_large_value", "Each read moves a large value. ", "Keep a local cache in the client",
          ", and compress the value or move the blob out of Redis."};
}

Advice for_queue(const Finding& finding) {
  const std::optional<Finding::Queue>& queue = finding.usage.queue;
  if (finding.is_big()) {
    const bool is_stream = finding.size && finding.size->type == KeyType::kStream;
    // A stream keeps the entries that its groups have read.
    if (is_stream && (!queue || queue->out >= 0.9 * queue->in)) {
      return {"check_group_lag", "This stream is a queue with consumer groups. ",
              "Check each group's lag with XINFO GROUPS",
              ", and add consumers to any that is behind. Entries that a group has not acknowledged are work "
              "to do."};
    }
    if (finding.reason != Reason::kElements && finding.size && finding.size->elements > 0 &&
        static_cast<double>(finding.size->bytes) >=
            kLargeAccessBytes * static_cast<double>(finding.size->elements)) {
      return {"smaller_jobs", "This queue's jobs are large. ", "Queue a reference in place of each payload",
              ", and add consumers if they are behind."};
    }
    return {"add_consumers", "This is a queue, and its consumers are behind. ", "Add consumers",
            ", or find why they are slow or stopped. If that is not enough, slow the producers down."};
  }
  if (finding.usage.empty_polls >= 0.5) {
    return {"block_on_queue", "Consumers poll this queue while it is empty. ", "Wait with a blocking pop",
            " such as BLPOP or BLMOVE, or pause between tries."};
  }
  if (finding.reason == Reason::kBandwidth && finding.bytes_per_access >= kLargeAccessBytes)
    return {"smaller_jobs", "This queue's jobs are large. ", "Queue a reference in place of each payload",
            "."};
  return {"batch_queue", "This is a busy queue. ", "Push and pop several jobs in each command",
          ", or spread the jobs over several queues if their order allows it."};
}

Advice for_lock(const Finding& finding) {
  if (finding.usage.tries >= 0.2 && finding.usage.failed_tries < 0.1) {
    return {"lock_less_often", "This lock is taken very often, though with little contention. ",
            "Do more work under each hold", ", or use one atomic command or script in its place."};
  }
  return {"back_off", "This is a lock under contention: clients try for it or poll it in a tight loop. ",
          "Back off between tries, with jitter",
          ", or wait for its release to be published. Hold it for less time."};
}

Advice for_counter(const Finding& finding) {
  if (finding.usage.expiries >= 0.1 || finding.usage.tries >= 0.1) {
    return {
        "limit_locally", "This is a rate limiter's counter. ", "Find who hits the limit so often",
        ", and have the application remember a refusal until the window ends, without asking Redis again."};
  }
  return {"batch_increments", "This is a counter. ", "Add increments up in the client and send them together",
          ". If no caller needs each new total, split it into several counters that are summed on read."};
}

Advice for_hot(const Finding& finding) {
  if (finding.waits_for && finding.waits_for->share >= 0.5) {
    return {"see_slow_finding", "This key is busy, but it is not what slows the server. ",
            "Start with the slow finding", " of the same server, which its clients are waiting for."};
  }
  const KeyRole role = finding.usage.role;
  if (role == KeyRole::kQueue) return for_queue(finding);
  if (role == KeyRole::kLock) return for_lock(finding);
  if (role == KeyRole::kCounter) return for_counter(finding);
  if (role == KeyRole::kSession) {
    return {
        "refresh_less", "This is a session: it is read, and its lifetime renewed, on every request. ",
        "Find the user or bot that sends so many requests",
        ". Renew the lifetime at most once a minute, and skip the session for requests that do not need it."};
  }
  if (finding.usage.scripts >= 0.5) {
    return {"call_script_less", "A script uses this key, and traffic does not show what it does with it. ",
            "Call the script less often for this key",
            ": back off after a refusal if it is a limiter or a lock, or do several calls' work in one."};
  }
  if (finding.reason == Reason::kMisses) {
    return {"negative_cache", "The key is absent, so these reads may be falling through to the database. ",
            "Use a negative cache",
            " (store the absence for a short time), and single flight so that one caller rebuilds it."};
  }
  if (finding.reason == Reason::kBandwidth && finding.bytes_per_access >= kLargeAccessBytes)
    return for_bandwidth(finding);
  // A fleet's findings have counts only.
  if (finding.commands.empty()) {
    return {
        "cache_or_shard",
        "If it is mostly read, keep a local cache in the client; if it is mostly written, shard the key."};
  }
  if (is_written_much(finding)) {
    return {"shard_key", "Mostly writes, which no cache or replica can take. ",
            "Shard the key into several that are combined on read",
            " if it need not be updated as one, or batch the writes in the client."};
  }
  return {
      "local_cache", "Mostly reads. ", "Keep a local cache in the client for a second or so",
      " if the value may be that stale, or spread the reads over replicas or replicated copies of the key."};
}

Advice for_big(const Finding& finding) {
  if (finding.usage.role == KeyRole::kQueue) return for_queue(finding);
  if (finding.is_mostly_overhead) {
    return {"check_overhead", "Its memory is far beyond its elements, as when it was once much larger. ",
            "Write its elements to a new key and RENAME that over it",
            ", at a time when nothing else writes to it."};
  }
  const KeyType type = finding.size ? finding.size->type : KeyType::kUnknown;
  const bool never_expires = finding.expiry == SizeObservation::Expiry::kNone;
  const bool may_be_queue = type == KeyType::kList || type == KeyType::kStream || type == KeyType::kSortedSet;
  const std::string_view if_queue =
      may_be_queue ? " If it is a queue, its consumers are behind: add some." : "";
  if (finding.growing) {
    return {
        "trim", never_expires ? "It keeps growing and has no expiry. " : "It keeps growing. ",
        fmt::format("If its old elements are not needed, {}", trim_command(type)),
        fmt::format("{}.{}", finding.expiry == SizeObservation::Expiry::kSet ? "" : ", or give it an expiry",
                    if_queue)};
  }
  const std::string_view if_stale =
      never_expires ? " It has no expiry; give it one if it can be rebuilt." : "";
  if (type == KeyType::kString) {
    return {"compress_value", "", "Compress or split the value",
            fmt::format(", or move the blob out of Redis and keep a reference to it.{}", if_stale)};
  }
  return {"split_key", "", "Split it into smaller keys",
          fmt::format(", and read it with {}.{}{} If it is no longer needed, delete it with UNLINK, not DEL.",
                      paged_read(type), if_queue, if_stale)};
}

}  // namespace

Advice advice_for(const Finding& finding) {
  if (finding.slow) return slow_advice(finding.slow->cause);
  if (!finding.is_of_key()) return load_advice(finding);
  if (!finding.own_advice.empty()) return {"rule", "", finding.own_advice};
  return finding.is_hot() ? for_hot(finding) : for_big(finding);
}

}  // namespace keyheat
