"""What each observer costs a live Redis. Short runs with and without it alternate on one server."""
import os
import statistics
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Optional

from bench.decode import UNTUNED
from bench.rig import HEADLINE, OFF_SERVER_CORE, Workload, filled, heading, percent, row, tcpdump
from testbed.machine import cgroup, cpu_seconds, running
from testbed.servers import NEWER_SERVERS, Agent, Redis, agent, redis

Observer = Callable[[Redis, Path], ContextManager[Optional[Agent]]]


def keyheat(*flags: str) -> Observer:
    def start(_: Redis, group: Path) -> ContextManager[Agent]:
        return agent(*(flags if "--source=pcap" in flags else [f"--cgroup={group}", *flags]), prefix=OFF_SERVER_CORE)

    return start


@contextmanager
def dump(server: Redis, _: Path) -> Iterator[None]:
    with tcpdump(server.port, os.devnull, OFF_SERVER_CORE):
        yield


@contextmanager
def monitor(server: Redis, _: Path) -> Iterator[None]:
    with running([*OFF_SERVER_CORE, "redis-cli", "-p", server.port, "monitor"]):
        time.sleep(0.1)
        yield


@contextmanager
def hotkeys(server: Redis, _: Path) -> Iterator[None]:
    with server.client() as client:
        if client("HOTKEYS", "START", "METRICS", 2, "CPU", "NET") != b"OK":
            raise RuntimeError("HOTKEYS did not start")
        yield
        client("HOTKEYS", "STOP")


def compare(name: str, observer: Observer, workload: Workload, server: Redis, group: Path, rounds: int) -> None:
    commands = workload.live_commands

    def run(seed: int) -> dict[str, float]:
        before = cpu_seconds(server.pid)
        result = workload.send(server, commands, f"--seed={seed}")
        return {"cpu": cpu_seconds(server.pid) - before, "rate": commands / result["seconds"], "p99": result["p99"]}

    changes: dict[str, list[float]] = {"cpu": [], "rate": [], "p99": []}
    own: list[float] = []
    dropped = 0
    before = run(0)
    for number in range(rounds):
        with observer(server, group) as watcher:
            # Its tables and rings are touched for the first time here.
            workload.send(server, commands // 2, f"--seed={3 * number + 1}")
            start = cpu_seconds(watcher.process.pid) if watcher else 0
            watched = run(3 * number + 2)
            if watcher:
                time.sleep(0.13)
                own.append((cpu_seconds(watcher.process.pid) - start) / commands)
                dropped += watcher.report(0)["capture"]["dropped"]
        workload.send(server, commands // 2, f"--seed={3 * number + 1}")
        after = run(3 * number + 3)
        for measure, found in changes.items():
            found.append(2 * watched[measure] / (before[measure] + after[measure]))
        before = after
    row(
        name,
        workload.name,
        *map(percent, changes.values()),
        f"{statistics.median(own) * 1e9:,.0f} ns" if own else None,
        dropped if own else None,
    )


def table(observers: dict[str, Observer], rounds: int, flavour: str = "system") -> None:
    heading("Observer", "Load", "Redis's CPU", "Throughput", "p99", "Agent's CPU per command", "Dropped")
    for workload in HEADLINE:
        with filled(workload, flavour) as (server, group):
            for name, observer in observers.items():
                # MONITOR would buffer gigabytes of escaped values.
                if observer is not monitor or workload.value_bytes < 1000:
                    compare(name, observer, workload, server, group, rounds)


def headline(rounds: int) -> None:
    table({"keyheat, eBPF": keyheat()}, 3 * rounds)


def detection(flag: str, server: Redis, group: Path, rounds: int) -> None:
    heading(f"A key at twice its threshold, `{flag}`", "Found after", "Error of its rate")
    delays, errors = [], []
    for _ in range(min(rounds, 5)):
        with agent(f"--cgroup={group}", flag) as watcher, server.client() as client:
            start = time.time()
            for step in range(8000):
                client.pipeline([("SET", "hot", 1)] * 3)
                time.sleep(max(0.0, start + step / 2000 - time.time()))
            finding = next(found for found in watcher.report()["findings"] if found["reason"] == "qps")
        delays.append(finding["first_seen"] - start)
        errors.append(finding["value"] / 6000 - 1)
    row("The worst run", f"{max(delays):.1f} s", f"{max(errors, key=abs):+.0%}")


def sampled(rounds: int) -> None:
    table({"keyheat, `--sample=0.1`": keyheat("--sample=0.1")}, 2 * rounds)
    with cgroup() as group, redis(group) as server:
        detection("--sample=0.1", server, group, rounds)


def untuned(rounds: int) -> None:
    heading("Observer", "Load", "Redis's CPU", "Throughput", "p99", "Agent's CPU per command", "Dropped")
    for shape in UNTUNED:
        workload = replace(shape, live_commands=shape.commands // 15)
        with filled(workload) as (server, group):
            compare("keyheat, eBPF", keyheat(), workload, server, group, rounds)


def peers(rounds: int) -> None:
    table({"keyheat, pcap": keyheat("--source=pcap", "--interface=lo"), "tcpdump": dump, "MONITOR": monitor}, rounds)
    if NEWER_SERVERS["redis8"].exists():
        table({"HOTKEYS, on Redis 8": hotkeys}, rounds, "redis8")
