"""The Java and Go libraries: a cached read, a cold read, and a sale beside Jedis's and rueidis's own caches.

Each language has a program that takes MODE STORE_URL PORT AMOUNT. In the modes `plain`, `keyheat` and `tracking` it
makes 20,000 reads a second: half are HGETs of the sale's key, and half are GETs of a million keys, each as likely as
the inverse of its rank. It prints "warm" after 4 s, its heap after AMOUNT more seconds' worth, and at the end of its
input when a read of each price last began. In the mode `cold` it reads AMOUNT random keys with keyheat and as many
without, in turn on one connection, and prints the median times of the second half.
"""
import os
import re
import statistics
import subprocess
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Iterator

from bench.fleet import RULES
from bench.rig import OFF_SERVER_CORE, ON_SERVER_CORE, heading, row
from examples.flash_sale import Writer
from testbed import stores
from testbed.machine import ROOT, cgroup, cpu_seconds, running
from testbed.servers import Redis, agent, redis

BUILT = ROOT / "build/libraries-bench"
JAVA = ["java", "-XX:+UseSerialGC", "-cp", f"{BUILT}/java/*"]
PROGRAMS = {"Java": [*JAVA, "io.keyheat.bench.Sale"], "Go": [f"{BUILT}/sale"]}
MICROBENCHMARKS = {
    "Java": [*JAVA, "-Xbatch", "org.openjdk.jmh.Main", *"-bm avgt -tu ns -f 1 -wi 4 -w 1 -i 200 -r 1ms".split()],
    "Go": [f"{BUILT}/cached.test", *"-test.bench . -test.count 4 -test.benchtime 500000x".split()],
}
SALE_SECONDS = 30
SALE_READS = SALE_SECONDS * 10_000  # Of the sale's key, and as many of the others.


def build() -> None:
    subprocess.run([ROOT / "scripts/libraries.sh", "--bench"], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def catalogue() -> Iterator[tuple[Redis, Path]]:
    """Jedis's own cache needs Redis 7.4 or later."""
    options = ("--enable-debug-command", "local")
    with cgroup() as group, redis(group, *options, flavour="redis8", prefix=ON_SERVER_CORE) as server:
        with server.client() as client:
            client("DEBUG", "POPULATE", 1_000_000, "product", 100)
            client("HSET", "product:sale", "price", 0)
        yield server, group


def new_fleet(stack: ExitStack, group: Path, has_agent: bool) -> stores.Store:
    store = stack.enter_context(stores.store())
    store.cli("rules", "-", input=RULES, check=True)
    if has_agent:
        stack.enter_context(agent(f"--cgroup={group}", f"--fleet={store.url}", "--fleet-servers=*"))
    return store


def info(server: Redis, field: str) -> int:
    with server.client() as client:
        return sum(map(int, re.findall(rf"\n{field}[:=](\d+)", client("INFO", "all").decode())))


def iterations(output: str) -> Iterator[tuple[str, float]]:
    """Each benchmark's name and time, from the output of JMH or of `go test`."""
    name = ""
    for line in output.splitlines():
        if named := re.match(r"(?:Benchmark|# Benchmark: \S+\.)(\w+)", line):
            name = named[1].lower()
        if timed := re.match(r"(?:Benchmark|Iteration).*\s([\d.]+) ns/op", line):
            yield name, float(timed[1])


def cached_reads(rounds: int) -> None:
    build()
    names = ["bare", "barewithexpiry", "getorload", "clientalone", "wrapped"]
    heading("A cached read", "Bare look-up", "With expiry", "`getOrLoad`", "Jedis or go-redis alone", "`get`, wrapped")
    with catalogue() as (server, _), stores.store() as store:
        store.cli("pin", *(f"product:{key}" for key in range(1000)), check=True)
        for language, command in MICROBENCHMARKS.items():
            times = defaultdict(list)
            for _ in range(min(rounds, 3)):
                settings = {**os.environ, "STORE": store.url, "PORT": str(server.port)}
                output = subprocess.run(command, env=settings, capture_output=True, text=True, check=True).stdout
                for name, nanoseconds in iterations(output):
                    times[name].append(nanoseconds)
            # JMH's iterations are so short that other processes leave a good share of them undisturbed.
            row(language, *(f"{statistics.quantiles(times[name], n=4)[0]:.0f} ns" for name in names))


def cold_reads(rounds: int) -> None:
    build()
    heading("A cold read", "Round trip", "Added", "Share")
    with catalogue() as (server, group):
        for language, program in PROGRAMS.items():
            for has_agent in (True, False):
                with ExitStack() as stack:
                    store = new_fleet(stack, group, has_agent)
                    store.cli("pin", *(f"hot:{key}" for key in range(1000)), check=True)
                    command = [*OFF_SERVER_CORE, *program, "cold", store.url, str(server.port), "50000"]
                    runs = [subprocess.check_output(command, stderr=subprocess.DEVNULL) for _ in range(min(rounds, 3))]
                pairs = [tuple(map(int, output.split())) for output in runs]
                plain, wrapped = sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]
                row(
                    f"{language}, {'with an' if has_agent else 'no'} agent",
                    f"{plain / 1000:.1f} µs",
                    f"{wrapped - plain} ns",
                    f"{wrapped / plain - 1:.1%}",
                )


