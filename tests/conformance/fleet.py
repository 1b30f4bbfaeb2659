"""A store for one scenario, with what an operator and an agent would do to it."""
import json
import threading
import time
from contextlib import contextmanager

from testbed import stores

RULES = """
rules:
  - {name: sale, prefix: "product:", count: 20, window: 10m}
  - {name: brief, prefix: "brief:", count: 3, window: 1s, hold: 1s}
ignore: [{prefix: "product:lock:"}]
"""


class Fleet:
    def __init__(self, store):
        self.store, self.url = store, store.url
        self.port = store.ports[0]

    def set_rules(self, rules=RULES):
        self.store.cli("rules", "-", input=rules, check=True)

    def pin(self, *keys):
        self.store.cli("pin", *keys, check=True)

    def listed(self):
        listing = self.store.cli("list", "--format=json").stdout or '{"keys": []}'
        return {entry["key"]: entry for entry in json.loads(listing)["keys"]}

    def call(self, op, **fields):
        """For a single store."""
        with self.store.nodes[self.port].client() as client:
            return stores.Script(client)(op, **{"sender": "test", "sent": time.monotonic_ns() // 10**6, **fields})

    def counted(self):
        """The names that have a window in a single store."""
        hashes = self.store.ask(self.port, "KEYS", "keyheat:default:{all}:*:*000")
        return {name.decode() for each in hashes for name in self.store.ask(self.port, "HKEYS", each)} - {"\\started"}

    @contextmanager
    def agent(self):
        """An agent's heartbeats, with no counts."""
        done = threading.Event()

        def beat():
            while not done.wait(0.1):
                self.call("report", sender="agent", side="server")

        self.call("report", sender="agent", side="server")
        thread = threading.Thread(target=beat)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
