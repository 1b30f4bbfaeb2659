"""A flash sale: four shops read one product from a primary and a replica, each with its own agent, while a writer
that knows nothing of keyheat changes the price twice a second. Run it as root: python3 -m examples.flash_sale
"""
import re
import signal
import subprocess
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Callable

from testbed import stores
from testbed.machine import ROOT, cgroup, isolate_network, running, wait_for
from testbed.servers import Agent, Redis, agent, redis

SHOP = ROOT / "build/examples/shop"
KEY = "product:42"


@dataclass
class Phase:
    name: str
    start_ns: int
    end_ns: int
    gets_per_second: float
    worst_staleness_ms: float = 0


class Writer(threading.Thread):
    """The price is its own serial number, and the last argument of `command`."""

    def __init__(self, primary: Redis, command: tuple[str, ...] = ("SET", KEY)) -> None:
        super().__init__(daemon=True)
        self.primary, self.command = primary, command
        self.replaced_at: dict[int, int] = {}
        self.done = threading.Event()

    def run(self) -> None:
        with self.primary.client() as client:
            while not self.done.wait(0.5):
                price = len(self.replaced_at)
                client(*self.command, price + 1)
                self.replaced_at[price] = time.monotonic_ns()

    def staleness_ms(self, price: int, read_at: int) -> float:
        """A read is as stale as the time from the next write's reply to its own start."""
        return (read_at - self.replaced_at.get(price, read_at)) / 1e6


class Sale:
    def __init__(self, stack: ExitStack, store: stores.Store, seconds: float) -> None:
        self.store, self.seconds = store, seconds
        self.groups = [stack.enter_context(cgroup()) for _ in range(2)]
        primary = stack.enter_context(redis(self.groups[0], "--repl-diskless-sync-delay", 0))
        self.servers = [primary, stack.enter_context(redis(self.groups[1], "--replicaof", "127.0.0.1", primary.port))]
        self.stacks = [stack.enter_context(ExitStack()) for _ in self.groups]
        self.agents: dict[int, Agent] = {}
        with primary.client() as client:
            client("SET", KEY, 0)
            wait_for(lambda: int(client("WAIT", 1, 1000)), "the replica")
        self.writer = Writer(primary)
        self.writer.start()
        stack.callback(self.writer.join)
        stack.callback(self.writer.done.set)
        self.shops = [
            stack.enter_context(
                running([SHOP, store.url, server.port, KEY], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            for server in self.servers * 2
        ]

    def gets(self) -> int:
        total = 0
        for server in self.servers:
            with server.client() as client:
                total += sum(map(int, re.findall(rb"cmdstat_get:calls=(\d+)", client("INFO", "commandstats"))))
        return total

    def measure(self, name: str, action: Callable[[], None] = lambda: None) -> Phase:
        start, before = time.monotonic_ns(), self.gets()
        action()
        time.sleep(self.seconds)
        end = time.monotonic_ns()
        return Phase(name, start, end, (self.gets() - before) * 1e9 / (end - start))

    def restart_agents(self, pause: float = 2) -> None:
        for index, stack in enumerate(self.stacks):
            stack.close()
            time.sleep(pause)
            flags = [f"--cgroup={self.groups[index]}", f"--fleet={self.store.url}", "--fleet-servers=*"]
            self.agents[index] = stack.enter_context(agent(*flags))

    def fill_rings(self) -> None:
        stalled = self.agents[0]
        stalled.process.send_signal(signal.SIGSTOP)
        with self.servers[0].client() as client:
            for _ in range(150):
                client.pipeline([("EXISTS", "x" * 200)] * 1000)
        time.sleep(2)
        stalled.process.send_signal(signal.SIGCONT)
        wait_for(lambda: int(stalled.report()["capture"]["dropped"]), "the agent to notice its full ring")

    def restart_store(self) -> None:
        self.store.stop()
        time.sleep(2)
        self.store.start()

    def add_staleness(self, phases: list[Phase]) -> None:
        for shop in self.shops:
            for line in shop.communicate()[0].splitlines()[1:]:
                price, read_at = map(int, line.split())
                stale_ms = self.writer.staleness_ms(price, read_at)
                for phase in phases:
                    if phase.start_ns <= read_at < phase.end_ns:
                        phase.worst_staleness_ms = max(phase.worst_staleness_ms, stale_ms)


def run(store: stores.Store, seconds: float) -> list[Phase]:
    with ExitStack() as stack:
        sale = Sale(stack, store, seconds)
        wait_for(sale.gets, "the shops to open")
        phases = [sale.measure("No agents")]
        sale.restart_agents(pause=0)
        wait_for(lambda: KEY in store.cli("list").stdout, "the key to become hot")
        wait_for(lambda: "keyheat_fleet_in_doubt 0" in sale.agents[1].get("/metrics"), "the agents to settle")
        phases += [
            sale.measure("Agents running"),
            sale.measure("An agent stopped until its ring is full", sale.fill_rings),
            sale.measure("Rolling restart of the agents", sale.restart_agents),
            sale.measure("Restart of the store", sale.restart_store),
        ]
        sale.add_staleness(phases)
    return phases


def print_table(phases: list[Phase]) -> None:
    print("\n| Flash sale | GETs a second on Redis | Load removed | Worst staleness |\n|---|---|---|---|")
    for phase in phases:
        removed = 1 - phase.gets_per_second / phases[0].gets_per_second
        print(f"| {phase.name} | {phase.gets_per_second:,.0f} | {removed:.2%} | {phase.worst_staleness_ms:,.0f} ms |")


if __name__ == "__main__":
    isolate_network()
    with stores.store() as single:
        print_table(run(single, 5))
