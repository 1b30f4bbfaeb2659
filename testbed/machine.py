"""Programs, processes, cgroups and network namespaces that belong to one run."""
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator, Optional, Sequence, TypeVar

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("KEYHEAT_CACHE", Path.home() / ".cache/keyheat"))
UNPACKED = CACHE / "unpacked"
KEYHEAT = Path(os.environ.get("KEYHEAT_BINARY", ROOT / "build/keyheat"))

T = TypeVar("T")
_CLONE_NEWNET = 0x40000000
_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None, use_errno=True)


def program(name: str) -> str:
    """An installed program, or one that scripts/packages.sh has unpacked."""
    found = shutil.which(name, path=f"{UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise FileNotFoundError(f"{name} is missing; scripts/test.sh installs it")
    return found


def wait_for(probe: Callable[[], Optional[T]], what: str, seconds: float = 20) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := probe():
                return result
        except OSError:
            pass
        time.sleep(0.02)
    raise TimeoutError(f"waited {seconds} s for {what}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def isolate_network() -> None:
    """Moves this process, and so its children, to a network that has only loopback."""
    if _libc.unshare(_CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot make a network namespace")
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)


@contextmanager
def cgroup() -> Iterator[Path]:
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    if not roots:
        raise FileNotFoundError("no cgroup v2 is mounted")
    path = Path(tempfile.mkdtemp(prefix="keyheat-", dir=roots[0]))
    try:
        yield path
    finally:
        wait_for(lambda: not (path / "cgroup.procs").read_text(), "the cgroup to empty")
        path.rmdir()


@contextmanager
def running(
    command: Sequence[Any], group: Optional[Path] = None, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """A child that is in `group` from its first instruction, and that never outlives this process."""

    def prepare() -> None:
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if group:
            (group / "cgroup.procs").write_text("0")

    options.setdefault("stdout", subprocess.DEVNULL)
    with subprocess.Popen([str(word) for word in command], preexec_fn=prepare, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def cpu_seconds(pid: int) -> float:
    """Of all of a process's living threads, to the nanosecond."""
    return sum(int((task / "schedstat").read_text().split()[0]) for task in Path(f"/proc/{pid}/task").iterdir()) / 1e9
