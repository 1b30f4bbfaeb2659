// Advice that fits the evidence. It never quotes a name, so it needs no masking. Stars enclose the
// first remedy.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "core/quantity.h"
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

std::string for_bandwidth(const Finding& finding) {
  const std::string each = size_text(finding.bytes_per_access);
  const Command& leading = find_command(finding.commands.empty() ? "" : finding.commands.front().command);
  if (finding.write_share >= 0.5) {
    return fmt::format(
        "Each write moves {}. *Write only the part that changed*, compress it, or move the blob out of "
        "Redis.",
        each);
  }
  if (leading.type > KeyType::kString && leading.role != Role::kMember && leading.role != Role::kScan) {
    return fmt::format(
        "Each {} moves {}. *Read only what is needed with {}*, or keep a local cache in the client.",
        absl::AsciiStrToUpper(std::string(leading.name)), each, paged_read(leading.type));
  }
  return fmt::format(
      "Each read moves {}. *Keep a local cache in the client*, and compress the value or move the blob out "
      "of "
      "Redis.",
      each);
}

std::string for_hot(const Finding& finding) {
  if (finding.reason == Reason::kMisses) {
    return "The key is absent, so these reads may be falling through to the database. *Use a negative cache* "
           "(store the "
           "absence for a short time), and single flight so that one caller rebuilds it.";
  }
  if (finding.reason == Reason::kBandwidth && finding.bytes_per_access >= kLargeAccessBytes)
    return for_bandwidth(finding);
  // A fleet knows only how much.
  if (finding.commands.empty())
    return "If it is mostly read, keep a local cache in the client; if it is mostly written, shard the key.";
  if (finding.write_share >= 0.5) {
    return "Mostly writes, which no cache or replica can take. *Shard the key into several that are combined "
           "on read*, or "
           "batch the writes in the client.";
  }
  return "Mostly reads. *Keep a local cache in the client for a second or so*, or spread the reads over "
         "replicas or "
         "replicated copies of the key.";
}

std::string for_big(const Finding& finding) {
  const KeyType type = finding.size ? finding.size->type : KeyType::kUnknown;
  const bool never_expires = finding.expiry == SizeObservation::Expiry::kNone;
  if (finding.growing) {
    return fmt::format("It keeps growing{}: *{}*{}. Delete it with UNLINK, not DEL.",
                       never_expires ? " and has no expiry" : "", trim_command(type),
                       finding.expiry == SizeObservation::Expiry::kSet ? "" : ", or give it an expiry");
  }
  if (type == KeyType::kString) {
    return fmt::format(
        "*Compress or split the value*, or move the blob out of Redis and keep a reference to it.{}",
        never_expires ? " It has no expiry; give it one." : "");
  }
  return fmt::format("*Split it into smaller keys*, and read it with {}. {} with UNLINK, not DEL.",
                     paged_read(type), never_expires ? "Give it an expiry, and delete it" : "Delete it");
}

std::string starred(const Finding& finding) { return finding.is_hot() ? for_hot(finding) : for_big(finding); }

}  // namespace

std::string advice_for(const Finding& finding) { return absl::StrReplaceAll(starred(finding), {{"*", ""}}); }

std::string remedy_for(const Finding& finding) {
  const std::vector<std::string> parts = absl::StrSplit(starred(finding), '*');
  return parts.size() > 1 ? parts[1] : "";
}

}  // namespace keyheat
