"""One file of traffic and verdicts, run against both the C++ detector and the store's Lua script."""
import json
from collections import Counter, defaultdict

import pytest
import yaml

from testbed import pcap, stores
from testbed.floods import START
from testbed.machine import ROOT
from testbed.resp import bulk, encode
from testbed.servers import analyze

VECTORS = yaml.safe_load((ROOT / "tests/vectors/hot_verdicts.yaml").read_text())
EACH_VECTOR = pytest.mark.parametrize("vector", VECTORS, ids=[vector["name"] for vector in VECTORS])
MISS = b"$-1\r\n"
TICK_MS = 100


def exchanges(vector):
    """Each GET as its time in milliseconds, escaped key, request and reply, in order of time."""
    found = []
    for burst in vector["traffic"]:
        request = encode("GET", burst["key"].encode().decode("unicode_escape").encode("latin-1"))
        reply = MISS if burst.get("miss") else bulk(b"x")
        if "bytes" in burst:
            size = burst["bytes"] - len(request)
            [reply] = [bulk(b"x" * n) for n in range(size - 16, size) if len(bulk(b"x" * n)) == size]
        spacing = (burst.get("until", burst["at"] + 10) - burst["at"]) / burst["count"]
        found += [(burst["at"] + n * spacing, burst["key"], request, reply) for n in range(burst["count"])]
    return sorted(found)


def rules_text(vector):
    """A fleet does not know a server's total load, so it has no verdict by share."""
    rules = vector["rules"]
    return yaml.safe_dump({**rules, "hot": {**rules.get("hot", {}), "share": "off"}}, allow_unicode=True)


def check(vector, verdicts):
    """A peak is never overestimated, and may be underestimated by a tenth for its updates and a tick for its window."""
    expected = vector["hot"]
    assert sorted((key, found["reason"], found.get("rule")) for key, found in verdicts) == sorted(
        (key, hot["reason"], hot.get("rule")) for key, hot in expected.items()
    )
    for key, found in verdicts:
        assert 0.8 * expected[key]["peak"] <= found["value"] <= expected[key]["peak"], key


@EACH_VECTOR
def test_the_detector(vector, tmp_path):
    packets = []
    conversation = pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379)).open(START)
    for at, _, request, reply in exchanges(vector):
        conversation.exchange(START + at / 1000, request, reply, latency=0)
    (tmp_path / "rules").write_text(rules_text(vector))
    report = analyze(pcap.write(tmp_path / "traffic.pcap", packets), f"--rules={tmp_path}/rules", "--key-names=full")
    check(vector, [(finding["key"], finding) for finding in report["findings"] if finding["kind"] == "hot"])


def reports(vector):
    """The counts of each tick, as an agent would send them at its end."""
    ticks = defaultdict(lambda: defaultdict(Counter))
    for at, key, request, reply in exchanges(vector):
        amounts = {"accesses": 1, "bytes": len(request) + len(reply), "misses": int(reply == MISS)}
        for measure, amount in amounts.items():
            ticks[int(at // TICK_MS) * TICK_MS][measure][key] += amount
    for batch, (start, measures) in enumerate(ticks.items(), 1):
        counts = {
            measure: [field for key, amount in (+amounts).items() for field in (key, amount, start)]
            for measure, amounts in measures.items()
        }
        yield {"format": 1, "op": "report", "sender": "a", "batch": batch, "sent": start + TICK_MS - 1, **counts}


@EACH_VECTOR
def test_the_script(vector):
    with stores.store() as store, store.nodes[store.ports[0]].client() as client:
        store.cli("rules", "-", input=rules_text(vector), check=True)
        script = stores.Script(client)
        # The script's clock never runs backwards, so a stored time in the future sets it exactly.
        future = (script("list")["now"] // 10**8 + 2) * 10**8
        calls = []
        for report in reports(vector):
            calls.append(("SET", script.key, json.dumps({"clock": future + report["sent"]})))
            calls.append(("EVALSHA", script.hash, 1, script.key, json.dumps(report)))
        # Nothing expires during a transaction, however slow the machine.
        client.pipeline([("MULTI",), *calls, ("EXEC",)])
        hot = script("list")
    check(vector, list(zip(hot.get("keys", []), hot.get("about", []))))
