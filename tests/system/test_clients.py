"""Real clients against real servers: the agent's counts equal what was sent."""
import json
import random
import subprocess
from collections import Counter

import pytest
from helpers import assert_keys, by_key, settled, verdicts

from testbed.machine import CACHE, ROOT
from testbed.servers import agent, redis

NEW_PYTHON = CACHE / "redis-py/bin/python"
TEMPLATES = (
    "SET s:{a} value|GET s:{a}|GET absent:{a}|MGET s:{a} absent:{b} s:{b}|MSET s:{a} 1 s:{b} 2|INCR n:{a}|"
    "DEL s:{a} n:{b}|HSET h:{a} field value|HGETALL h:{b}|RPUSH l:{a} x y|LRANGE l:{b} 0 -1|SADD t:{a} x|"
    "SUNIONSTORE t:{a} t:{b} t:0|ZADD z:{a} 1.5 x|ZRANGE z:{b} 0 -1 WITHSCORES|"
    "ZUNIONSTORE z:{a} 2 z:{b} z:0 WEIGHTS 1 2|XADD x:{a} * f v|XREAD COUNT 1 STREAMS x:{a} x:{b} 0 0|"
    "EVAL return(1) 2 s:{a} s:{b} argument|OBJECT ENCODING h:{a}|SORT l:{a} ALPHA STORE l:9|"
    "PUBLISH channel text|PING|TTL s:{a}"
)


def workload():
    chance = random.Random(7)
    templates = TEMPLATES.split("|") * 8
    chance.shuffle(templates)
    commands = [template.format(a=chance.randrange(4), b=chance.randrange(4, 8)).split() for template in templates]
    return commands + [
        ["SET", "s:large", "v" * 30_000],
        ["GET", "s:large"],
        ["RPUSH", "l:long", *"x" * 1001],
        ["LRANGE", "l:long", "0", "-1"],
    ]


def replay(client, version, port, commands):
    if client == "redis-cli":
        lines = "".join(" ".join(words) + "\n" for words in commands)
        text, command = f"CLIENT SETNAME replay\n{lines}{lines}MULTI\n{lines}EXEC\n", ["redis-cli", f"-{version}", "-p"]
    elif client == "redis-py":
        text, command = json.dumps(commands), ["/usr/bin/python3" if version == 2 else NEW_PYTHON, "replay.py", version]
    else:
        text, command = json.dumps(commands), ["node", "replay.js", client, version]
    subprocess.run(
        [*map(str, command), str(port)],
        input=text,
        text=True,
        check=True,
        stdout=subprocess.DEVNULL,
        cwd=ROOT / "tests/clients",
    )


@pytest.mark.parametrize(
    "client, version",
    [
        ("redis-cli", 2),
        ("redis-cli", 3),
        ("redis-py", 2),
        ("redis-py", 3),
        ("ioredis", 2),
        ("node-redis", 2),
        ("node-redis", 3),
    ],
)
def test_counts_equal_what_was_sent(group, source, flavour, client, version):
    if (client, version) == ("redis-py", 3) and not NEW_PYTHON.exists():
        pytest.skip("scripts/test.sh installs a redis-py with RESP3 only where micromamba is present")
    commands = workload()
    with redis(group, flavour=flavour) as server:
        with server.client() as oracle:
            answers = oracle.pipeline([("COMMAND", "GETKEYS", *words) for words in commands])
        expected = Counter(key.decode() for keys in answers * 3 if isinstance(keys, list) for key in keys)
        with agent(*source) as watcher:
            replay(client, version, server.port, commands)
            assert_keys(watcher, expected)
            # A transaction's keys are counted when they are queued, ahead of what EXEC's reply tells.
            report = settled(watcher, lambda report: any(found["value"] == 3003 for found in report["findings"]), 1000)
    misses = by_key(report, "misses")
    assert all(misses[key] == count for key, count in expected.items() if key.startswith("absent:"))
    assert {verdict: finding["value"] for verdict, finding in verdicts(report).items()} == {
        ("s:large", "string_bytes"): 30_000,
        ("l:long", "elements"): 3003,
    }
    assert report["servers"][0]["clients"][0]["name"] == "replay"
    assert (report["capture"]["unpaired_commands"], report["capture"]["undecoded_bytes"]) == (0, 0)
