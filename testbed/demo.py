"""Runs the drill under the live agent or, where that cannot run, analyses a capture of it."""
import os
import subprocess
import tempfile
import textwrap
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from testbed import drill, pcap
from testbed.machine import KEYHEAT, cgroup
from testbed.resp import Client
from testbed.servers import Agent, Redis, agent, redis


def show(report: Any) -> None:
    for finding in report["findings"]:
        client = finding["clients"][0]
        print(f"\n{finding['kind'].upper()} {finding['key']}")
        print(f"    why  {finding['reason']} {finding['value']:,} (threshold {finding['threshold']:,})")
        print(f"    who  {client['client']} ({client['name']}) {client['share']:.0%}")
        print(textwrap.fill(finding["advice"], 100, initial_indent="    do   ", subsequent_indent=" " * 9))
    print(f"\n{'ACCESSES':>10}  KEY")
    for key in report["servers"][0]["keys"]:
        print(f"{key['accesses']:>10,}  {key['key']}")


def live(server: Redis, watcher: Agent) -> None:
    print(f"The agent watches a private Redis on port {server.port}, and nothing else. Running a 3 s drill.")
    drill.run(server)
    time.sleep(0.3)
    show(watcher.report(top=5))
    print(f"\nPrometheus would scrape {watcher.url}/metrics, which has among others:")
    print("\n".join(line for line in watcher.get("/metrics").splitlines() if line.startswith("keyheat_hot_key")))


def from_capture() -> None:
    packets: list[pcap.Packet] = []

    def record(client: Client) -> None:
        conversation = pcap.Conversation(packets, client.socket.getsockname(), client.socket.getpeername()).open(
            time.time()
        )
        client.on_bytes = lambda from_client, data: conversation.send(time.time(), from_client, data)

    with redis() as server, tempfile.TemporaryDirectory() as folder:
        drill.prepare(server)
        drill.run(server, record)
        subprocess.run([KEYHEAT, "analyze", "--top=5", pcap.write(Path(folder, "drill.pcap"), packets)], check=True)


def main() -> None:
    with ExitStack() as stack:
        try:
            if os.geteuid() != 0:
                raise PermissionError("it needs root")
            group = stack.enter_context(cgroup())
            server = stack.enter_context(redis(group))
            drill.prepare(server)
            watcher = stack.enter_context(agent(f"--cgroup={group}"))
        except (OSError, RuntimeError) as cause:
            print(f"No live capture: {cause}. The demo records its own traffic and analyses that instead.", flush=True)
            return from_capture()
        live(server, watcher)


if __name__ == "__main__":
    main()
