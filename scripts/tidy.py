"""Runs clang-tidy on every source file, but for those that passed before with the same content and headers.

Arguments: the clang-tidy program, and the folder that remembers passes.
"""
import hashlib
import json
import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY, PASSES = sys.argv[1], Path(sys.argv[2])
VERSION = subprocess.check_output([TIDY, "--version"])


def with_headers(path: Path, found: set[Path]) -> set[Path]:
    if path not in found:
        found.add(path)
        for name in re.findall(r'^#include "([^"]+)"', path.read_text(), re.M):
            with_headers(ROOT / name, found)
    return found


def check(source: Path, flags: list[str]) -> bool:
    configs = {folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists()}
    digest = hashlib.sha256(VERSION + " ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(with_headers(source, set()) | configs):
        digest.update(path.read_bytes())
    mark = PASSES / digest.hexdigest()
    if not mark.exists():
        result = subprocess.run([TIDY, "--quiet", str(source), "--", *flags], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        mark.touch()
    return True


def main() -> None:
    PASSES.mkdir(parents=True, exist_ok=True)
    multiarch = sysconfig.get_config_var("MULTIARCH")
    target = "arm64" if multiarch.startswith("aarch64") else "x86"
    bpf_flags = ["-target", "bpf", f"-I{ROOT}", f"-I/usr/include/{multiarch}", f"-D__TARGET_ARCH_{target}"]
    sources = dict.fromkeys(ROOT.glob("bpf/*.c"), bpf_flags)
    sources |= dict.fromkeys(ROOT.glob("tests/system/*.c"), [])
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        if entry["file"].endswith(".cc"):
            # The rest of the flags are GCC's own.
            flags = re.findall(r" (-(?:[DI]|isystem|std=|msse)\S+)", entry["command"].replace("-isystem ", "-isystem"))
            sources[Path(entry["file"])] = [flag.replace('\\"', '"') for flag in flags]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(0 if all(list(pool.map(check, sources, sources.values()))) else 1)


if __name__ == "__main__":
    main()
