"""Both live sources against the server's own counts."""
import socket
import threading
import time
from collections import Counter

import pytest
from helpers import assert_keys, by_key, caught_up, command_stats, commands, settled, sh, verdicts

from testbed.machine import ROOT, free_port, running, wait_for
from testbed.resp import Client, encode
from testbed.servers import agent, redis


@pytest.mark.parametrize("pipeline, workers", [(1, 2), (16, 1), (16, 2)])
def test_benchmark_counts_equal_commandstats(server, source, pipeline, workers):
    with agent(*source, f"--workers={workers}") as watcher, server.client() as client:
        sh(f"redis-benchmark -p {server.port} -q -n 120000 -P {pipeline} -t set,get,incr -r 1000")
        sh(f"redis-benchmark -p {server.port} -q -n 40000 -P {pipeline} get hot")
        expected = command_stats(client) + Counter(info=1)
        settled(watcher, lambda report: by_key(report, "misses")["hot"] == 40_000)
        report = settled(watcher, lambda report: commands(report) == expected, 5000)
    assert commands(report) == expected
    assert sum(expected.values()) > 400_000
    assert by_key(report)["hot"] == by_key(report, "misses")["hot"] == 40_000
    assert sum(by_key(report).values()) == expected["get"] + expected["set"] + expected["incr"]
    assert (report["capture"]["dropped"], report["capture"]["gap_bytes"], report["capture"]["unpaired_commands"]) == (
        0,
        0,
        0,
    )


def test_connection_older_than_the_agent(server, source):
    with server.client() as client:
        client("SET", "old", "x" * 20_000)
        with agent(*source) as watcher:
            for _ in range(50):
                client("GET", "old")
                client("GET", "absent")
            assert_keys(watcher, {"old": 50, "absent": 50})
            report = assert_keys(watcher, {"absent": 50}, "misses")
    assert verdicts(report)["old", "string_bytes"]["value"] == 20_000
    assert report["servers"][0]["server"] == f"127.0.0.1:{server.port}"


def test_ipv6_and_one_command_per_connection(group, source):
    with redis(group, "--bind", "::1") as server, agent(*source) as watcher:
        for _ in range(300):
            with Client(server.port, "::1") as client:
                client("GET", "once")
        report = assert_keys(watcher, {"once": 300}, "misses")
        assert settled(watcher, lambda report: report["capture"]["connections"] < 100)["capture"]["connections"] < 100
    assert report["servers"][0]["server"] == f"[::1]:{server.port}"
    assert report["servers"][0]["clients"][0]["client"] == "::1"


@pytest.mark.parametrize("depth", [1, 8])
def test_large_values_stay_in_the_kernel_with_exact_sizes(server, ebpf, depth):
    sizes = {f"blob:{size}": size for size in (4095, 4096, 10_241, 65_536, 100_000, 300_000, 3_000_000)}
    with agent(*ebpf) as watcher, server.client() as client:
        for key, size in sizes.items():
            client.pipeline([("SET", key, (b"*1\r\n$4\r\nPING\r\n" * size)[:size])] * depth)
            client.pipeline([("GET", key), ("GET", "small")] * depth)
        # An access may be counted a tick before its reply, so this waits for the last reply.
        assert_keys(watcher, {"small": depth * len(sizes)}, "misses")
        report = assert_keys(watcher, {**{key: 2 * depth for key in sizes}, "small": depth * len(sizes)})
    assert {
        key: finding["value"] for (key, reason), finding in verdicts(report).items() if reason == "string_bytes"
    } == {key: size for key, size in sizes.items() if size > 10_240}
    assert by_key(report, "bytes_out")["blob:100000"] == depth * (5 + 9 + 100_002)
    assert report["capture"]["left_in_kernel_bytes"] > 0.9 * 2 * depth * sum(sizes.values())
    assert report["capture"]["gap_bytes"] == 0


def test_key_too_long_for_the_kernel_is_counted_as_lost_or_seen(server, ebpf):
    with agent(*ebpf) as watcher, server.client() as client:
        for _ in range(3):
            client("MGET", "first", "k" * 50_000)
            time.sleep(0.1)
        report = settled(watcher, lambda report: by_key(report)["first"] == 3)
    assert sum(by_key(report).values()) + report["capture"]["lost_keys"] == 6
    assert report["capture"]["lost_keys"] <= 1


