"""`keyheat scan`: its speed beside redis-cli, its memory, and its longest call."""
import os
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from bench.rig import OFF_SERVER_CORE, ON_SERVER_CORE, heading, ratios, row
from testbed.machine import KEYHEAT, running
from testbed.resp import Client
from testbed.servers import Redis, redis

# Of each ten keys, six are strings with no TTL, three are strings with one, and one is a small hash.
FILL = """for n = tonumber(ARGV[1]), tonumber(ARGV[2]) - 1 do
  if n % 10 < 6 then redis.call('SET', 'user:' .. n .. ':profile', n)
  elseif n % 10 < 9 then redis.call('SET', 'session:' .. redis.sha1hex(n), n, 'EX', 3600 + n % 86400)
  else redis.call('HSET', 'cart:' .. n, 'item', n, 'count', 1) end
end"""


def fill(client: Client, first: int, end: int) -> None:
    for start in range(first, end, 100_000):
        client("EVAL", FILL, 0, start, min(start + 100_000, end))


def add_big_keys(client: Client) -> None:
    members = [f"member-{number}" for number in range(200_000)]
    client.pipeline([("SADD", "set", *members), ("RPUSH", "list", *members), ("SET", "blob", "x" * (20 << 20))])
    client.pipeline([(command, command, *range(400_000)) for command in ("HSET", "ZADD")])
    client.pipeline([("XADD", "stream", "*", "field", "x" * 100)] * 50_000 + [("HSET", "fat", "f", "x" * (50 << 20))])


def scan_of(server: Redis, *flags: str) -> list[Any]:
    return [KEYHEAT, "scan", f"127.0.0.1:{server.port}", *flags]


def speed(*command: Any) -> float:
    start = time.monotonic()
    subprocess.run([*OFF_SERVER_CORE, *map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return 1 / (time.monotonic() - start)


def speed_over_memkeys(server: Redis, rounds: int) -> str:
    found = ratios(
        lambda: speed("redis-cli", "-p", server.port, "--memkeys"),
        lambda: speed(*scan_of(server, "--rate=0")),
        min(rounds, 3),
    )
    return f"{statistics.median(found):.1f}x ({min(found):.1f} to {max(found):.1f})"


def longest_call(server: Redis, client: Client) -> str:
    client.pipeline([("CONFIG", "SET", "slowlog-log-slower-than", 200, "slowlog-max-len", 10**6), ("SLOWLOG", "RESET")])
    # SLOWLOG goes by the wall clock, so it would also count the time that other programs take from the server.
    os.setpriority(os.PRIO_PROCESS, server.pid, -20)
    speed(*scan_of(server))
    os.setpriority(os.PRIO_PROCESS, server.pid, 0)
    calls = [(entry[2], entry[3][0].decode()) for entry in client("SLOWLOG", "GET", -1) if entry[5] == b"keyheat-scan"]
    microseconds, command = max(calls, default=(200, "none"))
    return f"{microseconds / 1000:.1f} ms ({command})"


def peak_mib(server: Redis) -> float:
    """From /proc, since a child's rusage starts at the size of the process that forked it."""
    peak = 0
    with running(scan_of(server, "--rate=0")) as child:
        while child.poll() is None:
            found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = int(found[1]) if found else peak
            time.sleep(0.005)
    if child.returncode != 0:
        raise RuntimeError("the scan failed")
    return peak / 1024


def scan(rounds: int) -> None:
    heading("Measure", "Result")
    with redis(prefix=ON_SERVER_CORE) as server, server.client() as client:
        fill(client, 0, 1_000_000)
        row("`--rate=0` over `redis-cli --memkeys`, a million keys", speed_over_memkeys(server, rounds))
        add_big_keys(client)
        row("The same with seven big keys", speed_over_memkeys(server, rounds))
        row("The longest call at the default rate", longest_call(server, client))
        fill(client, 1_000_000, 10_000_000)
        row("Peak memory, ten million keys", f"{peak_mib(server):.0f} MiB")
