"""An incident drill: skewed background load that hides one of each problem, each with its own client."""
import random
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, takewhile
from typing import Callable, Iterator, Sequence

from testbed.resp import Client, Word
from testbed.servers import Redis

CLIENTS = {
    "web": "127.0.0.10",
    "checkout": "127.0.0.11",
    "reports": "127.0.0.12",
    "search": "127.0.0.13",
    "importer": "127.0.0.14",
}

# What the default rules must find, and who did it.
VERDICTS = {
    ("product:42", "qps"): "checkout",
    ("product:42", "share"): "checkout",
    ("report:daily", "bandwidth"): "reports",
    ("report:daily", "string_bytes"): "reports",
    ("coupon:expired", "misses"): "search",
    ("import:queue", "elements"): "importer",
    ("catalog:all", "total_bytes"): "importer",
}

_STEP = 0.02
_STEPS = 150


def prepare(server: Redis) -> None:
    """Data that is there before anyone watches."""
    with server.client() as client:
        client.pipeline([("SET", f"user:{number}:profile", "x" * 100) for number in range(2000)])
        client("SET", "product:42", "x" * 200)
        client("SET", "report:daily", "x" * 400_000)
        client.pipeline([("HSET", "catalog:all", f"item{number}", "x" * 4000) for number in range(400)])


def add_feed(server: Redis) -> None:
    with server.client() as client:
        client("EVAL", "for i = 1, 100000 do redis.call('RPUSH', KEYS[1], i * 7919 % 100003) end", 1, "feed:all")


def sort_feed(
    server: Redis, goes_on: Callable[[], bool], on_connect: Callable[[Client], None] = lambda client: None
) -> None:
    """A slow command to run beside the drill, after add_feed(). It takes a quarter of the server's time."""
    # The tutorial disconnects it.
    with server.client("127.0.0.15") as client, suppress(ConnectionError):
        on_connect(client)
        client("CLIENT", "SETNAME", "report-cron")
        while goes_on():
            start = time.monotonic()
            client("SORT", "feed:all", "ALPHA", "LIMIT", 0, 10)
            time.sleep(3 * (time.monotonic() - start))


def _commands(step: int, chance: random.Random) -> dict[str, Sequence[Sequence[Word]]]:
    users = [int(2000 ** chance.random()) for _ in range(30)]
    commands: dict[str, Sequence[Sequence[Word]]] = {"web": [("GET", f"user:{user}:profile") for user in users]}
    if step >= _STEPS // 5:
        commands["checkout"] = [("GET", "product:42")] * 120
        commands["reports"] = [("GET", "report:daily")]
        commands["search"] = [("GET", "coupon:expired")] * 18
        commands["importer"] = [("RPUSH", "import:queue", *range(50 if step < _STEPS else 1))]
    if step == _STEPS // 2:
        commands["importer"] = [("HGETALL", "catalog:all")]
    return commands


def run(
    server: Redis,
    on_connect: Callable[[Client], None] = lambda client: None,
    goes_on: Callable[[], bool] = lambda: False,
) -> None:
    """Takes three seconds, and then for as long as `goes_on`."""
    chance = random.Random(1)
    with ExitStack() as stack:
        clients = {name: stack.enter_context(server.client(address)) for name, address in CLIENTS.items()}
        for name, client in clients.items():
            on_connect(client)
            client("CLIENT", "SETNAME", name)
        start = time.monotonic()
        for step in takewhile(lambda step: step < _STEPS or goes_on(), count()):
            for name, commands in _commands(step, chance).items():
                clients[name].pipeline(commands)
            time.sleep(max(0.0, start + (step + 1) * _STEP - time.monotonic()))


@contextmanager
def going_on(server: Redis, with_feed: bool = False) -> Iterator[None]:
    """The drill, in the background, for ten minutes at most."""
    over = threading.Event()
    deadline = time.monotonic() + 600

    def goes_on() -> bool:
        return not over.is_set() and time.monotonic() < deadline

    threads = [threading.Thread(target=lambda: run(server, goes_on=goes_on))]
    if with_feed:
        threads.append(threading.Thread(target=sort_feed, args=(server, goes_on)))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        over.set()
        for thread in threads:
            thread.join()
