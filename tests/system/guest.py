"""Runs inside the guest of test_old_kernel.py. Its argument is the binary."""
import json
import os
import sys

from testbed.machine import running, wait_for
from testbed.servers import fetch, redis


def report():
    return json.loads(fetch("http://127.0.0.1:9479/api/v1/report"))


assert (
    "console=ttyS0 quiet panic=-1" in open("/proc/cmdline").read()
), "an agent with no scope belongs in the guest only"
with redis() as server, running([sys.argv[1], "run"]), server.client() as client:
    wait_for(lambda: fetch("http://127.0.0.1:9479/readyz"), "the agent", 120)
    client("SET", "blob", "x" * 200_000)
    for _ in range(100):
        client.pipeline([("GET", "absent")] * 9 + [("GET", "blob")])
    wait_for(
        lambda: [(key["accesses"], key["misses"]) for entry in report()["servers"] for key in entry["keys"]]
        == [(900, 900), (101, 0)],
        "the counts",
    )
    assert report()["capture"]["source"] == "ebpf" and report()["capture"]["left_in_kernel_bytes"] > 10**7
    print("counted on", os.uname().release)
