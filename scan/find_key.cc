// The server leaves out the names that start otherwise, and the rest are masked here to be compared.
#include "scan/find_key.h"

#include <thread>

#include "core/key_name.h"
#include "scan/databases.h"
#include "scan/reach.h"
#include "tables/counts.h"

namespace keyheat {
namespace {

std::string glob_for(const std::string& start) {
  std::string glob;
  for (const char c : start)
    glob.append(std::string_view("*?[]\\").find(c) == std::string_view::npos ? 0 : 1, '\\') += c;
  return glob + "*";
}

std::optional<std::string> search_database(RedisLink& link, const NamePolicy& secret,
                                           const std::string& masked) {
  const std::string glob = glob_for(plain_start(masked));
  std::string cursor = "0";
  do {
    const Nanos before = monotonic_now();
    const RedisReply page = link.need({"SCAN", cursor, "MATCH", glob, "COUNT", "500"});
    // This leaves the server at least two thirds of its time.
    std::this_thread::sleep_for(std::chrono::nanoseconds(2 * (monotonic_now() - before)));
    if (page->elements != 2) throw Failure("it does not answer SCAN as Redis does");
    cursor = text_of(*page->element[0]);
    for (const redisReply* name : elements_of(*page->element[1])) {
      const std::string stored = stored_name(text_of(*name));
      if (secret.is_shown_as(stored, masked)) return std::string(text_of(*name));
      if (masked.starts_with('~') && !hash_tag(stored).empty() &&
          secret.in_mode(KeyNames::kHashed).show_tag(stored) == masked)
        return std::string(hash_tag(stored));
    }
  } while (cursor != "0");
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_masked_key(const ScanOptions& options, const NamePolicy& secret,
                                           const std::string& masked, Caveats& caveats) {
  for (const Shard& shard : shards_of(options, caveats)) {
    const RedisTarget& node = shard.members.front();
    try {
      RedisLink link(node);
      link.ask({"CLIENT", "SETNAME", kScanClientName});
      for (const DatabaseSize& database : databases_of(link, node, caveats)) {
        if (database.index != 0) link.need({"SELECT", std::to_string(database.index)});
        if (std::optional<std::string> name = search_database(link, secret, masked)) return name;
      }
    } catch (const Failure& failure) {
      caveats.fail(fmt::format("{}: {}", node.label(), failure.what()));
    }
  }
  return std::nullopt;
}

}  // namespace keyheat
