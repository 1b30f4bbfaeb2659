"""Everything at once, for a long time. KEYHEAT_SOAK_SECONDS says how long."""
import os
import random
import re
import signal
import statistics
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import command_stats

from testbed.browser import chromium
from testbed.machine import wait_for
from testbed.servers import agent, redis, tls_redis

SECONDS = int(os.environ.get("KEYHEAT_SOAK_SECONDS", 240))
RULES = "hold: 5s\nrules: [{{name: sale, prefix: 'product:', count: {}, window: 2s}}]"


def mixed_commands(chance, step):
    user, hot = chance.randrange(10**9), f"product:{step // 300}"
    return [
        *[("GET", hot)] * 20,
        *[("GET", f"user:{user + number}:name") for number in range(60)],
        ("MGET", *(f"item:{chance.randrange(5000)}" for _ in range(20))),
        ("SET", f"blob:{chance.randrange(3000)}", "x" * chance.choice([100, 20_000, 60_000]), "EX", 20),
        ("DEL", f"blob:{chance.randrange(3000)}"),
        ("RPUSH", f"queue:{step // 2000}", *range(10)),
        ("MULTI",),
        ("INCR", "counter"),
        ("EXEC",),
    ]


def counted(watcher):
    series = re.findall(r'keyheat_commands_total{server="[^"]+",command="(\w+)"} (\S+)', watcher.get("/metrics"))
    return sum((Counter({name: round(float(count))}) for name, count in series), Counter())


def held(watcher):
    process = Path(f"/proc/{watcher.process.pid}")
    kilobytes = int(re.search(r"RssAnon:\s+(\d+)", (process / "status").read_text())[1])
    return kilobytes / 1024, len(os.listdir(process / "fd")), len(os.listdir(process / "task"))


@pytest.mark.slow
def test_memory_and_descriptors_level_off_and_counts_match(group, tmp_path):
    chance, expected, samples, step = random.Random(10), Counter(), [], 0
    rules = tmp_path / "rules.yaml"
    rules.write_text(RULES.format(100))
    with ExitStack() as stack:
        store = stack.enter_context(redis())
        secure = stack.enter_context(tls_redis(group))
        flags = [f"--cgroup={group}", f"--rules={rules}", "--tls", "--sample=1"]
        flags += [f"--fleet=redis://127.0.0.1:{store.port}", "--fleet-servers=*"]
        watcher = stack.enter_context(agent(*flags))
        page = stack.enter_context(chromium())
        page.get(watcher.url)
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            with redis(group, port=7001 + len(samples) % 3) as server, server.client() as steady:
                restart = time.monotonic() + 10
                while time.monotonic() < restart:
                    steady.pipeline(mixed_commands(chance, step := step + 1))
                    with (secure if step % 10 == 0 else server).client() as brief:
                        brief.pipeline([("CLIENT", "SETNAME", f"job-{step}"), ("GET", f"session:{step}")])
                    if step % 100 == 0:
                        watcher.get("/metrics" if step % 200 else "/api/v1/report")
                    time.sleep(0.005)
                expected += command_stats(steady) + Counter(info=1)
                samples.append(held(watcher))
            rules.write_text(RULES.format(100 + len(samples)))
            watcher.process.send_signal(signal.SIGHUP)
        with secure.client() as client:
            expected += command_stats(client) + Counter(info=1)
        wait_for(lambda: not expected - counted(watcher), f"all of {expected}")
        assert counted(watcher) == expected
        assert watcher.report()["capture"]["dropped"] == 0 and "product:" in page.page_source
    quarter = len(samples) // 4
    before, after = (
        [statistics.median(column) for column in zip(*part)]
        for part in (samples[-2 * quarter : -quarter], samples[-quarter:])
    )
    print(f"{expected.total():,} commands; MiB, descriptors, threads: {samples[::quarter]}, {before}, then {after}")
    assert after[0] < before[0] * 1.1 and after[1] <= before[1] + 2 and after[2] <= before[2] + 2
