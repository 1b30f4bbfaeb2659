"""What the TLS probes cost an application, and how long they hold up a fork."""
import os
import signal
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bench.rig import heading, percent, row
from testbed.machine import cgroup, cpu_seconds, wait_for
from testbed.servers import agent, redis, tls_redis
from testbed.tls_apps import App, app, command_of

# The runtime, its library, and the rounds that take it some tens of milliseconds.
APPLICATIONS = [("node", "ioredis", 40), ("python", "client", 10), ("go", "client", 60)]
LARGE_REDIS_GIB = 4
# An agent that waits for a core takes its probes out late. This stands for a host that has one to spare.
PROMPT = ["nice", "-n", "-20"]


def cpu_ratio(watched: App, other: App, line: str) -> float:
    """The two work in turn, so that both meet the same noise."""
    before = [cpu_seconds(each.process.pid) for each in (watched, other)]
    for _ in range(20):
        watched(line)
        other(line)
    first, second = (cpu_seconds(each.process.pid) - was for each, was in zip((watched, other), before))
    return first / second


def applications(rounds: int) -> None:
    heading("Added to the application's CPU", "The tap alone", "`--tls`", "`--tls --sample=1`")
    for runtime, library, length in APPLICATIONS:
        with ExitStack() as stack:
            stack.enter_context(tls_redis(None, "--bind", "0.0.0.0", port=6380))
            groups = [stack.enter_context(cgroup()) for _ in range(2)]
            apps = [stack.enter_context(app([*command_of(runtime), library, 6380, 8], group)) for group in groups]

            def ratios(index: int, flags: list[str], count: int) -> list[float]:
                with agent(f"--cgroup={groups[index]}", "--side=client", *flags, prefix=PROMPT) as watcher:
                    cpu_ratio(apps[index], apps[1 - index], f"k {length}")
                    if flags and not any(server["commands"] for server in watcher.report()["servers"]):
                        raise RuntimeError(f"{runtime} is not being read")
                    return [cpu_ratio(apps[index], apps[1 - index], f"k {length}") for _ in range(count)]

            def change(flags: list[str], count: int) -> str:
                """Each is watched in turn, which cancels any difference between the two."""
                return percent([(a * b) ** 0.5 for a, b in zip(ratios(0, flags, count), ratios(1, flags, count))])

            row(runtime, change([], rounds), change(["--tls"], rounds), change(["--tls", "--sample=1"], 2))


def fork_waits(stop: threading.Event, waits: list[float]) -> None:
    """Adds the milliseconds for which each fork slept: neither on a CPU nor in line for one."""

    def asleep() -> int:
        waiting = Path("/proc/thread-self/schedstat").read_text().split()[1]
        return time.monotonic_ns() - time.thread_time_ns() - int(waiting)

    while not stop.wait(0.005):
        before = asleep()
        if (child := os.fork()) == 0:
            os._exit(0)
        waits.append((asleep() - before) / 1e6)
        os.waitpid(child, 0)


def forks(rounds: int) -> None:
    heading("Another process's fork", "Redis's fork", "Forks", "Wait, p99", "Worst", "Waits over 10 ms", "BGSAVEs")
    with cgroup() as group, tls_redis(group), redis(None, "--enable-debug-command", "yes") as large:
        client = large.client()
        for part in range(16 * LARGE_REDIS_GIB):
            client("DEBUG", "POPULATE", 64, f"part{part}", 1 << 20)

        def field(name: str) -> int:
            return int(client("INFO").decode().split(f"{name}:")[1].split()[0])

        def measure(name: str, flags: list[Any], saves: int) -> None:
            stop, waits = threading.Event(), list[float]()
            with agent(f"--cgroup={group}", *flags, prefix=PROMPT):
                (bystander := threading.Thread(target=fork_waits, args=(stop, waits))).start()
                for _ in range(saves):
                    time.sleep(0.33)
                    client("BGSAVE")
                    os.kill(int(Path(f"/proc/{large.pid}/task/{large.pid}/children").read_text()), signal.SIGUSR1)
                    wait_for(lambda: field("rdb_bgsave_in_progress") == 0, "the save to end")
                time.sleep(0 if saves else rounds / 2)
                stop.set()
                bystander.join()
            waits.sort()
            took = f"{field('latest_fork_usec') / 1000:.0f} ms" if saves else None
            p99, worst = (f"{waits[index]:.1f} ms" for index in (len(waits) * 99 // 100, -1))
            row(name, took, len(waits), p99, worst, sum(wait > 10 for wait in waits), saves)

        for saves in (0, 2 * rounds):
            measure("No `--tls`", [], saves // 3)
            measure("`--tls`", ["--tls"], saves)
