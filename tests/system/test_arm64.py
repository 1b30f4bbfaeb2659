"""The cross-compiled binary, with eBPF and no flag, on Linux 6.1 for arm64 in qemu. The guest has no network device."""
import json
import os
import re
import shutil
import subprocess

import pytest
from helpers import by_key, verdicts

from testbed import arm64
from testbed.machine import program

INIT = r"""#!/bin/busybox sh
busybox mount -t proc none /proc && busybox mount -t sysfs none /sys && busybox mount -t devtmpfs none /dev
busybox --install -s /bin
mount -t cgroup2 none /sys/fs/cgroup
ip link set lo up
redis-server --save '' --logfile /log &
keyheat run >/findings &
until wget -q -O- 127.0.0.1:9479/readyz && grep eady /log; do sleep 1; done
redis-benchmark -q -n 1000 -c 1 -P 10 get "$(printf 'absent:\377')"
redis-benchmark -q -n 3 -c 1 setrange blob 200000 x
redis-benchmark -q -n 7 -c 1 get blob
sleep 5
echo "report: $(wget -q -O- 127.0.0.1:9479/api/v1/report | tr -d '\n')"
poweroff -f
"""


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="the cross build needs root")
def test_it_counts_on_arm64(tmp_path):
    system, root = arm64.SYSTEM.find(), tmp_path / "root"
    shutil.copytree(system / "root", root, symlinks=True)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc >../initramfs", shell=True, cwd=root, check=True)
    flags = f"-M virt -accel tcg -cpu cortex-a72 -smp 2 -m 1024 -nic none -nographic -no-reboot -kernel {system}/kernel"
    command = [
        program("qemu-system-aarch64"),
        *flags.split(),
        "-initrd",
        tmp_path / "initramfs",
        "-append",
        "quiet panic=-1",
    ]
    console = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=600
    ).stdout
    found = re.search("report: (.*)", console)
    assert found, console[-3000:]
    report = json.loads(found[1])
    assert report["capture"]["source"] == "ebpf"
    assert by_key(report) == {r"absent:\xff": 1000, "blob": 10} and by_key(report, "misses") == {r"absent:\xff": 1000}
    assert verdicts(report)["blob", "string_bytes"]["value"] == 200_001
