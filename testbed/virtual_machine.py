"""Debian with systemd on Linux 6.12, in qemu. Use it in a network namespace of your own, which is all it reaches."""
import base64
import json
import lzma
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional, TextIO

from testbed import images
from testbed.kubernetes import API_ADDRESS
from testbed.machine import program, running, wait_for

_KERNELS = images.FOLDER / "kernel"
_MODULES = "virtio_pci virtio_blk virtio_net virtio_console crc32c_generic ext4 overlay veth bridge 9pnet_virtio 9p"
_INIT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module; done
/busybox mkdir /new
/busybox mount -t devtmpfs none /dev
/busybox mount -t ext4 /dev/vda /new
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000 share /new/mnt
exec /busybox switch_root /new /lib/systemd/systemd
"""
# The guest's address for this namespace's loopback is the API server's, and its own loopback has the kubelet's port.
_NETWORK = f"user,model=virtio-net-pci,host={API_ADDRESS},hostfwd=tcp:127.0.0.1:10250-10.0.2.15:10250"


def kernel() -> Optional[Path]:
    return max(_KERNELS.glob("boot/vmlinuz-*"), default=None)


def _write_initramfs(folder: Path) -> None:
    files = _KERNELS.glob(f"**/modules/{str(kernel()).split('vmlinuz-')[1]}/**/*.ko.xz")
    paths = {path.name.removesuffix(".ko.xz").replace("-", "_"): path for path in files}
    loaded: list[str] = []

    def add(name: str) -> None:
        path = paths.get(name.replace("-", "_"))
        if not path or path.stem in loaded:  # Those with no file are built in.
            return
        needs = subprocess.check_output([program("modinfo"), "-F", "depends", path], text=True)
        for other in needs.replace(",", " ").split():
            add(other)
        (folder / path.stem).write_bytes(lzma.decompress(path.read_bytes()))
        loaded.append(path.stem)

    for module in _MODULES.split():
        add(module)
    shutil.copy(program("busybox"), folder)
    (folder / "init").write_text(_INIT.format(modules=" ".join(loaded)))
    (folder / "init").chmod(0o755)
    archive = [program("cpio"), "--quiet", "-o", "-H", "newc", "-F", "initramfs"]
    subprocess.run(archive, input="\n".join([*loaded, "busybox", "init"]), text=True, cwd=folder, check=True)


@dataclass
class Guest:
    share: Path  # The guest has it at /mnt.
    channel: TextIO

    def _ask(self, command: str, **arguments: Any) -> Any:
        print(json.dumps({"execute": command, "arguments": arguments}), file=self.channel, flush=True)
        return json.loads(self.channel.readline())["return"]

    def __call__(self, script: str, seconds: float = 600) -> str:
        """What the script printed."""
        words = [str(seconds), "/bin/bash", "-euo", "pipefail", "-c", script]
        child = self._ask("guest-exec", path="/usr/bin/timeout", arg=words, **{"capture-output": True})
        while not (status := self._ask("guest-exec-status", pid=child["pid"]))["exited"]:
            time.sleep(0.2)
        out, errors = (base64.b64decode(status.get(name, "")).decode() for name in ("out-data", "err-data"))
        if status.get("exitcode") != 0:
            raise ChildProcessError(f"the guest failed at: {script}\n{out}{errors}")
        return out


@contextmanager
def guest() -> Iterator[Guest]:
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX) as channel:
        folder = Path(name)
        (folder / "share").mkdir()
        _write_initramfs(folder)
        flags = (
            f"-accel tcg -cpu max -smp 2 -m 3072 -nodefaults -display none -no-reboot -serial file:{folder}/console "
            f"-kernel {kernel()} -initrd {folder}/initramfs -nic {_NETWORK} "
            f"-drive file={images.GUEST.find()}/disk,format=raw,if=virtio,snapshot=on "
            f"-virtfs local,path={folder}/share,mount_tag=share,security_model=none,readonly=on "
            f"-chardev socket,id=agent,path={folder}/agent,server=on,wait=off "
            "-device virtio-serial -device virtserialport,chardev=agent"
        )
        # On a busy machine, emulation fails the kernel's check of its timer.
        options = "console=ttyS0 loglevel=3 panic=-1 rw mitigations=off no_timer_check"
        options += " systemd.mask=serial-getty@ttyS0.service"
        with running([program("qemu-system-x86_64"), *flags.split(), "-append", options]) as qemu:

            def has_booted() -> bool:
                console = (folder / "console").read_text(errors="replace")
                if qemu.poll() is not None:
                    raise RuntimeError(f"the guest stopped as it booted:\n{console[-3000:]}")
                return "testbed.service" in console

            wait_for(has_booted, "the guest to boot", 300)
            channel.connect(f"{folder}/agent")
            channel.settimeout(300)
            started = Guest(folder / "share", channel.makefile("rw"))
            started("ip link set eth0 up; systemctl is-system-running --wait || true")
            yield started
