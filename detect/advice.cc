// Advice that fits the evidence.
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
bool is_written_much(const Finding& finding) { return finding.write_share >= 0.45; }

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

Advice for_hot(const Finding& finding) {
  if (finding.waits_for && finding.waits_for->share >= 0.5) {
    return {"see_slow_finding", "This key is busy, but it is not what slows the server. ",
            "Start with the slow finding", " of the same server, which its clients are waiting for."};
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
            "Shard the key into several that are combined on read", ", or batch the writes in the client."};
  }
  return {"local_cache", "Mostly reads. ", "Keep a local cache in the client for a second or so",
          ", or spread the reads over replicas or replicated copies of the key."};
}

Advice for_big(const Finding& finding) {
  const KeyType type = finding.size ? finding.size->type : KeyType::kUnknown;
  const bool never_expires = finding.expiry == SizeObservation::Expiry::kNone;
  if (finding.growing) {
    return {"trim", never_expires ? "It keeps growing and has no expiry: " : "It keeps growing: ",
            std::string(trim_command(type)),
            fmt::format("{}. Delete it with UNLINK, not DEL.",
                        finding.expiry == SizeObservation::Expiry::kSet ? "" : ", or give it an expiry")};
  }
  if (type == KeyType::kString) {
    return {"compress_value", "", "Compress or split the value",
            fmt::format(", or move the blob out of Redis and keep a reference to it.{}",
                        never_expires ? " It has no expiry; give it one." : "")};
  }
  return {"split_key", "", "Split it into smaller keys",
          fmt::format(", and read it with {}. {} with UNLINK, not DEL.", paged_read(type),
                      never_expires ? "Give it an expiry, and delete it" : "Delete it")};
}

}  // namespace

Advice advice_for(const Finding& finding) {
  if (finding.slow) return slow_advice(finding.slow->cause);
  return finding.is_hot() ? for_hot(finding) : for_big(finding);
}

}  // namespace keyheat
