"""The same binary on Linux 6.1, in qemu, with no flag. The guest has no network device."""
import shutil
import subprocess

import pytest
from helpers import sh

from testbed.machine import KEYHEAT, ROOT, UNPACKED, program

MODULES = (
    "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p"
).split()
INIT = """#!/busybox sh
for module in {modules}; do /busybox insmod /$module.ko; done
/busybox mkdir /host
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose host /host
for place in proc:proc sysfs:sys cgroup2:sys/fs/cgroup devtmpfs:dev tmpfs:var/lib tmpfs:run; do
  /busybox mount -t ${{place%:*}} none /host/${{place#*:}}
done
/busybox ip link set lo up
export PATH=/usr/bin TMPDIR=/run PYTHONPATH={root}
/busybox chroot /host /usr/bin/python3 -B {root}/tests/system/guest.py {binary}
/busybox poweroff -f
"""


@pytest.mark.slow
def test_linux_6_1(tmp_path):
    kernels = sorted(UNPACKED.glob("boot/vmlinuz-6.1.*"))
    if not kernels:
        pytest.skip("scripts/test.sh --full fetches this kernel on Debian 12")
    modules = UNPACKED / "lib/modules" / kernels[-1].name.removeprefix("vmlinuz-")
    for module in MODULES:
        shutil.copy(next(modules.rglob(f"{module}.ko")), tmp_path)
    shutil.copy(program("busybox"), tmp_path)
    (tmp_path / "init").write_text(INIT.format(modules=" ".join(MODULES), root=ROOT, binary=KEYHEAT))
    (tmp_path / "init").chmod(0o755)
    sh("cpio --quiet -o -H newc -F initramfs", input="\n".join(path.name for path in tmp_path.iterdir()), cwd=tmp_path)
    console = subprocess.run(
        [
            *("timeout", "400", program("qemu-system-x86_64")),
            "-accel",
            "tcg",
            "-cpu",
            "max",
            "-smp",
            "2",
            "-m",
            "1024",
            "-nic",
            "none",
            "-nographic",
            "-no-reboot",
            "-kernel",
            kernels[-1],
            "-initrd",
            tmp_path / "initramfs",
            "-append",
            "console=ttyS0 quiet panic=-1",
            "-virtfs",
            "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
        ],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    ).stdout
    assert "counted on 6.1." in console, console[-3000:]
