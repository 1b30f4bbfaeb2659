"""Cross-compiles the last commit for arm64, into a system that qemu can boot: python3 -m testbed.arm64"""
import re
import shutil
import tempfile
from pathlib import Path

from testbed.images import BASE, FOLDER, Product, committed_source, in_tree, run
from testbed.machine import ROOT

_BUILD = """
cmake -S /src -B /build -G Ninja -DKEYHEAT_WERROR=ON -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DPKG_CONFIG_EXECUTABLE=/usr/bin/aarch64-linux-gnu-pkg-config
cmake --build /build --target keyheat --parallel $(nproc)
mkdir -p /system/bin /system/lib /system/proc /system/sys /system/dev
cp /build/keyheat /bin/busybox /usr/bin/redis-benchmark /system/bin
cp /usr/bin/redis-check-rdb /system/bin/redis-server
cp -a /lib/aarch64-linux-gnu/*.so* /system/lib
"""
_KERNEL = r"""
name=$(apt-cache search --names-only '^linux-image-6\.1\..*[0-9]-arm64$' | cut -d' ' -f1 | sort -V | tail -1)
apt-get download $name
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --wildcards './boot/vmlinuz-*'
rm linux-image-*.deb
"""


def _packages() -> str:
    """Those of scripts/build.sh, with the libraries for arm64."""
    [call] = re.findall(r"^need_packages((?:.*\\\n)*.*)", (ROOT / "scripts/build.sh").read_text(), re.M)
    own = re.sub(r"-dev\b", "-dev:arm64", call.replace("\\\n", ""))
    return f"{own} g++-aarch64-linux-gnu pkgconf:arm64 libstdc++6:arm64 redis-tools:arm64 busybox-static:arm64"


def _tools(folder: Path) -> None:
    run("cp", "-a", f"{BASE.make()}/.", folder)
    install = f"apt-get install -y --no-install-recommends {_packages()}"
    in_tree(folder, f"dpkg --add-architecture arm64; apt-get update; {install}; apt-get clean {_KERNEL}")


def _system(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        run("cp", "-a", f"{TOOLS.make()}/.", scratch)
        run("git", "clone", "--quiet", ROOT, f"{scratch}/src")
        in_tree(Path(scratch), _BUILD)
        shutil.move(f"{scratch}/system", folder / "root")
        shutil.move(next(Path(scratch).glob("boot/vmlinuz-*")), folder / "kernel")


TOOLS = Product("arm64-tools", _packages, _tools)
SYSTEM = Product("arm64-system", committed_source, _system)

if __name__ == "__main__":
    SYSTEM.make()
