"""The same binary on Linux 5.10 and 6.1, in qemu, with no flag. The guest has no network device."""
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
for place in proc:proc sysfs:sys cgroup2:sys/fs/cgroup securityfs:sys/kernel/security \
    devtmpfs:dev tmpfs:var/lib tmpfs:run; do
  /busybox mount -t ${{place%:*}} none /host/${{place#*:}}
done
/busybox ip link set lo up
export PATH=/usr/bin TMPDIR=/run PYTHONPATH={root}
/busybox chroot /host /usr/bin/python3 -B {root}/tests/system/guest.py {binary}
/busybox poweroff -f
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", ["5.10", "6.1"])
def test_it_counts_exactly(tmp_path, version):
    kernels = sorted(UNPACKED.glob(f"boot/vmlinuz-{version}.*"))
    if not kernels:
        pytest.skip("scripts/test.sh --full fetches this kernel on Debian 12")
    modules = UNPACKED / "lib/modules" / kernels[-1].name.removeprefix("vmlinuz-")
    # Linux 5.10 has fewer parts.
    present = {module: path for module in MODULES for path in modules.rglob(f"{module}.ko")}
    for path in present.values():
        shutil.copy(path, tmp_path)
    shutil.copy(program("busybox"), tmp_path)
    (tmp_path / "init").write_text(INIT.format(modules=" ".join(present), root=ROOT, binary=KEYHEAT))
    (tmp_path / "init").chmod(0o755)
    sh("cpio --quiet -o -H newc -F initramfs", input="\n".join(path.name for path in tmp_path.iterdir()), cwd=tmp_path)
    flags = (
        f"-accel tcg -cpu max -smp 2 -m 1024 -nic none -display none -no-reboot -serial file:{tmp_path}/console "
        f"-kernel {kernels[-1]} -initrd {tmp_path}/initramfs "
        "-virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
    )
    options = "console=ttyS0 quiet panic=-1 no_timer_check"  # On a busy machine, emulation fails that check.
    command = [program("qemu-system-x86_64"), *flags.split(), "-append", options]
    subprocess.run(command, stdin=subprocess.DEVNULL, timeout=900)
    console = (tmp_path / "console").read_text(errors="replace")
    assert f"counted on {version}." in console, console[-3000:]
