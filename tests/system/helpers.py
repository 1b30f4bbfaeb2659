"""What several test files need."""
import ctypes
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import contextmanager

from testbed import pcap
from testbed.floods import START
from testbed.machine import KEYHEAT, program, running, wait_for
from testbed.resp import encode


def keyheat(*arguments, prefix=(), **options):
    return subprocess.run(
        [*prefix, KEYHEAT, *map(str, arguments)], capture_output=True, text=True, timeout=60, **options
    )


def sh(line, **options):
    name, *words = line.split()
    return subprocess.run([program(name), *words], check=True, capture_output=True, text=True, **options).stdout


def commands(report):
    return sum((Counter(server["by_command"]) for server in report["servers"]), Counter())


def by_key(report, field="accesses"):
    counts = Counter()
    for server in report["servers"]:
        counts.update({key["key"]: key[field] for key in server["keys"]})
    return +counts


def key_findings(report, field="findings"):
    """Without the stalls that a busy machine can give any server."""
    return [finding for finding in report[field] if finding["subject"] == "key"]


def verdicts(report):
    return {(finding["key"], finding["reason"]): finding for finding in key_findings(report)}


def command_stats(client):
    stats = Counter()
    for name, calls in re.findall(r"cmdstat_([^|:]+)[^:]*:calls=(\d+)", client("INFO", "commandstats").decode()):
        stats[name] += int(calls)
    return stats


def settled(agent, is_done, top=20):
    """The first report that satisfies `is_done`, or the last, so that the caller's assertion shows the difference."""
    deadline = time.monotonic() + 8
    while not is_done(report := agent.report(top)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return report


def caught_up(agent, top=20):
    """A report that has all the traffic so far, in which an absence means something."""
    now = time.time()
    return wait_for(lambda: (report := agent.report(top))["capture"]["to"] > now and report, "the agent to catch up")


def assert_keys(agent, expected, field="accesses"):
    report = settled(agent, lambda report: by_key(report, field) == expected, 100_000)
    assert by_key(report, field) == expected, report["capture"]
    return report


def capture_of(exchanges, server=("10.0.0.5", 6379), client=("10.0.1.7", 40000), pause=0.001):
    """Packets for (command, reply) pairs."""
    packets = []
    conversation = pcap.Conversation(packets, client, server).open(START)
    for number, (command, reply) in enumerate(exchanges, 1):
        conversation.exchange(START + number * pause, encode(*command), reply, pause / 2)
    return packets


@contextmanager
def pod():
    """Yields the words that run a command in a new network namespace."""
    with running(
        ["unshare", "-n", "sh", "-c", f"{program('ip')} link set lo up; echo up; exec sleep 600"],
        stdout=subprocess.PIPE,
    ) as holder:
        holder.stdout.readline()
        yield ["nsenter", "-t", str(holder.pid), "-n"]


def attached(group):
    """How many programs are on the cgroup's ingress and egress hooks."""
    counts = [ctypes.c_uint(0), ctypes.c_uint(0)]
    folder = os.open(group, os.O_RDONLY)
    for hook, count in enumerate(counts):
        assert ctypes.CDLL("libbpf.so.1").bpf_prog_query(folder, hook, 0, None, None, ctypes.byref(count)) == 0
    os.close(folder)
    return [count.value for count in counts]
