// The commands whose work is bounded by their bytes on the wire. Any other may take any time, as KEYS, SORT,
// DEL and scripts may.
#pragma once

#include <array>
#include <cstdint>

namespace keyheat {

struct CostRow {
  const char* names;
  uint8_t max_ns_per_byte;  // Of the request and the reply, on a slow machine.
};

inline constexpr auto kCosts = std::to_array<CostRow>({
    // They copy bytes, and look up one thing.
    {"get getex getdel getset getrange substr set setex psetex setnx append strlen incr incrby "
     "incrbyfloat increx decr decrby getbit hget hstrlen hexists hlen hincrby hincrbyfloat hsetnx llen "
     "scard sismember smove zcard zscore zrank zrevrank zcount zlexcount zincrby xlen lmove rpoplpush "
     "type ttl pttl expiretime pexpiretime expire pexpire expireat pexpireat persist dbsize time "
     "lastsave ping echo auth hello select quit reset asking readonly readwrite multi exec discard "
     "unwatch replconf",
     2},
    // They look up or allocate each element that they name or return.
    {"mget mset msetnx msetex exists touch unlink watch hset hmset hmget hdel hgetall hkeys hvals "
     "hrandfield lpush rpush lpushx rpushx lpop rpop lmpop lrange sadd srem smembers smismember spop "
     "srandmember zadd zrem zmscore zpopmin zpopmax zmpop zrandmember zrevrange xadd xack xdel xrange "
     "xrevrange geoadd geopos geodist pfadd subscribe psubscribe ssubscribe unsubscribe punsubscribe "
     "sunsubscribe client info command slowlog role object",
     80},
    // They fork, which is the server's own stall, whoever asks for it.
    {"bgsave bgrewriteaof sync psync", 0},
});

}  // namespace keyheat
