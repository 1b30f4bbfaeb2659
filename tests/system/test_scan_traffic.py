"""`keyheat scan --agent`: memory joined with traffic."""
import json

import pytest
from helpers import caught_up, keyheat
from scanning import address, by_pattern, fill, recording_proxy, scan, scan_text
from stand_in import stand_in

from testbed.machine import free_port
from testbed.servers import agent, redis


@pytest.fixture(scope="module")
def shop():
    with redis() as server, server.client() as client:
        for name in ("user:{}:profile", "audit:{}", "old:{}"):
            fill(client, name, 100)
        yield server


def history(server, *rows, complete=True):
    """Each row is a pattern and its reads, writes, hits and misses."""
    fields = ("pattern", "reads", "writes", "hits", "misses")
    patterns = [{"server": server, **dict(zip(fields, row))} for row in rows]
    span = {"since": "2026-03-01T00:00:00Z", "until": "2026-03-02T00:00:00Z", "seconds": 86400}
    return stand_in(lambda request: json.dumps({**span, "patterns": patterns, "complete": complete}))


ROWS = [("user:*:profile", 1000, 10, 900, 100), ("audit:*", 0, 5000, 0, 0)]


def usage(result):
    return {name: entry["usage"] for name, entry in by_pattern(result).items()}


def test_each_pattern_has_its_traffic(shop, tmp_path):
    with history(address(shop), *ROWS) as watcher:
        flags = [f"--agent={watcher.url}", f"--key-secret-file={tmp_path}/secret"]
        (tmp_path / "secret").write_text("long enough")
        result, text = scan(address(shop), *flags), scan_text(address(shop), *flags)
        metrics, page = (scan_text(address(shop), *flags, f"--format={form}") for form in ("prometheus", "html"))
    assert {request.path for request in watcher.requests} == {"/api/v1/patterns"}
    assert {
        name: (entry["reads"], entry["writes"], entry["hit_ratio"], entry["usage"])
        for name, entry in by_pattern(result).items()
    } == {
        "user:*:profile": (1000, 10, 0.9, "read"),
        "audit:*": (0, 5000, None, "only_written"),
        "old:*": (0, 0, None, "idle"),
    }
    assert "In the agent's 24 h it was written 5,000 times and never read." in text
    assert 'pattern="audit:*"} 5000' in metrics and "written, never read" in page
    assert "usage" not in scan(address(shop))["patterns"][0]


def test_a_cut_history_proves_nothing_of_absent_patterns(shop):
    with history(address(shop), *ROWS, complete=False) as watcher:
        old = by_pattern(scan(address(shop), f"--agent={watcher.url}"))["old:*"]
    assert (old["usage"], old["reads"], old["writes"]) == ("unknown", None, None)


def test_another_servers_traffic_is_not_used_unless_it_is_named(shop):
    with history("192.0.2.7:6379", *ROWS) as watcher:
        result = scan(address(shop), f"--agent={watcher.url}")
        assert set(usage(result).values()) == {"unknown"} and result["remarks"] == []
        assert "192.0.2.7:6379, name that in --agent-servers" in result["notes"][0]
        result = scan(address(shop), f"--agent={watcher.url}", "--agent-servers=192.0.2.*:6379")
    assert usage(result)["audit:*"] == "only_written" and result["notes"] == []


def test_a_server_is_recognised_behind_a_forwarded_port(shop):
    with history(address(shop), *ROWS) as watcher, recording_proxy(shop.port) as (port, _):
        assert usage(scan(f"localhost:{port}", f"--agent={watcher.url}"))["audit:*"] == "only_written"


def test_agents_add_up(shop):
    with history(address(shop), *ROWS) as one, history(address(shop), ("audit:*", 3, 0, 3, 0)) as other:
        audit = by_pattern(scan(address(shop), f"--agent={one.url},{other.url}"))["audit:*"]
    assert (audit["reads"], audit["writes"], audit["usage"]) == (3, 5000, "read")


@pytest.mark.parametrize(
    "answer", [(404, ""), "<html>", "{}", '{"seconds": 1, "complete": true, "patterns": [{}]}', None]
)
def test_a_wrong_agent_stops_the_scan_before_it_starts(shop, answer):
    with stand_in(lambda request: answer) as watcher:
        url = watcher.url if answer else f"127.0.0.1:{free_port()}"
        result = keyheat("scan", address(shop), f"--agent={url}")
    assert (result.returncode, result.stdout) == (1, "") and "cannot get traffic from the agent at" in result.stderr


def test_with_a_real_agent(group, server):
    with agent(f"--cgroup={group}", "--source=ebpf") as watcher, server.client() as client:
        for name in ("session:{}", "audit:{}"):
            fill(client, name, 100)
        client.pipeline([("GET", f"session:{number}") for number in range(200)])
        flags = [f"--agent={watcher.url}", f"--key-secret-file={watcher.folder}/secret"]
        # The first scan's own commands must not count as reads in the second.
        for _ in range(2):
            caught_up(watcher)
            patterns = by_pattern(scan(address(server), *flags))
            assert {name: (entry["reads"], entry["writes"], entry["usage"]) for name, entry in patterns.items()} == {
                "session:*": (200, 100, "read"),
                "audit:*": (0, 100, "only_written"),
            }
            assert patterns["session:*"]["hit_ratio"] == 0.5
