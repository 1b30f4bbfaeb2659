"""Server time against the server's own accounts: INFO commandstats, SLOWLOG and HOTKEYS."""
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Iterator

from bench.rig import heading, row, tcpdump
from testbed import slow_mix
from testbed.machine import cgroup, program, running
from testbed.resp import Client
from testbed.servers import NEWER_SERVERS, agent, analyze, redis

SECONDS = 8
SERVERS: list[tuple[str, str, list[Any]]] = [
    ("Redis 7.0", "system", []),
    ("Redis 8", "redis8", []),
    ("Valkey 9", "valkey9", []),
    ("Redis 8, io-threads", "redis8", ["--io-threads", 2]),
    ("Valkey 9, io-threads", "valkey9", ["--io-threads", 2]),
]
SLOW_ENOUGH = slow_mix.Caller("backup", [("EVAL", slow_mix.LOOP, 0, 15_000_000)], 2)


def keys_by_time(client: Client) -> list[str]:
    fields = client("HOTKEYS", "GET")
    fields = fields[0] if len(fields) == 1 else fields
    return [key.decode() for key in fields[fields.index(b"by-cpu-time-us") + 1][::2]]


def judge(report: Any, truth: dict[str, tuple[int, float]], slowlog: list[Any], hot: list[str]) -> Iterator[str]:
    server = report["servers"][0]
    measured = server["server_seconds_by_command"]
    # EXEC's time is that of the commands in it.
    slow = {
        name: seconds
        for name, (calls, seconds) in truth.items()
        if seconds >= 0.02 * SECONDS and seconds / calls >= 0.0005 and name != "exec"
    }
    yield ", ".join(f"{name} {measured.get(name, 0) / seconds - 1:+.0%}" for name, seconds in slow.items())
    innocent = sum(measured.get(name, 0) for name in ("get", "blpop", "smembers", "del"))
    yield f"{innocent / sum(slow.values()):.1%}"
    blamed = {
        (finding.get("command"), client.get("name"))
        for finding in report["findings"]
        if finding["kind"] == "slow"
        for client in finding["episode_clients"]
    }
    long = [(entry[3][0].decode().lower(), entry[5].decode()) for entry in slowlog if entry[2] >= 50_000]
    yield f"{sum(entry in blamed for entry in long)} of {len(long)}"
    times = {key["key"]: key["server_seconds"] for key in server["keys"] if key["server_seconds"] > 0.01 * SECONDS}
    theirs = [key for key in hot if key in times]
    # Keys that share every call have equal times, in either order.
    is_in_order = len(theirs) == len(times) and all(times[a] >= times[b] for a, b in zip(theirs, theirs[1:]))
    verdict = "the same" if is_in_order else f"{sorted(times, key=times.__getitem__, reverse=True)}, not {theirs}"
    yield verdict if hot else ""


def accuracy(rounds: int) -> None:
    heading("Server", "Mix", "Source", "Error", "On bystanders", "SLOWLOG's 50 ms found", "Keys against HOTKEYS")
    for title, flavour, options in SERVERS:
        if flavour != "system" and not NEWER_SERVERS[flavour].exists():
            continue
        for mix, callers in slow_mix.MIXES.items():
            with ExitStack() as stack:
                group = stack.enter_context(cgroup())
                server = stack.enter_context(redis(group, *options, flavour=flavour))
                slow_mix.prepare(server)
                path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "mix.pcap")
                client = stack.enter_context(server.client())
                client.pipeline([("CONFIG", "RESETSTAT"), ("SLOWLOG", "RESET")])
                has_hotkeys = client("HOTKEYS", "START", "METRICS", 1, "CPU", "COUNT", 20) == b"OK"
                watcher = stack.enter_context(agent(f"--cgroup={group}", "--key-names=full"))
                with tcpdump(server.port, path):
                    with slow_mix.calling(server, [*slow_mix.BYSTANDERS, *callers, SLOW_ENOUGH]):
                        time.sleep(SECONDS)
                    time.sleep(1.2)
                live = watcher.report()
                truth = slow_mix.command_seconds(client), client("SLOWLOG", "GET", -1)
                hot = keys_by_time(client) if has_hotkeys else []
                for source, report in ("live", live), ("file", analyze(path)):
                    row(title, mix, source, *judge(report, *truth, hot))


def healthy(rounds: int) -> None:
    """Forty seconds a round, so ten minutes each by default."""
    heading("redis-benchmark, with a BGSAVE every 5 s", "Minutes", "Commands accused", "The server's own stalls")
    for pipeline in (1, 16):
        with cgroup() as group, redis(group) as server, agent(f"--cgroup={group}") as watcher:
            load = [program("redis-benchmark"), "-p", server.port, "-l", "-r", 1_000_000, "-P", pipeline]
            with running(load), server.client() as client:
                for _ in range(rounds * 8):
                    time.sleep(5)
                    client("BGSAVE")
            slow = [each for each in watcher.episodes() if each["kind"] == "slow"]
        accused = sorted({each["command"] for each in slow if "command" in each})
        stalls = sum(each["calls"] for each in slow if each["subject"] == "server")
        row(f"Pipeline {pipeline}", f"{rounds * 40 / 60:.0f}", ", ".join(accused) or "none", stalls)
