"""A fleet member in Python, from the store protocol alone: a crawler limit and a cache, for one thread.

It takes a single store, and names that are printable text. Call sync() at least ten times a second.
"""
import json
import random
import time
import uuid
from collections import Counter
from pathlib import Path
from typing import Any, Callable

import redis  # type: ignore[import]

SCRIPT = Path(__file__).resolve().parent.parent / "fleet/store/fleet.lua"  # Or the output of `keyheat fleet script`.


def milliseconds() -> int:
    return time.monotonic_ns() // 1_000_000


def escape(key: str) -> str:
    return key.replace("\\", "\\\\")


class Member:
    def __init__(self, url: str, fleet: str = "default") -> None:
        store = redis.Redis.from_url(url, client_name="keyheat-fleet", socket_timeout=0.2)
        self.script, self.events = store.register_script(SCRIPT.read_text()), store.pubsub()
        self.db = store.connection_pool.connection_kwargs.get("db", 0)
        self.prefix, self.sender, self.batch = f"keyheat:{fleet}", uuid.uuid4().hex, 0
        self.counts: Counter[str] = Counter()
        self.since = milliseconds()
        self.hot: set[str] = set()
        self.values: dict[str, tuple[Any, int, float]] = {}
        self.position = (-1, -1)
        self.trusted_since = self.trusted_until = 0

    def count(self, key: str) -> None:
        if len(self.counts) < 2000 or escape(key) in self.counts:
            self.counts[escape(key)] += 1

    def is_hot(self, key: str) -> bool:
        return escape(key) in self.hot

    def get_or_load(self, key: str, load: Callable[[], Any]) -> Any:
        now = milliseconds()
        value, loaded_at, jitter = self.values.get(escape(key), (None, 0, 0.0))
        is_trusted = self.trusted_since <= loaded_at and now < self.trusted_until
        if now - loaded_at < jitter * (5000 if is_trusted else 1000):
            self.count(key)  # No agent sees a hit.
            return value
        value = load()
        if self.is_hot(key):
            self.values[escape(key)] = value, now, random.uniform(0.6, 1)
        return value

    def call(self, op: str, **fields: Any) -> Any:
        request = {"format": 1, "db": self.db, "op": op, **fields}
        return json.loads(self.script([f"{self.prefix}:{{all}}"], [json.dumps(request)]))

    def sync(self) -> None:
        reports = [field for key, amount in self.counts.items() for field in (key, amount, self.since)]
        self.counts, self.since, self.batch = Counter(), milliseconds(), self.batch + 1
        try:
            status = self.call("report", sender=self.sender, batch=self.batch, sent=self.since, accesses=reports)
            self.catch_up((status["epoch"], status["seq"]))
        except redis.RedisError:
            self.position, self.trusted_until = (-1, -1), 0
            return
        if self.trusted_until < self.since:
            self.trusted_since = self.since
        self.trusted_until = 0 if status["doubt"] else self.since + 1000

    def catch_up(self, position: tuple[int, int]) -> None:
        while self.events.subscribed and (message := self.events.get_message(timeout=0.1 * (self.position < position))):
            if message["type"] == "message":
                self.apply(json.loads(message["data"]))
        if self.position[0] == position[0] and self.position >= position:
            return
        # An event was missed, or the store is new: subscribe first, then list.
        self.events.reset()
        self.events.subscribe(f"{self.prefix}:events")
        self.events.get_message(timeout=0.2)
        pages = [self.call("list")]
        while pages[-1]["cursor"] != "0":
            pages.append(self.call("list", cursor=pages[-1]["cursor"]))
        self.hot = {key for page in pages for key in page.get("keys", [])}
        self.values = {key: value for key, value in self.values.items() if key in self.hot}
        self.position, self.trusted_until = (pages[0]["epoch"], pages[0]["seq"]), 0

    def apply(self, event: Any) -> None:
        if event.get("db", self.db) != self.db:
            return
        if (event.get("epoch"), event.get("seq", 0) - 1) == self.position:
            self.position = event["epoch"], event["seq"]
        if event["event"] == "hot":
            self.hot.update(event["keys"])
            return
        if event["event"] == "cold":
            self.hot.difference_update(event["keys"])
        for key in event.get("keys", list(self.values)):
            self.values.pop(key, None)
