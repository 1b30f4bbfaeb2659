"""Whether healthy, busy applications page anybody under the default rules."""
import random
import time
from contextlib import ExitStack

from bench.rig import heading, row
from testbed.applications import bullmq, repeating, rq
from testbed.machine import cgroup
from testbed.resp import Client, Word
from testbed.servers import agent, redis


def visit(client: Client) -> None:
    """A hundred requests, each with a session, a rate limiter, a cache that misses a third of the time, and a lock."""
    commands: list[tuple[Word, ...]] = []
    for _ in range(100):
        user, item = int(5000 ** random.random()), random.randrange(3000)
        commands += [("GET", f"sess:{user}"), ("EXPIRE", f"sess:{user}", 600), ("GET", f"item:{item}")]
        commands += [("INCR", f"limit:{user}"), ("EXPIRE", f"limit:{user}", 1)]
    commands += [("SET", "lock:stock", "token", "NX", "PX", 5000), ("DEL", "lock:stock"), ("PUBLISH", "news", "x")]
    client.pipeline(commands)


def healthy(rounds: int) -> None:
    """Forty seconds a round, so ten minutes by default."""
    heading("Application", "Commands a second", "Findings", "Warning or critical")
    with ExitStack() as stack:
        start = stack.enter_context
        group = start(cgroup())
        servers = {name: start(redis(group)) for name in ("BullMQ", "RQ", "Sessions, limiter, cache, lock")}
        jobs, reports, web = servers.values()
        client = start(web.client())
        client.pipeline([("SET", f"sess:{user}", "x" * 300) for user in range(5001)])
        client.pipeline([("SET", f"item:{item}", "x" * 1000) for item in range(2000)])
        watcher = start(agent(f"--cgroup={group}"))
        start(bullmq(jobs.port, 1700))
        start(rq(reports.port, 100))
        start(repeating(lambda _: visit(client)))
        time.sleep(rounds * 40)
        episodes, report = watcher.episodes(), watcher.report()
    span = report["capture"]["to"] - report["capture"]["from"]
    for name, server in servers.items():
        label = f"127.0.0.1:{server.port}"
        own = {
            (f"{each['subject']} {each['reason']}", each["severity"]) for each in episodes if each["server"] == label
        }
        commands = sum(each["commands"] for each in report["servers"] if each["server"] == label)
        paging = sorted({what for what, severity in own if severity != "info"})
        row(name, f"{commands / span:,.0f}", ", ".join(sorted({what for what, _ in own})), ", ".join(paging) or "none")
