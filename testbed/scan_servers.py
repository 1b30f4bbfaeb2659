"""Servers that only `keyheat scan` is tried on: a Sentinel, Kvrocks and twemproxy."""
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Sequence

from testbed.machine import CACHE, free_port, program, running, wait_for
from testbed.resp import Client
from testbed.servers import Redis

KVROCKS = CACHE / "kvrocks/bin/kvrocks"


@contextmanager
def _listening(command: Sequence[Any], port: int) -> Iterator[Redis]:
    with running(command) as process:
        with wait_for(lambda: Client(port), f"{command[0]} to listen") as client:
            client("PING")
        yield Redis(port, process.pid)


@contextmanager
def sentinel(*lines: str) -> Iterator[Redis]:
    """Takes lines of sentinel.conf."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        binary, settings = Path(folder, "redis-sentinel"), Path(folder, "sentinel.conf")
        binary.symlink_to(program("redis-check-rdb"))
        settings.write_text("\n".join([f"port {port}", "bind 127.0.0.1", f"dir {folder}", *lines, ""]))
        with _listening([binary, settings], port) as started:
            yield started


@contextmanager
def kvrocks() -> Iterator[Redis]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [KVROCKS, "--port", port, "--bind", "127.0.0.1", "--dir", folder, "--log-dir", folder]
        with _listening(command, port) as started:
            yield started


@contextmanager
def twemproxy(server: Redis) -> Iterator[Redis]:
    port = free_port()
    with tempfile.NamedTemporaryFile("w") as settings:
        settings.write(f"pool:\n  listen: 127.0.0.1:{port}\n  redis: true\n")
        settings.write(f"  servers:\n   - 127.0.0.1:{server.port}:1\n")
        settings.flush()
        flags = ["-c", settings.name, "-o", "/dev/null", "-a", "127.0.0.1", "-s", free_port()]
        with _listening([program("nutcracker"), *flags], port) as started:
            yield started
