"""Runs inside the guest of test_old_kernel.py, where it may set the clock and limit memory. Argument: the binary."""
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from testbed.machine import cgroup, running, wait_for
from testbed.servers import fetch, redis

assert "console=ttyS0 quiet panic=-1" in open("/proc/cmdline").read(), "an agent with no scope is for the guest only"
# Since Linux 5.11 they count against the cgroup instead.
LOCKS_MAPS = os.uname().release.startswith("5.10.")


def report():
    return json.loads(fetch("http://127.0.0.1:9479/api/v1/report"))


def counts():
    return {key["key"]: (key["accesses"], key["misses"]) for entry in report()["servers"] for key in entry["keys"]}


@contextmanager
def agent(*flags, group=None):
    with running([sys.argv[1], "run", *flags], group) as process:
        wait_for(lambda: process.poll() or fetch("http://127.0.0.1:9479/readyz"), "the agent", 120)
        assert process.poll() is None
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


def with_the_servers_own_counts(client):
    def own():
        stats = client("INFO", "commandstats").decode()
        return Counter({name: int(calls) for name, calls in re.findall(r"cmdstat_(get|set|mset):calls=(\d+)", stats)})

    def seen():
        return {name: report()["servers"][0]["by_command"].get(name) for name in ("get", "set", "mset")}

    with agent("--source=ebpf"):
        before = own()
        for options in ("-n 500 -c 8", "-n 3200 -c 4 -P 16 -r 1000", "-n 20 -c 2 -d 100000", "-n 20 -c 2 -k 0"):
            load = f"redis-benchmark -q -p {server.port} -t get,set,mset {options}"
            subprocess.run(load.split(), check=True, stdout=subprocess.DEVNULL)
        expected = own() - before
        wait_for(lambda: report()["servers"] and seen() == expected, f"the counts {expected}")
        assert report()["capture"]["dropped"] == report()["capture"]["gap_bytes"] == 0


def with_one_address_in_two_namespaces():
    prefix = ["unshare", "-n", "sh", "-c", '/usr/sbin/ip link set lo up && exec "$@"', "sh"]
    with redis(port=7000, prefix=prefix) as one, redis(port=7000, prefix=prefix) as two, agent("--source=ebpf"):
        for each in (one, two):
            subprocess.run(f"nsenter -t {each.pid} -n redis-cli -p 7000 get apart".split(), check=True)
        wait_for(lambda: len(report()["servers"]) == 2, "two servers")


def with_a_client_named(process):
    with agent("--source=ebpf", "--side=client"):
        subprocess.run(f"redis-cli -p {server.port} get named".split(), check=True)
        wait_for(lambda: counts() == {"named": (1, 1)}, "the count")
        assert report()["servers"][0]["clients"][0].get("process") == process


def with_little_locked_memory():
    limits = "prlimit --memlock=65536 setpriv --bounding-set=-all,+bpf,+net_admin,+perfmon".split()
    text = subprocess.run([*limits, sys.argv[1], "doctor", "--duration=1s"], capture_output=True, text=True).stdout
    assert ("locked memory" if LOCKS_MAPS else "loads the eBPF tap") in text, text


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
    with_the_servers_own_counts(connection)
    with_one_address_in_two_namespaces()
    with_little_locked_memory()
    if not LOCKS_MAPS:
        with_too_little_memory(connection)
    for name in ("ebpf", "pcap"):
        with_a_stepped_clock(connection, name)
    with_a_client_named("redis-cli")
    refusal = subprocess.run([sys.argv[1], "run", "--tls"], capture_output=True, text=True)
    assert refusal.returncode == 1 and "Linux 6.6" in refusal.stderr, refusal.stderr
    Path("/sys/kernel/security/lockdown").write_text("confidentiality")
    with_a_client_named(None)
print("counted on", os.uname().release)
