"""Holds JSON to the TypeScript types that Grafana and the Prometheus Operator's schemas are published as."""
import json
import subprocess

from testbed.machine import ROOT

# Enums become the literals that JSON has, and methods go. A literal with an unknown field is an error.
_PRELUDE = """
type Plain<T> = T extends string ? `${T}` : T extends readonly (infer E)[] ? Plain<E>[]
  : T extends object ? {[K in keyof T as K extends `_implements${string}` ? never : K]: Plain<T[K]>} : T;
"""


def type_errors(folder, checks):
    """`checks` are pairs of a type and a value."""
    modules = ROOT / "monitoring/node_modules"
    (folder / "node_modules").symlink_to(modules)
    lines = [
        f"export const v{number}: Plain<{kind}> = {json.dumps(value)};" for number, (kind, value) in enumerate(checks)
    ]
    (folder / "check.mts").write_text(_PRELUDE + "\n".join(lines))
    command = [modules / ".bin/tsc", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "check.mts"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.stderr == ""
    return [line for line in done.stdout.splitlines() if "error TS" in line]
