"""Applications that speak TLS to Redis, in several runtimes. tests/tls_clients/app.py says how they are driven.

`python3 -m testbed.tls_apps` needs the package mirror, and fetches what they need and compiles the usual Go ones.
"""
import hashlib
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional

from testbed.machine import CACHE, ROOT, UNPACKED, running

FOLDER = ROOT / "tests/tls_clients"
_NODES = {"node": "node", "node24": CACHE / "node24/bin/node"}
_PYTHONS = {"python": "/usr/bin/python3", "python-new": CACHE / "redis-py/bin/python"}
# The toolchain and its flags. All are stripped.
_GO_BUILDS: dict[str, tuple[Any, list[str]]] = {
    "go": ("go", ["-ldflags=-s -w"]),
    "go1.19": (UNPACKED / "usr/lib/go-1.19/bin/go", ["-ldflags=-s -w"]),
    "go-cgo-pie": ("go", ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"]),
    "go-debug": ("go", ["-gcflags=crypto/tls=-N -l", "-ldflags=-s -w"]),
}


def _installed(name: Any) -> str:
    if not (found := shutil.which(name)):
        raise FileNotFoundError(f"{name} is not installed")
    return str(found)


def _compiled(runtime: str) -> Path:
    toolchain, flags = _GO_BUILDS[runtime]
    digest = hashlib.sha256(b"".join((FOLDER / name).read_bytes() for name in ("app.go", "go.mod"))).hexdigest()
    if not (binary := CACHE / "tls-apps" / digest[:16] / runtime).exists():
        environment = {name: value for name, value in os.environ.items() if name != "GOROOT"}
        build = [_installed(toolchain), "build", "-buildvcs=false", *flags, "-o", str(binary)]
        subprocess.run(build, cwd=FOLDER, env=environment, check=True)
    return binary


def command_of(runtime: str) -> list[Any]:
    """Raises FileNotFoundError if the runtime is not installed."""
    if runtime in _NODES:
        return [_installed(_NODES[runtime]), FOLDER / "app.js"]
    if runtime in _PYTHONS:
        return [_installed(_PYTHONS[runtime]), FOLDER / "app.py"]
    return [_compiled(runtime)]


@dataclass
class App:
    process: "subprocess.Popen[bytes]"

    def __call__(self, line: str = "") -> None:
        """Has it do that, and waits until it has."""
        assert self.process.stdin and self.process.stdout
        if line:
            self.process.stdin.write(f"{line}\n".encode())
        if self.process.stdout.readline() != b"done\n":
            raise ChildProcessError(f"the application ended with status {self.process.wait()}")


@contextmanager
def app(command: list[Any], group: Optional[Path]) -> Iterator[App]:
    with running(command, group, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        started = App(process)
        started()
        yield started


if __name__ == "__main__":
    subprocess.run("npm install --silent --no-package-lock --no-audit --no-fund".split(), cwd=FOLDER, check=True)
    if shutil.which("go"):
        subprocess.run(["go", "mod", "download"], cwd=FOLDER, check=True)
        _compiled("go")
        _compiled("go-debug")
