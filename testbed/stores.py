"""A private store for a fleet, single or a cluster, that can be stopped and started again."""
import json
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator, Optional

from testbed.machine import KEYHEAT, ROOT, free_port, wait_for
from testbed.resp import Client, ReplyError
from testbed.servers import Redis, redis

SCRIPT = (ROOT / "fleet/store/fleet.lua").read_text()


class Store:
    def __init__(self, folder: str, shards: int, replicas: int, options: tuple[Any, ...], flavour: str) -> None:
        self.nodes: dict[int, Redis] = {}
        self._stacks: dict[int, ExitStack] = {}
        self._flavour = flavour
        self._shards = shards
        self._options = {free_port(): list(options) for _ in range(shards + replicas)}
        self.ports = list(self._options)
        self.url = f"redis://127.0.0.1:{self.ports[0]}"
        self._bus = free_port()
        for port in self.ports if shards > 1 else []:
            self._options[port] += [
                *("--cluster-enabled", "yes", "--cluster-config-file", f"{folder}/{port}.conf"),
                *("--cluster-port", self._bus if port == self.ports[0] else free_port()),
                *("--repl-diskless-sync-delay", 0),
            ]

    def start(self, *ports: int) -> None:
        for port in ports or self.ports:
            self._stacks[port] = ExitStack()
            self.nodes[port] = self._stacks[port].enter_context(
                redis(None, *self._options[port], flavour=self._flavour, port=port)
            )

    def stop(self, *ports: int) -> None:
        """Kills them, so that all data is lost."""
        for port in ports or list(self.nodes):
            self._stacks.pop(port).close()
            del self.nodes[port]

    def ask(self, port: int, *words: Any) -> Any:
        with Client(port) as client:
            return client(*words)

    def ask_all(self, *words: Any) -> list[Any]:
        return [self.ask(port, *words) for port in self.nodes]

    def form_cluster(self) -> None:
        """The replicas follow the first shard, which has the home part."""
        for shard, port in enumerate(self.ports):
            if shard < self._shards:
                first, end = (16384 * place // self._shards for place in (shard, shard + 1))
                self.ask(port, "CLUSTER", "ADDSLOTSRANGE", first, end - 1)
            self.ask(port, "CLUSTER", "MEET", "127.0.0.1", self.ports[0], self._bus)
        primary = self.ask(self.ports[0], "CLUSTER", "MYID")
        for port in self.ports[self._shards :]:
            wait_for(lambda: bool(self.ask(port, "CLUSTER", "REPLICATE", primary) == b"OK"), "the replica")
        wait_for(lambda: all(b"state:ok" in info for info in self.ask_all("CLUSTER", "INFO")), "the cluster", 60)

    def cli(self, *arguments: Any, **options: Any) -> "subprocess.CompletedProcess[str]":
        command = [str(KEYHEAT), "fleet", *map(str, arguments), f"--fleet={self.url}"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


@contextmanager
def store(*options: Any, shards: int = 1, replicas: int = 0, flavour: str = "system") -> Iterator[Store]:
    with tempfile.TemporaryDirectory() as folder:
        made = Store(folder, shards, replicas, options, flavour)
        try:
            made.start()
            if shards > 1:
                made.form_cluster()
            yield made
        finally:
            made.stop()


class Script:
    """Calls the store's script on a single server."""

    def __init__(self, client: Client, fleet: str = "default", part: str = "all") -> None:
        self.client = client
        self.key = f"keyheat:{fleet}:{{{part}}}"
        self.hash = client("SCRIPT", "LOAD", SCRIPT)

    def __call__(self, op: str, **fields: Any) -> Any:
        reply = self.client("EVALSHA", self.hash, 1, self.key, json.dumps({"format": 1, "op": op, **fields}))
        return reply if isinstance(reply, ReplyError) else json.loads(reply)


class Events:
    """A subscriber to a fleet's events."""

    def __init__(self, client: Client, fleet: str = "default") -> None:
        self.client = client
        client("SUBSCRIBE", f"keyheat:{fleet}:events")

    def next(self, seconds: float = 20) -> Optional[Any]:
        self.client.socket.settimeout(max(seconds, 0.001))
        try:
            return json.loads(self.client.receive()[2])
        except TimeoutError:
            return None

    def until(self, kind: str, key: Optional[str] = None) -> list[tuple[str, Optional[str]]]:
        """Each event and key, up to the end of the first message that has this one."""
        seen: list[tuple[str, Optional[str]]] = []
        deadline = time.monotonic() + 20
        while (kind, key) not in seen:
            event = self.next(deadline - time.monotonic())
            if event is None:
                raise TimeoutError(f"no {kind} of {key} came, only {seen}")
            seen += [(event["event"], name) for name in event.get("keys", [None])]
        return seen
