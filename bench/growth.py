"""What ten times as much of one thing costs `analyze`."""
import statistics
import tempfile
from pathlib import Path

from bench.rig import cost, heading, row
from testbed import floods, pcap
from testbed.machine import KEYHEAT

STEPS = {
    "Connections": (floods.connections, 20_000),
    "Keys": (floods.keys, 300_000),
    "Unanswered requests": (floods.unanswered, 300_000),
    "Commands in a file": (floods.commands, 300_000),
}


def growth(rounds: int) -> None:
    heading("Ten times the", "To", "CPU")
    with tempfile.TemporaryDirectory() as folder:
        for name, (flood, count) in STEPS.items():
            paths = [pcap.write(Path(folder, str(size)), flood(size)) for size in (0, count, 10 * count)]
            runs = [[cost([KEYHEAT, "analyze", path])[0] for path in paths] for _ in range(rounds)]
            start, small, large = (statistics.median(run[size] for run in runs) for size in range(3))
            row(name, f"{10 * count:,}", f"{(large - start) / (small - start):.1f}x")
