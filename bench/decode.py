"""`analyze` against a bare libpcap read of the same file, which is recorded from a real Redis."""
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from bench.rig import HEADLINE, PIPELINED, PLAIN, Workload, cost, filled, heading, ratios, row, tcpdump
from testbed.machine import CACHE, KEYHEAT, ROOT, program
from testbed.servers import analyze

UNTUNED = [
    Workload("200-byte keys", 500_000, ["--prefix=" + "tenant:" * 26]),
    Workload("Hexadecimal ids", 1_000_000, ["--hex"]),
    Workload("Uniform keys", 1_000_000, ["--skew=0.01"]),
    Workload("MGET of 100", 30_000, ["--mix=mget"]),
    Workload("LRANGE of 2,000", 10_000, ["--mix=lrange"], keys=1),
    Workload("RESP3", 1_000_000, ["--resp3"]),
    Workload("One command per connection", 100_000, ["--reconnect", "--connections=20"]),
    Workload("10,000 connections", 1_000_000, ["--connections=10000"]),
]


def recording(workload: Workload) -> Path:
    path = CACHE / "bench" / ("".join(filter(str.isalnum, workload.name)) + ".pcap")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with filled(workload) as (server, _), tcpdump(server.port, path.with_suffix(".part")):
            # In pieces that tcpdump can keep up with.
            pieces = 1 + workload.commands * workload.value_bytes // 10**8 if workload.value_bytes > 1000 else 1
            for piece in range(pieces):
                workload.send(server, workload.commands // pieces, f"--seed={piece}")
                time.sleep(0.5)
            time.sleep(2)
        path.with_suffix(".part").rename(path)
    return path


def compare(name: str, path: Path, rounds: int, *flags: Any) -> None:
    runs: list[tuple[float, float]] = []

    def ours() -> float:
        runs.append(cost([KEYHEAT, "analyze", "--format=json", *flags, path]))
        return runs[-1][0]

    commands = sum(server["commands"] for server in analyze(path)["servers"])
    ratio = statistics.median(ratios(lambda: cost([program("tcpdump"), "-nr", path, "port 1"])[0], ours, rounds))
    seconds = statistics.median(run[0] for run in runs)
    row(name, f"{ratio:.2f}x", f"{seconds / commands * 1e9:,.0f} ns", f"{max(run[1] for run in runs):.0f} MiB")


def headline(rounds: int) -> None:
    heading("`analyze`", "CPU over a bare read", "CPU per command", "Resident")
    for workload in HEADLINE:
        compare(workload.name, recording(workload), rounds)


def untuned(rounds: int) -> None:
    heading("`analyze`", "CPU over a bare read", "CPU per command", "Resident")
    for workload in UNTUNED:
        compare(workload.name, recording(workload), rounds)
    rules = CACHE / "bench/rules.yaml"
    rules.write_text(
        "rules:\n" + "".join(f"- {{prefix: 'user:{number}', count: 2000, window: 2s}}\n" for number in range(1000))
    )
    compare("1,000 rules that cover every key", recording(PLAIN), rounds, f"--rules={rules}")


def peers(rounds: int) -> None:
    heading("Decoder, on the start of the GET/SET file", "Commands per CPU-second")
    path = CACHE / "bench/start.pcap"
    subprocess.run(
        [program("tcpdump"), "-Z", "root", "-r", recording(PLAIN), "-c", "200000", "-w", path],
        check=True,
        stderr=subprocess.DEVNULL,
    )
    server = analyze(path)["servers"][0]
    tshark = [
        program("tshark"),
        "-n",
        "-r",
        path,
        "-d",
        f"tcp.port=={server['server'].split(':')[1]},resp",
        "-T",
        "fields",
        "-e",
        "resp.bulk_string.value",
    ]
    for name, command in (("keyheat", [KEYHEAT, "analyze", path]), ("tshark", tshark)):
        row(name, f"{server['commands'] / statistics.median(cost(command)[0] for _ in range(min(rounds, 3))):,.0f}")


def workers(rounds: int) -> None:
    heading("From memory", "Two workers over one")
    for workload in (PLAIN, PIPELINED):

        def rate(count: int) -> float:
            return 1 / float(subprocess.check_output([ROOT / "build/bench/workers", recording(workload), str(count)]))

        row(workload.name, f"{statistics.median(ratios(lambda: rate(1), lambda: rate(2), rounds)):.2f}x")
