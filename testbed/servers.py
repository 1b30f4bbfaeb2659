"""A private Redis or Valkey, and an agent that watches only that."""
import json
import re
import subprocess
import tempfile
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional, Sequence

from testbed.certificates import self_signed
from testbed.machine import CACHE, KEYHEAT, free_port, program, running, wait_for
from testbed.resp import Client

NEWER_SERVERS = {
    "redis8": CACHE / "redis-server/bin/redis-server",
    "valkey9": CACHE / "valkey-server/bin/valkey-server",
}
OPENSSL1_SERVER = CACHE / "redis-openssl1/bin/redis-server"


@dataclass
class Redis:
    port: int
    pid: int
    tls: bool = False

    def client(self, source: Optional[str] = None) -> Client:
        return Client(self.port, source=source, tls=self.tls)


@contextmanager
def redis(
    group: Optional[Path] = None, *options: Any, flavour: str = "system", port: int = 0, prefix: Sequence[Any] = ()
) -> Iterator[Redis]:
    port = port or free_port()
    # The child of a BGSAVE can outlive its server, and go on writing there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        binary = (NEWER_SERVERS | {"openssl1": OPENSSL1_SERVER}).get(flavour, Path(folder, "redis-server"))
        if flavour == "system":
            # The server is this program under another name. Its own package would start a service.
            binary.symlink_to(program("redis-check-rdb"))
        log = Path(folder, "log")
        command = [
            *prefix,
            binary,
            "--port",
            port,
            "--bind",
            "127.0.0.1",
            "--protected-mode",
            "no",
            "--save",
            "",
            "--dir",
            folder,
            "--logfile",
            log,
            *options,
        ]
        with running(command, group) as server:
            wait_for(lambda: "eady to accept" in log.read_text(), "Redis to start")
            yield Redis(port, server.pid)


@contextmanager
def tls_redis(
    group: Optional[Path], *options: Any, port: int = 0, plain_port: int = 0, **others: Any
) -> Iterator[Redis]:
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder:
        tls = ["--port", plain_port, "--tls-port", port, *self_signed(Path(folder, "pem")).server_options]
        with redis(group, *tls, *options, port=port, **others) as server:
            yield Redis(port, server.pid, tls=True)


def fetch(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as response:
        return str(response.read().decode())


@dataclass
class Agent:
    process: "subprocess.Popen[bytes]"
    folder: Path
    url: str = ""

    def get(self, path: str) -> str:
        return fetch(self.url + path)

    def report(self, top: int = 20) -> Any:
        return json.loads(self.get(f"/api/v1/report?top={top}"))

    def episodes(self) -> list[Any]:
        """Every finding so far: those that have ended, and those that last."""
        events = map(json.loads, self.output().splitlines())
        return [*(event for event in events if event.get("ended")), *self.report()["findings"]]

    def log(self) -> str:
        return (self.folder / "stderr").read_text()

    def output(self) -> str:
        return (self.folder / "stdout").read_text()


@contextmanager
def agent(*flags: Any, prefix: Sequence[Any] = (), group: Optional[Path] = None) -> Iterator[Agent]:
    """Give it --cgroup, or use it in a network namespace of your own with --source=pcap."""
    with tempfile.TemporaryDirectory() as name, open(f"{name}/stdout", "wb") as out, open(
        f"{name}/stderr", "wb"
    ) as err:
        state = [f"--key-secret-file={name}/secret", f"--state-dir={name}"]
        command = [*prefix, KEYHEAT, "run", "--listen=127.0.0.1:0", *state, *flags]
        with running(command, group, stdout=out, stderr=err) as process:
            started = Agent(process, Path(name))

            def address() -> Optional[str]:
                if process.poll() is not None:
                    raise RuntimeError(started.log().strip())
                found = re.search(r"(http://\S+)/metrics", started.log())
                return found[1] if found else None

            started.url = wait_for(address, "the agent to listen")
            wait_for(lambda: started.get("/readyz"), "the agent to be ready")
            yield started


def analyze(*arguments: Any) -> Any:
    command = [str(KEYHEAT), "analyze", "--format=json", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