def test_server_that_takes_over_a_rejected_port(group, source):
    port = free_port()
    with agent(*source) as watcher:
        # A server in the cgroup that speaks memcached's protocol, which also has "get".
        script = (
            f"import socket\nwith socket.create_server(('127.0.0.1', {port})) as s:\n"
            " c = s.accept()[0]\n while c.recv(99): c.send(b'END\\r\\n')"
        )
        with running(["/usr/bin/python3", "-c", script], group):
            with wait_for(lambda: socket.create_connection(("127.0.0.1", port)), "the other server") as other:
                for _ in range(20):
                    other.sendall(b"get foreign\r\n")
                    other.recv(99)
        with redis(group, port=port) as server, server.client() as client:
            client("GET", "mine")
            report = assert_keys(watcher, {"mine": 1})
    assert commands(report) == {"get": 1}


def test_other_traffic_stays_in_the_kernel(group, ebpf):
    with agent(*ebpf) as watcher, running(["/usr/bin/python3", ROOT / "bench/bystander.py", "short"], group) as web:
        assert web.wait(60) == 0
        assert caught_up(watcher)["capture"]["packets"] == 0


def test_replication_is_not_load(group, server, source):
    with redis(None, "--replicaof", "127.0.0.1", server.port) as replica, server.client() as client:
        client("CONFIG", "SET", "repl-diskless-sync-delay", 0)
        wait_for(lambda: b"state=online" in client("INFO", "replication"), "the replica")
        with agent(*source) as watcher, redis(None, "--replicaof", "127.0.0.1", server.port):
            for _ in range(250):
                client("SET", "copied", "x")
                time.sleep(0.01)
            client("WAIT", 2, 5000)
            report = assert_keys(watcher, {"copied": 250})
    assert commands(report)["set"] == 250
    assert replica.port not in [int(entry["server"].split(":")[1]) for entry in report["servers"]]


def test_a_replication_stream_stays_in_the_kernel(server, ebpf):
    with agent(*ebpf) as watcher, server.client() as replica, server.client() as client:
        replica.send(encode("PSYNC", "?", -1))

        def acknowledgements_are_copied():
            before = caught_up(watcher)["capture"]["packets"]
            for _ in range(20):
                replica.send(encode("REPLCONF", "ACK", 0))
            return caught_up(watcher)["capture"]["packets"] > before

        wait_for(lambda: not acknowledgements_are_copied(), "the tap to let the link go")
        client("GET", "k")
        assert commands(assert_keys(watcher, {"k": 1}))["psync"] == 1


def test_blocking_monitor_and_pubsub(server, source):
    with agent(*source) as watcher, server.client() as monitor, server.client() as waiter, server.client() as client:
        monitor("MONITOR")
        with server.client() as old, server.client() as new:
            new("HELLO", 3)
            new("CLIENT", "TRACKING", "ON")
            for subscriber in (old, new):
                subscriber("SUBSCRIBE", "news")
            threading.Timer(
                0.5, lambda: client.pipeline([("PUBLISH", "news", "x"), ("RPUSH", "jobs", 1), ("SET", "seen", 1)])
            ).start()
            new("GET", "seen")
            assert waiter("BLPOP", "jobs", 5) == [b"jobs", b"1"]
            assert [new.receive()[0], new.receive()[0]] == [b"message", b"invalidate"]
            new("GET", "absent")
            assert_keys(watcher, {"jobs": 2, "seen": 2, "absent": 1})
            report = assert_keys(watcher, {"seen": 1, "absent": 1}, "misses")
    assert "blpop" not in report["servers"][0]["mean_latency_seconds"]
    assert report["capture"]["unpaired_commands"] == 0


def test_tls_is_reported_as_unreadable(group, source, certificate):
    port = free_port()
    with redis(group, "--tls-port", port, *certificate.server_options), agent(*source, f"--ports={port}") as watcher:
        sh(f"redis-cli -p {port} --tls --cacert {certificate.path} get hidden")
        report = settled(watcher, lambda report: report["capture"]["unreadable"])
        assert f'keyheat_unreadable_bytes_total{{server="127.0.0.1:{port}"}}' in watcher.get("/metrics")
    assert report["servers"] == []
    assert "TLS" in report["warnings"][0]
