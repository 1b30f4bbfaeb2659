"""What all benchmarks share: a Redis on one core, a load on another, and medians of interleaved runs."""
import json
import os
import resource
import signal
import statistics
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence

from testbed.machine import ROOT, cgroup, program, running
from testbed.servers import Redis, redis

CORES = sorted(os.sched_getaffinity(0))
ON_SERVER_CORE = ["taskset", "-c", str(CORES[0])]
OFF_SERVER_CORE = ["taskset", "-c", ",".join(map(str, CORES[1:]))]


@dataclass
class Workload:
    name: str
    commands: int  # In a capture file.
    flags: list[str] = field(default_factory=list)
    keys: int = 1_000_000
    value_bytes: int = 100
    live_commands: int = 0  # In one live run.

    def send(self, server: Redis, commands: int, *flags: str) -> list[dict[str, float]]:
        """Returns a result for each server."""
        command = [
            *OFF_SERVER_CORE,
            str(ROOT / "build/bench/load"),
            f"--port={server.port}",
            f"--commands={commands}",
            f"--keys={self.keys}",
            f"--value_bytes={self.value_bytes}",
            *self.flags,
            *flags,
        ]
        return [json.loads(line) for line in subprocess.check_output(command).splitlines()]


PLAIN = Workload("GET/SET, 100 B", 1_500_000, live_commands=80_000)
PIPELINED = Workload("Pipeline 16", 4_000_000, ["--pipeline=16"], live_commands=400_000)
LARGE = Workload("100 KB values", 15_000, keys=10_000, value_bytes=100_000, live_commands=12_000)
HEADLINE = [PLAIN, PIPELINED, LARGE]


@contextmanager
def filled(workload: Workload, flavour: str = "system") -> Iterator[tuple[Redis, Path]]:
    with cgroup() as group, redis(group, "--maxclients", 15000, flavour=flavour, prefix=ON_SERVER_CORE) as server:
        workload.send(server, workload.keys, "--mix=fill", "--pipeline=16", "--connections=4", "--noreconnect")
        with server.client() as client:
            client("RPUSH", "list", *["x" * 20] * 2000)
        yield server, group


@contextmanager
def tcpdump(port: int, path: Any, prefix: Sequence[str] = ()) -> Iterator["subprocess.Popen[bytes]"]:
    command = [
        *prefix,
        program("tcpdump"),
        "-i",
        "lo",
        "-Z",
        "root",
        "-B",
        1 << 20 if path != os.devnull else 65536,
        "-w",
        path,
        "port",
        port,
    ]
    with running(command, stderr=subprocess.PIPE) as child:
        assert child.stderr
        child.stderr.readline()
        yield child
        child.send_signal(signal.SIGINT)
        child.wait()


def cost(command: Sequence[Any]) -> tuple[float, float]:
    """The CPU seconds and the peak resident MiB of a command."""
    with running(command, stderr=subprocess.DEVNULL) as child:
        usage: resource.struct_rusage
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise RuntimeError(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def ratios(base: Callable[[], float], other: Callable[[], float], rounds: int) -> list[float]:
    """Each run of `other` over the mean of the runs of `base` on either side of it."""
    found = []
    before = base()
    for _ in range(rounds):
        value, after = other(), base()
        found.append(2 * value / (before + after))
        before = after
    return found


def percent(values: Sequence[float]) -> str:
    """The median change, and a 95% interval for that median."""
    ordered = sorted(values)
    rank = max(0, int(len(ordered) / 2 - 0.98 * len(ordered) ** 0.5))
    return f"{statistics.median(ordered) - 1:+.1%} ±{(ordered[-1 - rank] - ordered[rank]) * 50:.1f}"


def row(*cells: Optional[object]) -> None:
    print("| " + " | ".join("" if cell is None else str(cell) for cell in cells) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
