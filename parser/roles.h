// The role of each command whose arguments or reply the parser understands.
#pragma once

#include "parser/commands.h"

namespace keyheat {

struct RoleRow {
  const char* names;
  Role role;
  uint8_t replies;
  KeyType type = KeyType::kUnknown;
  uint8_t words_from = Command::kNoWords;
};

inline constexpr uint8_t kValueReply = kBulkReply | kNilReply;
inline constexpr uint8_t kListReply = kAggregateReply | kNilReply;

inline constexpr auto kRoles = std::to_array<RoleRow>({
    {"watch unwatch asking readonly quit lset", Role::kNoSize, kStatusReply},
    {"incr incrby decr decrby hexists sismember dbsize zcount getbit pfcount touch bitop", Role::kNoSize,
     kIntegerReply | kScalarReply},

    {"get", Role::kGet, kValueReply, KeyType::kString},
    {"getex", Role::kGetEx, kValueReply, KeyType::kString, 2},
    {"getdel", Role::kGetDel, kValueReply, KeyType::kString},
    {"getset", Role::kGetSet, kValueReply, KeyType::kString},
    {"mget", Role::kMget, kAggregateReply, KeyType::kString},
    {"set", Role::kSet, kStatusReply | kValueReply, KeyType::kString, 3},
    {"setex psetex", Role::kSetEx, kStatusReply, KeyType::kString},
    {"setnx", Role::kSetNx, kIntegerReply, KeyType::kString},
    {"mset", Role::kMset, kStatusReply, KeyType::kString},
    {"msetnx msetex", Role::kMsetNx, kIntegerReply, KeyType::kString},
    {"strlen append setrange", Role::kStringLength, kIntegerReply, KeyType::kString},
    {"getrange substr", Role::kReadElement, kValueReply, KeyType::kString},
    {"setbit pfadd", Role::kMayGrow, kIntegerReply | kScalarReply, KeyType::kString},
    {"bitfield", Role::kMayGrow, kAnyReply, KeyType::kString},
    {"json.mget", Role::kReadEachKey, kAggregateReply},

    {"llen", Role::kLength, kIntegerReply, KeyType::kList},
    {"lrange", Role::kReadRange, kAggregateReply, KeyType::kList, 2},
    {"lindex", Role::kReadElement, kValueReply, KeyType::kList},
    {"lpush rpush lpushx rpushx", Role::kPush, kIntegerReply, KeyType::kList},
    {"linsert", Role::kInsert, kIntegerReply, KeyType::kList},
    {"lrem", Role::kRemove, kIntegerReply, KeyType::kList},
    {"lpop rpop lmove rpoplpush blmove brpoplpush", Role::kPop, kValueReply | kAggregateReply,
     KeyType::kList},
    {"ltrim", Role::kTrim, kStatusReply, KeyType::kList, 2},
    {"blpop brpop", Role::kPopOne, kListReply, KeyType::kList},
    {"lmpop blmpop", Role::kPopMany, kListReply, KeyType::kList},

    {"hlen", Role::kLength, kIntegerReply, KeyType::kHash},
    {"hgetall", Role::kReadAll, kAggregateReply, KeyType::kHash},
    {"hkeys hvals", Role::kReadFieldsOrValues, kAggregateReply, KeyType::kHash},
    {"hscan", Role::kScan, kAggregateReply, KeyType::kHash, 3},
    {"hget", Role::kReadElement, kValueReply, KeyType::kHash},
    {"hmget", Role::kReadElement, kAggregateReply, KeyType::kHash},
    {"hsetnx", Role::kAdd, kIntegerReply, KeyType::kHash},
    {"hset", Role::kOverwriteElements, kIntegerReply, KeyType::kHash},
    {"hmset", Role::kOverwriteElements, kStatusReply, KeyType::kHash},
    {"hdel", Role::kRemove, kIntegerReply, KeyType::kHash},
    {"hincrby hincrbyfloat", Role::kMayGrow, kIntegerReply | kBulkReply | kScalarReply, KeyType::kHash},
    {"hpersist", Role::kKeepsSize, kAnyReply},

    {"scard", Role::kLength, kIntegerReply, KeyType::kSet},
    {"smembers", Role::kReadAll, kAggregateReply, KeyType::kSet},
    {"sscan", Role::kScan, kAggregateReply, KeyType::kSet},
    {"sadd", Role::kAdd, kIntegerReply, KeyType::kSet},
    {"srem smove", Role::kRemove, kIntegerReply, KeyType::kSet},
    {"spop", Role::kPop, kValueReply | kAggregateReply, KeyType::kSet},
    {"sdiffstore sinterstore sunionstore", Role::kStore, kIntegerReply, KeyType::kSet},

    {"zcard", Role::kLength, kIntegerReply, KeyType::kSortedSet},
    {"zrange zrevrange", Role::kReadRange, kAggregateReply, KeyType::kSortedSet, 2},
    {"zrangebyscore zrevrangebyscore zrangebylex zrevrangebylex", Role::kReadSome, kAggregateReply,
     KeyType::kSortedSet, 4},
    {"zscan", Role::kScan, kAggregateReply, KeyType::kSortedSet, 3},
    {"zadd", Role::kAdd, kIntegerReply | kValueReply | kScalarReply, KeyType::kSortedSet, 2},
    {"zincrby geoadd", Role::kMayGrow, kAnyReply, KeyType::kSortedSet},
    {"zrem zremrangebyrank zremrangebyscore zremrangebylex", Role::kRemove, kIntegerReply,
     KeyType::kSortedSet},
    {"zpopmin zpopmax", Role::kPop, kAggregateReply, KeyType::kSortedSet},
    {"bzpopmin bzpopmax", Role::kPopOne, kListReply, KeyType::kSortedSet},
    {"zmpop bzmpop", Role::kPopMany, kListReply, KeyType::kSortedSet},
    {"zdiffstore zinterstore zunionstore zrangestore geosearchstore", Role::kStore, kIntegerReply,
     KeyType::kSortedSet},

    {"xlen", Role::kLength, kIntegerReply, KeyType::kStream},
    {"xrange xrevrange", Role::kReadSome, kListReply, KeyType::kStream},
    {"xadd", Role::kStreamAdd, kValueReply, KeyType::kStream, 2},
    {"xdel xtrim", Role::kRemove, kIntegerReply, KeyType::kStream},
    {"xread xreadgroup", Role::kReadStreams, kListReply},
    {"xack xnack xclaim xautoclaim xgroup xsetid xcfgset xidmprecord vsetattr", Role::kKeepsSize, kAnyReply},
    {"vadd", Role::kMayGrow, kAnyReply, KeyType::kVectorSet},
    {"vcard", Role::kLength, kIntegerReply, KeyType::kVectorSet},

    {"del unlink", Role::kDelete, kIntegerReply},
    {"delex delifeq move", Role::kMayDelete, kIntegerReply},
    {"restore restore-asking copy", Role::kOverwrite, kStatusReply | kIntegerReply},
    {"rename renamenx", Role::kRename, kStatusReply | kIntegerReply},
    {"migrate", Role::kMigrate, kStatusReply},
    {"exists", Role::kExists, kIntegerReply},
    {"type", Role::kType, kStatusReply},
    {"ttl pttl", Role::kTtl, kIntegerReply},
    {"expiretime pexpiretime", Role::kExpireTime, kIntegerReply},
    {"expireat pexpireat", Role::kExpireAt, kIntegerReply, KeyType::kUnknown, 2},
    {"expire pexpire", Role::kExpire, kIntegerReply, KeyType::kUnknown, 2},
    {"persist", Role::kPersist, kIntegerReply},

    {"publish spublish", Role::kPublish, kIntegerReply, KeyType::kUnknown, 1},
    {"ping echo info", Role::kProbe, kStatusReply | kBulkReply | kAggregateReply},
    {"select", Role::kSelect, kStatusReply, KeyType::kUnknown, 1},
    {"multi", Role::kMulti, kStatusReply},
    {"exec", Role::kExec, kListReply},
    {"discard", Role::kDiscard, kStatusReply},
    {"reset", Role::kReset, kStatusReply},
    {"auth", Role::kAuth, kStatusReply, KeyType::kUnknown, 1},
    {"hello", Role::kHello, kAggregateReply, KeyType::kUnknown, 2},
    {"client", Role::kClient, kAnyReply, KeyType::kUnknown, 1},
    {"subscribe psubscribe ssubscribe unsubscribe punsubscribe sunsubscribe", Role::kSubscription, kAnyReply},
    {"monitor", Role::kMonitor, kStatusReply},
    {"sync psync", Role::kSync, kAnyReply},
    {"replconf cluster", Role::kReplconf, kAnyReply, KeyType::kUnknown, 1},
    {"flushdb", Role::kFlushDb, kStatusReply},
    // After a swap, nothing that was known of a key in those databases holds.
    {"flushall swapdb", Role::kFlushAll, kStatusReply},
});

}  // namespace keyheat