def sell(stack: ExitStack, program: list[str], mode: str, has_agent: bool) -> list[str]:
    server, group = stack.enter_context(catalogue())
    store = new_fleet(stack, group, has_agent)
    servers = [server, store.nodes[store.ports[0]]]
    writer = Writer(server, ("HSET", "product:sale", "price"))
    writer.start()
    stack.callback(writer.join)
    stack.callback(writer.done.set)
    memory = [info(each, "used_memory") for each in servers]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    shop = stack.enter_context(running([*program, mode, store.url, server.port, SALE_SECONDS], **pipes))
    assert shop.stdout

    def usage() -> list[float]:
        calls = [info(server, f"cmdstat_{command}:calls") for command in ("hget", "get")]
        return [*calls, *(cpu_seconds(process.pid) for process in servers), cpu_seconds(shop.pid)]

    shop.stdout.readline()
    before, first_price = usage(), len(writer.replaced_at)
    heap = int(shop.stdout.readline())
    sale, others, *cpu = (now - then for now, then in zip(usage(), before))
    growth = [(info(each, "used_memory") - then) / 2**20 for each, then in zip(servers, memory)]
    reads = [tuple(map(int, line.split())) for line in shop.communicate()[0].splitlines()]
    stale = [max(0, writer.staleness_ms(price, at)) for price, at in reads if price >= first_price]
    return [
        f"{1 - sale / SALE_READS:.2%}",
        f"{1 - (sale + others) / SALE_READS / 2:.0%}",
        f"{statistics.median(stale):.0f} ms; {max(stale):.0f} ms",
        f"{cpu[0]:.1f} s; {growth[0]:.1f} MiB",
        f"{cpu[1]:.1f} s; {growth[1]:.1f} MiB" if mode == "keyheat" else "",
        f"{cpu[2]:.1f} s; {heap / 2**20:.1f} MiB",
    ]


def sale(rounds: int) -> None:
    build()
    heading(
        "A sale",
        "Sale key's reads removed",
        "All reads removed",
        "Staleness: median; worst",
        "Redis: CPU; added memory",
        "Store: CPU; added memory",
        "Application: CPU; heap",
    )
    for language, client, peer in (("Java", "Jedis", "Jedis's own cache"), ("Go", "go-redis", "rueidis's own cache")):
        for name, mode, has_agent in (
            (f"{client}, no cache", "plain", False),
            (f"{client} and keyheat", "keyheat", True),
            (f"{client} and keyheat, no agent", "keyheat", False),
            (peer, "tracking", False),
        ):
            with ExitStack() as stack:
                row(name, *sell(stack, PROGRAMS[language], mode, has_agent))
