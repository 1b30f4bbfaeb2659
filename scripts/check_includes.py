"""Fails if a folder includes from one that is not beneath it. The linker alone would not notice."""
import re
import sys
from pathlib import Path

LAYERS = ["core", "bpf", "capture", "parser", "tables", "detect", "exporter"]
ALLOWED = {folder: set(LAYERS[: place + 1]) for place, folder in enumerate(LAYERS)}
ALLOWED["scan"] = ALLOWED["detect"] | {"scan"}
ALLOWED["http"] = {"core", "http"}
ALLOWED["kube"] = ALLOWED["capture"] | {"http", "kube"}
ALLOWED["exporter"] |= {"http", "kube"}
ALLOWED["dpdk"] = ALLOWED["capture"] | {"dpdk"}
ALLOWED["ui"] = ALLOWED["exporter"] | {"ui"}
ALLOWED["store"] = {"core", "store"}
ALLOWED["scan"] |= {"store"}
ALLOWED["client"] = ALLOWED["store"] | {"client"}
ALLOWED["fleet"] = ALLOWED["detect"] | {"store", "fleet"}
ALLOWED["agent"] = {*ALLOWED, "agent"}


def violations(root: Path) -> list[str]:
    return [
        f"{path.relative_to(root)} may not include {included}"
        for folder, allowed in ALLOWED.items()
        for path in sorted((root / folder).glob("*.[ch]*"))
        for included in re.findall(r'^#include "([^"]+)"', path.read_text(), re.M)
        if included.split("/")[0] not in allowed
    ]


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or None)
