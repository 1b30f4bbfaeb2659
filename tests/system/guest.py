"""Runs inside the guest of test_old_kernel.py, where it may set the clock and limit memory. Argument: the binary."""
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from testbed.machine import cgroup, running, wait_for
from testbed.servers import fetch, redis

assert "console=ttyS0 quiet panic=-1" in open("/proc/cmdline").read(), "an agent with no scope is for the guest only"


def report():
    return json.loads(fetch("http://127.0.0.1:9479/api/v1/report"))


def counts():
    return {key["key"]: (key["accesses"], key["misses"]) for entry in report()["servers"] for key in entry["keys"]}


@contextmanager
def agent(*flags, group=None):
    with running([sys.argv[1], "run", *flags], group) as process:
        wait_for(lambda: fetch("http://127.0.0.1:9479/readyz"), "the agent", 120)
        yield process


def with_no_flag_and_128_mib(client):
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    with cgroup() as group:
        (group / "memory.max").write_text("128M")
        with agent(group=group):
            client("SET", "blob", "x" * 200_000)
            for _ in range(100):
                client.pipeline([("GET", "absent")] * 9 + [("GET", "blob")])
            wait_for(lambda: counts() == {"absent": (900, 900), "blob": (101, 0)}, "the counts")
            assert report()["capture"]["source"] == "ebpf" and report()["capture"]["left_in_kernel_bytes"] > 10**7


def with_too_little_memory(client):
    with cgroup() as group:
        (group / "memory.max").write_text("12M")
        with running([sys.argv[1], "run", "--source=ebpf"], group) as process:
            wait_for(lambda: client("PING") == b"PONG" and process.poll(), "the agent to fail", 120)


def with_a_stepped_clock(client, source):
    with agent(f"--source={source}"):
        for done, step in enumerate((0, 3600, -7200, 20, -20), 1):
            time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
            client.pipeline([("GET", "stepped")] * 10)
            wait_for(lambda: counts().get("stepped") == (10 * done, 10 * done), f"the counts after a step of {step}")
            now = report()
            assert abs(now["capture"]["to"] - time.time()) < 15, now
            assert all(each["reason"] == "stall" and each["value"] < 15 for each in now["findings"]), now


with redis() as server, server.client() as connection:
    with_no_flag_and_128_mib(connection)
    with_too_little_memory(connection)
    for name in ("ebpf", "pcap"):
        with_a_stepped_clock(connection, name)
refusal = subprocess.run([sys.argv[1], "run", "--tls"], capture_output=True, text=True)
assert refusal.returncode == 1 and "Linux 6.6" in refusal.stderr, refusal.stderr
print("counted on", os.uname().release)
