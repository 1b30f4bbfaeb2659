"""Memory, idle CPU, response times, and the cost to other traffic."""
import re
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable

from bench.rig import LARGE, OFF_SERVER_CORE, ON_SERVER_CORE, PIPELINED, filled, heading, percent, ratios, row
from testbed.machine import ROOT, cgroup, cpu_seconds, running
from testbed.servers import Agent, Redis, agent, redis

LOAD = ROOT / "build/bench/load"


def bystanders(rounds: int) -> None:
    heading("Other traffic in the watched cgroup", "Its owner's CPU")
    for kind, name in (("bulk", "One bulk stream"), ("short", "Short HTTP connections")):
        with cgroup() as group:

            def alone() -> float:
                with running(
                    [*ON_SERVER_CORE, sys.executable, ROOT / "bench/bystander.py", kind], group, stdout=subprocess.PIPE
                ) as child:
                    return float(child.communicate()[0])

            def watched() -> float:
                with agent(f"--cgroup={group}", prefix=OFF_SERVER_CORE):
                    return alone()

            row(name, percent(ratios(alone, watched, 2 * rounds)))


def memory(watcher: Agent) -> str:
    """Peak resident memory, with each ring counted once though it is mapped twice, and the kernel's maps."""
    process = Path(f"/proc/{watcher.process.pid}")
    peak = int(re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text())[0])
    mapped = sum(map(int, re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss:\s+(\d+)", (process / "smaps").read_text())))
    infos = [
        path.read_text()
        for path in (process / "fdinfo").iterdir()
        if "bpf" in str((process / "fd" / path.name).readlink())
    ]
    kernel = sum(int(size) for info in infos for size in re.findall(r"memlock:\s+(\d+)", info))
    return f"{(peak - mapped) / 1024 + kernel / 2**20:.0f} MiB"


def milliseconds(action: Callable[[], Any], rounds: int) -> str:
    def once() -> float:
        time.sleep(0.3)
        start = time.monotonic()
        action()
        return time.monotonic() - start

    return f"{statistics.median(once() for _ in range(rounds)) * 1000:.0f} ms"


def responses(name: str, watcher: Agent, rounds: int) -> None:
    row(
        f"Scrape and report, {name}",
        ", ".join(milliseconds(lambda: watcher.get(path), rounds) for path in ("/metrics", "/api/v1/report")),
    )


def hold(stack: ExitStack, server: Redis, connections: int) -> None:
    command = [LOAD, f"--port={server.port}", f"--connections={connections}", f"--commands={connections}", "--hold"]
    child = stack.enter_context(running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert child.stdout
    child.stdout.readline()


def footprint(rounds: int) -> None:
    heading("Measure", "Result")
    with cgroup() as group, redis(group, "--maxclients", 19000) as server, ExitStack() as stack:
        start = time.monotonic()
        watcher = stack.enter_context(agent(f"--cgroup={group}"))
        row("Start to ready", f"{time.monotonic() - start:.2f} s")
        before = cpu_seconds(watcher.process.pid)
        time.sleep(10)
        row("Idle", f"{(cpu_seconds(watcher.process.pid) - before) / 10:.2%} of a core, {memory(watcher)}")
        hold(stack, server, 10_000)
        for _ in range(5):
            PIPELINED.send(server, 10_000_000, "--mix=sweep")
        row("10,000 connections, 10 million keys", memory(watcher))
    for name, workload in (("pipeline 16", PIPELINED), ("10,000 big keys", LARGE)):
        with filled(workload) as (server, group), agent(f"--cgroup={group}") as watcher:
            flags = [f"--keys={workload.keys}", f"--value_bytes={workload.value_bytes}", *workload.flags]
            with running([LOAD, f"--port={server.port}", f"--commands={10**9}", *flags]):
                time.sleep(62 if workload is PIPELINED else 5)
                responses(name, watcher, rounds)
    for servers, connections in ((100, 10), (12, 16_700)):
        with cgroup() as group, agent(f"--cgroup={group}") as watcher, ExitStack() as stack:
            for _ in range(servers):
                server = stack.enter_context(redis(group, "--maxclients", 19000))
                hold(stack, server, connections)
                PIPELINED.send(server, 1_000_000 // servers)
            time.sleep(0.3)
            row(f"{servers} servers, {watcher.report(0)['capture']['connections']:,} connections", memory(watcher))
            if servers == 100:
                responses("100 servers", watcher, rounds)
