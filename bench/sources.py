"""What the TLS probes cost a live Redis, and how fast the DPDK source decodes."""
import statistics
import subprocess
from contextlib import nullcontext
from typing import Any, ContextManager

from bench.decode import recording
from bench.overhead import detection
from bench.rig import OFF_SERVER_CORE, ON_SERVER_CORE, PLAIN, heading, percent, row
from testbed.machine import ROOT, cgroup, cpu_seconds
from testbed.servers import Redis, agent, analyze, tls_redis


def run(server: Redis, options: str) -> tuple[float, float]:
    """Redis's CPU seconds, and the p99 latency."""
    before = cpu_seconds(server.pid)
    command = f"redis-benchmark --tls --insecure -p {server.port} --csv -r 100000 -d 100 -t set {options}"
    last = subprocess.check_output([*OFF_SERVER_CORE, *command.split()], text=True).splitlines()[-1]
    return cpu_seconds(server.pid) - before, float(last.split(",")[6].strip('"'))


def tls(rounds: int) -> None:
    heading("TLS", "Load", "Redis's CPU", "p99")
    with cgroup() as group, tls_redis(group, prefix=ON_SERVER_CORE) as server:
        for load, options in (("SET, 100 B", "-c 20 -n 40000"), ("Pipeline 16", "-c 20 -n 300000 -P 16")):
            for flags in (["--tls"], ["--tls", "--sample=1"]):

                def measure(is_watched: bool) -> tuple[float, float]:
                    watcher: ContextManager[Any] = agent(f"--cgroup={group}", *flags, prefix=OFF_SERVER_CORE)
                    with watcher if is_watched else nullcontext():
                        return run(server, options)

                runs = [measure(number % 2 == 1) for number in range(2 * rounds * (1 if len(flags) > 1 else 2) + 1)]
                triples = list(zip(runs[::2], runs[1::2], runs[2::2]))
                changes = ([2 * on[part] / (a[part] + b[part]) for a, on, b in triples] for part in (0, 1))
                row(f"`{' '.join(flags)}`", load, *map(percent, changes))
        detection("--tls", server, group, rounds)


def dpdk(rounds: int) -> None:
    heading("DPDK, from memory", "Packets per CPU-second")
    path = recording(PLAIN)
    runs = [subprocess.check_output([ROOT / "build/bench/dpdk_bench", path]).split() for _ in range(rounds)]
    if {int(commands) for _, commands in runs} != {analyze(path)["servers"][0]["commands"]}:
        raise RuntimeError("the DPDK source and `analyze` count differently")
    row(PLAIN.name, f"{statistics.median(float(rate) for rate, _ in runs) / 1e6:.1f} million")
