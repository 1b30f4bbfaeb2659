"""Fails if a folder includes from one that is not beneath it. The linker alone would not notice."""
import re
import sys
from pathlib import Path

# Each folder, after those that lie directly beneath it.
BENEATH: dict[str, list[str]] = {
    "core": [],
    "bpf": ["core"],
    "capture": ["bpf"],
    "parser": ["capture"],
    "tables": ["parser"],
    "detect": ["tables"],
    "http": ["core"],
    "kube": ["capture", "http"],
    "exporter": ["detect", "kube"],
    "ui": ["exporter"],
    "history": ["ui"],
    "redis": ["core"],
    "scan": ["exporter", "redis"],
    "fleet/store": ["redis"],
    "fleet/agent": ["detect", "fleet/store"],
    "clients/cpp": ["fleet/store"],
    "agent": ["fleet/agent", "history"],
    "cli": ["agent", "scan"],
}


def allowed(folder: str) -> set[str]:
    return {folder}.union(*map(allowed, BENEATH[folder]))


def violations(root: Path) -> list[str]:
    return [
        f"{path.relative_to(root)} may not include {included}"
        for folder in BENEATH
        for path in sorted((root / folder).rglob("*.[ch]*"))
        if "node_modules" not in path.parts
        for included in re.findall(r'^#include "([^"]+)"', path.read_text(), re.M)
        if not any(included.startswith(f"{each}/") for each in allowed(folder))
    ]


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or None)
