"""Slow commands mixed into ordinary load, each from a client of its own, and the server's account of them."""
import random
import re
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Iterator, Sequence

from testbed.machine import program, running
from testbed.resp import Client, Word
from testbed.servers import Redis

LOOP = "local sum = 0 for i = 1, tonumber(ARGV[1]) do sum = sum + i end return sum"
FILL = "for i = 1, tonumber(ARGV[2]) do redis.call(ARGV[1], KEYS[1], i, i + 0.5) end"


@dataclass
class Caller:
    name: str
    commands: Sequence[Sequence[Word]]  # Sent as one pipeline.
    pause: float  # The mean, in seconds.


# Innocent, but not known to be by their names alone.
BYSTANDERS = [
    Caller("tags", [("SMEMBERS", "small:set")], 0.002),
    Caller("worker", [("BLPOP", "jobs", "0.2")], 0),
    Caller("sessions", [("DEL", "session:gone")], 0.005),
]

MIXES = {
    "searches": [
        Caller("report-cron", [("SORT", "feed:all", "LIMIT", 0, 5)], 0.2),
        Caller("admin", [("KEYS", "nothing:*")], 0.15),
        Caller("matcher", [("SINTERCARD", 2, "set:a", "set:b")], 0.08),
        Caller("cleaner", [("LREM", "feed:all", 0, "absent")], 0.01),
    ],
    "scripts": [
        Caller("ranker", [("EVAL", LOOP, 1, "rank:top", 400_000)], 0.05),
        Caller("export", [("GET", "a"), ("HGETALL", "hash:big"), ("GET", "b")], 0.1),
        Caller("ledger", [("MULTI",), ("INCR", "n"), ("ZUNIONSTORE", "zset:copy", 1, "zset:big"), ("EXEC",)], 0.15),
        Caller("stats", [("BITCOUNT", "bits")], 0.03),
    ],
    "sets": [
        Caller("differ", [("SDIFF", "set:a", "set:b")], 0.1),
        Caller("finder", [("LPOS", "feed:all", "absent")], 0.015),
        Caller("pager", [("ZRANGEBYSCORE", "zset:big", "-inf", "+inf", "WITHSCORES", "LIMIT", 0, 4000)], 0.04),
        Caller("copier", [("COPY", "set:a", "set:copy", "REPLACE")], 0.2),
    ],
    "ranges": [
        Caller("exporter", [("LRANGE", "feed:all", 0, 19_999)], 0.06),
        Caller("merger", [("SUNIONSTORE", "set:copy", "set:a", "set:b")], 0.12),
        Caller("crawler", [("SCAN", 0, "MATCH", "nothing:*", "COUNT", 5000)], 0.02),
        Caller("inserter", [("LINSERT", "feed:all", "BEFORE", "absent", "x")], 0.02),
    ],
    "back to back": [
        Caller("report-cron", [("SORT", "feed:all", "LIMIT", 0, 5)], 0),
        Caller("admin", [("KEYS", "nothing:*")], 0),
        Caller("matcher", [("SINTERCARD", 2, "set:a", "set:b")], 0),
        Caller("cleaner", [("LREM", "feed:all", 0, "absent")], 0),
    ],
}


def prepare(server: Redis) -> None:
    with server.client() as client:
        client("EVAL", "for i = 1, 100000 do redis.call('SET', 'filler:' .. i, i) end", 0)
        for command, key, count in [
            ("RPUSH", "feed:all", 40_000),
            ("SADD", "set:a", 15_000),
            ("SADD", "set:b", 15_000),
            ("HSET", "hash:big", 8_000),
            ("ZADD", "zset:big", 15_000),
        ]:
            client("EVAL", FILL, 1, key, command, count)
        client("SADD", "small:set", "a", "b", "c")
        client("SETRANGE", "bits", 16 << 20, "x")
        client("CONFIG", "SET", "slowlog-max-len", 10_000)


def _call(client: Client, caller: Caller, over: threading.Event) -> None:
    chance = random.Random(caller.name)
    client("CLIENT", "SETNAME", caller.name)
    while not over.is_set():
        client.pipeline(caller.commands)
        over.wait(chance.uniform(0, 2 * caller.pause))


@contextmanager
def calling(server: Redis, callers: Sequence[Caller], connections: int = 20) -> Iterator[None]:
    """Beside GETs on so many connections, as fast as they are answered."""
    over = threading.Event()
    with ExitStack() as stack:
        if connections:
            load = [program("redis-benchmark"), "-p", server.port, "-c", connections, "-r", 100_000, "-l", "-t", "get"]
            stack.enter_context(running(load))
            time.sleep(0.2)
        for number, caller in enumerate(callers):
            client = stack.enter_context(server.client(f"127.0.1.{number + 1}"))
            thread = threading.Thread(target=_call, args=(client, caller, over))
            thread.start()
            stack.callback(thread.join)
        stack.callback(over.set)
        yield


def command_seconds(client: Client) -> dict[str, tuple[int, float]]:
    """Calls and seconds by command, from INFO commandstats."""
    rows = re.findall(r"cmdstat_([^:]+):calls=(\d+),usec=(\d+)", client("INFO", "commandstats").decode())
    return {name: (int(calls), int(microseconds) / 1e6) for name, calls, microseconds in rows}
