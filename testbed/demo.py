"""Runs the drill under the live agent or, where that cannot run, analyses a capture of it."""
import os
import select
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from testbed import drill, pcap
from testbed.machine import KEYHEAT, cgroup, wait_for
from testbed.resp import Client
from testbed.servers import Agent, Redis, agent, redis


def live(server: Redis, watcher: Agent) -> None:
    print(f"The agent watches a private Redis on port {server.port}, and nothing else. Starting a drill.\n", flush=True)
    top = [str(KEYHEAT), "top", f"--agent={watcher.url}", f"--key-secret-file={watcher.folder}/secret"]
    with drill.going_on(server, with_feed=True):
        time.sleep(3)
        wanted = {*drill.VERDICTS, ("feed:all", "server_time")}
        wait_for(
            lambda: wanted <= {(each["key"], each["reason"]) for each in watcher.report()["findings"]}, "the findings"
        )
        subprocess.run([*top, "--once", "--top=7"], check=True)
        print(f"\nPrometheus would scrape {watcher.url}/metrics, which has among others:")
        print("\n".join(line for line in watcher.get("/metrics").splitlines() if line.startswith("keyheat_hot_key")))
        print("\nFor docs/tutorial.md:")
        print(f"export AGENT='{' '.join(top[2:])}' STATE=--state-dir={watcher.folder} PORT={server.port}")
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            print("\nOn a terminal, the demo goes on to show the live page and `keyheat top`.")
            return
        print(f"\nThe drill goes on, and the live page is at {watcher.url}/")
        with suppress(KeyboardInterrupt, EOFError):
            print("Press Enter for `keyheat top`, or Ctrl-C to end. It ends by itself in 10 minutes.", flush=True)
            if select.select([sys.stdin], [], [], 600)[0]:
                input()
                subprocess.run(top, check=True)


def from_capture() -> None:
    packets: list[pcap.Packet] = []

    def record(client: Client) -> None:
        conversation = pcap.Conversation(packets, client.socket.getsockname(), client.socket.getpeername()).open(
            time.time()
        )
        client.on_bytes = lambda from_client, data: conversation.send(time.time(), from_client, data)

    with redis() as server, tempfile.TemporaryDirectory() as folder:
        drill.prepare(server)
        drill.add_feed(server)
        drill.run(server, record)
        end = time.monotonic() + 4
        drill.sort_feed(server, lambda: time.monotonic() < end, record)
        capture = pcap.write(Path(folder, "drill.pcap"), packets)
        subprocess.run([KEYHEAT, "analyze", "--top=5", capture], check=True)
        if not sys.stdout.isatty():
            return
        with tempfile.NamedTemporaryFile(prefix="keyheat-demo-", suffix=".html", delete=False) as page:
            subprocess.run([KEYHEAT, "analyze", "--format=html", "--key-names=full", capture], check=True, stdout=page)
        print(f"\nThe same as a page: file://{page.name}")


def main() -> None:
    with ExitStack() as stack:
        try:
            if os.geteuid() != 0:
                raise PermissionError("it needs root")
            group = stack.enter_context(cgroup())
            server = stack.enter_context(redis(group))
            drill.prepare(server)
            drill.add_feed(server)
            watcher = stack.enter_context(agent(f"--cgroup={group}"))
        except (OSError, RuntimeError) as cause:
            print(f"No live capture: {cause}. The demo records its own traffic and analyses that instead.", flush=True)
            return from_capture()
        live(server, watcher)


if __name__ == "__main__":
    main()
