// Advice that fits a slow command.
#include <absl/strings/str_split.h>

#include "detect/finding.h"

namespace keyheat {
namespace {

struct Row {
  const char* commands;
  const char* code;
  const char* lead;
  const char* remedy;
  const char* rest;
};

constexpr auto kRows = std::to_array<Row>({
    {"keys", "use_scan", "KEYS walks every key in one call. ", "Use SCAN",
     ", or keep the names in a set. An ACL with -keys stops it from coming back."},
    {"del", "use_unlink", "DEL frees every element before it returns. ", "Use UNLINK",
     ", or set lazyfree-lazy-user-del yes, which needs no change to the client."},
    {"flushall flushdb", "flush_async", "A flush frees every key before it returns. ", "Add ASYNC",
     ", or set lazyfree-lazy-user-flush yes."},
    {"save", "use_bgsave", "SAVE writes the whole snapshot before it returns. ", "Use BGSAVE", "."},
    {"scan hscan sscan zscan", "smaller_count", "Each page is long. ", "Give it a smaller COUNT", "."},
    {"hgetall hkeys hvals smembers", "read_in_pages", "It returns the whole collection. ",
     "Read it in pages with HSCAN or SSCAN", ", or ask for only the elements that are needed."},
    {"lrange zrange zrevrange zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex xrange xrevrange "
     "zrangestore geosearch georadius georadius_ro georadiusbymember georadiusbymember_ro geosearchstore",
     "smaller_range", "It walks many elements. ", "Ask for a smaller range",
     ", and page from the last element seen, not by a large offset."},
    {"sort sort_ro", "keep_sorted", "SORT orders the whole collection on every call, whatever its LIMIT. ",
     "Keep the elements in a sorted set", ", or store the result and reuse it."},
    {"sinter sintercard sinterstore sunion sunionstore sunioncard sdiff sdiffstore sdiffcard zinter "
     "zintercard "
     "zinterstore zunion zunionstore zdiff zdiffstore bitop pfmerge",
     "reuse_result", "It walks its keys whole on every call. ", "Store the result and reuse it",
     ", or run it on a replica if it only reads."},
    {"lrem linsert lindex lpos lset", "shorter_list", "It walks the list to find its place. ",
     "Use a set or a sorted set where elements are looked up", ", or split the list."},
    {"ltrim xtrim zremrangebyrank zremrangebyscore zremrangebylex", "remove_in_steps",
     "It frees many elements in one call. ", "Remove them in smaller steps", ", and more often."},
    {"mget mset msetnx hmget hset hmset hdel sadd srem zadd zrem lpush rpush exists", "smaller_batches",
     "Each call has many elements. ", "Send smaller batches",
     ", so that other clients get a turn between them."},
    {"get set setex psetex getex getset getdel append hget", "compress_value",
     "Each call copies a very large value. ", "Compress or split the value",
     ", or move the blob out of Redis."},
    {"eval evalsha eval_ro evalsha_ro fcall fcall_ro", "shorter_script",
     "Nothing else runs while a script does. ", "Have it do less in each call",
     ", and let the client loop. SLOWLOG GET shows its arguments."},
});

}  // namespace

Advice slow_advice(const Cause& cause) {
  if (cause.command.empty()) {
    return {"check_server", "No command explains it. ", "Look at the server and its host",
            ": a fork (latest_fork_usec in INFO), a slow disk under the AOF, swap, a CPU limit, many keys "
            "expiring at "
            "once, or a client on a Unix socket. LATENCY LATEST names some of these, if its monitor is on."};
  }
  for (const Row& row : kRows) {
    const std::vector<std::string> commands = absl::StrSplit(row.commands, ' ');
    if (std::ranges::count(commands, cause.command) > 0) return {row.code, row.lead, row.remedy, row.rest};
  }
  return {"call_less", "Nothing else runs while it does. ", "Call it less often or on less data",
          ", or on a replica if it only reads. SLOWLOG GET shows its arguments."};
}

}  // namespace keyheat
