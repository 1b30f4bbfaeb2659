"""Builds what the slow deployment tests run: clean Debian trees, the package, the images and a guest's disk.

`python3 -m testbed.images` needs root and the package mirror. The tests have no network, so they only look the
results up. KEYHEAT_PACKAGE names a ready .deb, which saves the compilation.
"""
import hashlib
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from testbed.machine import CACHE, ROOT, program

FOLDER = CACHE / "deploy"
BASE_IMAGE = "docker.io/library/debian:12-slim"
GUEST_PACKAGES = "systemd dbus qemu-guest-agent containerd runc containernetworking-plugins iproute2 bpftool curl"
# Of the files that git tracks, these do not reach the package.
_UNPACKAGED = ("tests/", "testbed/", "bench/", "helm/keyheat/templates/", "helm/keyheat/values")


def run(name: str, *words: Any) -> str:
    done = subprocess.run([program(name), *map(str, words)], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise RuntimeError(f"{name} failed; its output ended with:\n{done.stdout[-5000:]}")
    return done.stdout.strip()


def in_tree(tree: Path, script: str) -> None:
    prelude = "export DEBIAN_FRONTEND=noninteractive LC_ALL=C; mount -t proc proc /proc; "
    run("unshare", "--mount", "--pid", "--fork", "--root", tree, "sh", "-ec", prelude + script)


@dataclass
class Product:
    """A folder that is made once for each content of its inputs."""

    name: str
    inputs: Callable[[], str]
    fill: Callable[[Path], None]

    @property
    def place(self) -> Path:
        return FOLDER / f"{self.name}.{hashlib.sha256(self.inputs().encode()).hexdigest()[:16]}"

    def find(self) -> Path:
        if not (place := self.place).exists():
            raise FileNotFoundError(f"{place} is missing or out of date; run scripts/test.sh --full")
        return place

    def make(self) -> Path:
        if not (place := self.place).exists():
            print(f"Making {place}", flush=True)
            for old in FOLDER.glob(f"{self.name}.*"):
                shutil.rmtree(old)
            (draft := FOLDER / f"{self.name}.draft").mkdir(parents=True)
            self.fill(draft)
            draft.rename(place)
        return place


class _Builder:
    """buildah with a store of its own, in which the clean tree stands in for the Dockerfile's base."""

    def __init__(self, scratch: str) -> None:
        self.store = ["--root", f"{scratch}/store", "--runroot", f"{scratch}/run", "--storage-driver", "vfs"]
        self.commit(BASE.make(), BASE_IMAGE, "--env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin")

    def __call__(self, *words: Any) -> str:
        return run("buildah", *self.store, *words)

    def commit(self, tree: Path, name: str, *settings: str) -> None:
        container = self("from", "scratch")
        run("cp", "-a", f"{tree}/.", self("mount", container))
        self("config", *settings, container)
        self("commit", "--quiet", "--rm", container, name)

    def build(self, *words: Any) -> None:
        self("bud", "--pull-never", "--isolation", "chroot", *words)

    def save(self, name: str, path: Path) -> None:
        self("push", "--quiet", name, f"docker-archive:{path}:{name}")


def _base(folder: Path) -> None:
    (downloads := FOLDER / "downloads").mkdir(exist_ok=True)
    run("debootstrap", "--variant=minbase", f"--cache-dir={downloads}", "bookworm", folder)
    in_tree(folder, "apt-get clean; rm /var/lib/apt/lists/*_*; printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d")
    (folder / "usr/sbin/policy-rc.d").chmod(0o755)


def committed_source() -> str:
    entries = run("git", "-C", ROOT, "ls-tree", "-r", "HEAD").splitlines()
    return "".join(entry for entry in entries if not entry.split("\t")[1].startswith(_UNPACKAGED))


def _package_inputs() -> str:
    ready = os.environ.get("KEYHEAT_PACKAGE")
    return hashlib.sha256(Path(ready).read_bytes()).hexdigest() if ready else committed_source()


def _package(folder: Path) -> None:
    """The last commit, cloned elsewhere and built by the Dockerfile in the clean tree."""
    if ready := os.environ.get("KEYHEAT_PACKAGE"):
        shutil.copy(ready, folder)
        return
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        run("git", "clone", "--quiet", ROOT, f"{scratch}/clone")
        _Builder(scratch).build("--target", "package", "--output", folder, f"{scratch}/clone")


def _image(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        builder = _Builder(scratch)
        builder.build("--build-context", f"package={PACKAGE.make()}", "--tag", "localhost/keyheat:test", ROOT)
        builder.save("localhost/keyheat:test", folder / "keyheat.tar")


def _depends(folder: Path) -> None:
    """What apt would fetch to install the package in the clean tree."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        run("cp", "-a", f"{BASE.make()}/.", f"{PACKAGE.make()}/.", scratch)
        in_tree(Path(scratch), "apt-get update; apt-get install -y --download-only --no-install-recommends /*.deb")
        for archive in Path(scratch).glob("var/cache/apt/archives/*.deb"):
            shutil.copy(archive, folder)


def _redis_image(folder: Path) -> None:
    """This machine's Redis and busybox. It is also the pods' sandbox, so it sleeps by default."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        (tree := Path(scratch, "tree")).mkdir()
        programs = [program(name) for name in ("redis-check-rdb", "redis-cli", "redis-benchmark")]
        libraries = {word for word in run("ldd", *programs).split() if word[0] == "/" and word[-1] != ":"}
        run("cp", "--parents", "--dereference", *programs, *libraries, tree)
        shutil.copy(program("busybox"), tree / "usr/bin")
        for name in ("redis-server", "valkey-server"):
            (tree / "usr/bin" / name).symlink_to("redis-check-rdb")
        for name in ("sh", "sleep"):
            (tree / "usr/bin" / name).symlink_to("busybox")
        builder = _Builder(scratch)
        builder.commit(tree, "localhost/redis:test", "--env", "PATH=/usr/bin", "--cmd", "sleep 1000000")
        builder.save("localhost/redis:test", folder / "redis.tar")


def _guest(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        run("cp", "-a", f"{BASE.make()}/.", f"{ROOT}/testbed/guest_root/.", scratch)
        in_tree(
            Path(scratch),
            f"apt-get update; apt-get install -y --no-install-recommends {GUEST_PACKAGES} redis-tools; apt-get clean;"
            "systemctl enable testbed; systemctl disable containerd; rm /usr/sbin/policy-rc.d /var/lib/apt/lists/*_*",
        )
        run("mke2fs", "-q", "-t", "ext4", "-d", scratch, folder / "disk", "4G")


def _text_of(*patterns: str) -> str:
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return "".join(path.read_text() for path in paths if path.is_file())


BASE = Product("base", lambda: "bookworm", _base)
PACKAGE = Product("package", _package_inputs, _package)
IMAGE = Product("image", lambda: _package_inputs() + _text_of("Dockerfile", "packaging/runtime_root.sh"), _image)
DEPENDS = Product("depends", _package_inputs, _depends)
REDIS_IMAGE = Product("redis", lambda: run("redis-cli", "--version"), _redis_image)
GUEST = Product("guest", lambda: GUEST_PACKAGES + _text_of("testbed/guest_root/**/*"), _guest)

if __name__ == "__main__":
    for product in (GUEST, REDIS_IMAGE, DEPENDS, IMAGE):
        product.make()
