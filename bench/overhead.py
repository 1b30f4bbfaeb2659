"""What each observer costs a live Redis. Two servers share a core and are loaded in turns; only one is watched."""
import os
import statistics
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Optional, Sequence

from bench.decode import UNTUNED
from bench.rig import HEADLINE, OFF_SERVER_CORE, Workload, filled, heading, percent, row, tcpdump
from testbed.machine import cgroup, cpu_seconds, running
from testbed.servers import NEWER_SERVERS, Agent, Redis, agent, redis

Observer = Callable[[Redis, Path], ContextManager[Optional[Agent]]]
Pair = tuple[tuple[Redis, Path], ...]


def keyheat(*flags: str) -> Observer:
    def start(_: Redis, group: Path) -> ContextManager[Agent]:
        return agent(f"--cgroup={group}", *flags, prefix=OFF_SERVER_CORE)

    return start


def pcap(server: Redis, _: Path) -> ContextManager[Agent]:
    return agent("--source=pcap", "--interface=lo", f"--ports={server.port}", prefix=OFF_SERVER_CORE)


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


def compare(name: str, observer: Observer, workload: Workload, pair: Pair, rounds: int) -> None:
    """The ratio of the watched server to the other, with each watched in turn so that their own difference cancels."""
    changes: dict[str, list[float]] = {"cpu": [], "rate": [], "p99": []}
    shares, dropped = [], 0
    for number in range(rounds):
        both = dict.fromkeys(changes, 1.0)
        for (watched, group), (other, _) in (pair, pair[::-1]):
            with observer(watched, group) as watcher:
                flags = [f"--other_port={other.port}", f"--seed={number}"]
                # The agent's tables and rings are touched for the first time here.
                workload.send(watched, workload.live_commands, *flags)
                pids = [watched.pid, other.pid, *([watcher.process.pid] if watcher else [])]
                before = [cpu_seconds(pid) for pid in pids]
                results = workload.send(watched, 2 * workload.live_commands, *flags)
                time.sleep(0.13)
                cpu = [cpu_seconds(pid) - was for pid, was in zip(pids, before)]
                if watcher:
                    shares.append(cpu[2] / cpu[0])
                    dropped += watcher.report(0)["capture"]["dropped"]
            for result, seconds in zip(results, cpu):
                result.update(cpu=seconds / result["commands"], rate=result["commands"] / result["seconds"])
            for measure in both:
                both[measure] *= results[0][measure] / results[1][measure]
        for measure, found in changes.items():
            found.append(both[measure] ** 0.5)
    own = f"{statistics.median(shares):.1%}" if shares else None
    row(name, workload.name, *map(percent, changes.values()), own, dropped if shares else None)


def table(
    observers: dict[str, Observer], rounds: int, flavour: str = "system", workloads: Sequence[Workload] = HEADLINE
) -> None:
    heading("Observer", "Load", "Redis's CPU", "Throughput", "p99", "Agent's CPU over Redis's", "Dropped")
    for workload in workloads:
        with filled(workload, flavour) as first, filled(workload, flavour) as second:
            for name, observer in observers.items():
                # MONITOR would buffer gigabytes of escaped values.
                if observer is not monitor or workload.value_bytes < 1000:
                    compare(name, observer, workload, (first, second), rounds)


def headline(rounds: int) -> None:
    table({"keyheat, eBPF": keyheat()}, rounds)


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
    table({"keyheat, `--sample=0.1`": keyheat("--sample=0.1")}, rounds)
    with cgroup() as group, redis(group) as server:
        detection("--sample=0.1", server, group, rounds)


def untuned(rounds: int) -> None:
    workloads = [replace(shape, live_commands=shape.commands // 15) for shape in UNTUNED]
    table({"keyheat, eBPF": keyheat()}, rounds, workloads=workloads)


def peers(rounds: int) -> None:
    table({"keyheat, pcap": pcap, "tcpdump": dump, "MONITOR": monitor}, rounds)
    if NEWER_SERVERS["redis8"].exists():
        table({"HOTKEYS, on Redis 8": hotkeys}, rounds, "redis8")
