"""Behind a mesh proxy each command counts once, and a hidden client shows as such."""
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import assert_keys, commands, key_findings, settled, sh

from testbed.machine import running
from testbed.resp import Client
from testbed.servers import agent, redis

RELAY_ADDRESS = "127.0.0.6"


@contextmanager
def meshed(group, port, source=RELAY_ADDRESS):
    """Connections to 7001 go through a relay on `port`, but for its own and those from 127.0.0.9."""
    rule = f"ip saddr != {{ {source}, 127.0.0.9 }} tcp dport 7001 redirect to :{port}"
    command = [sys.executable, Path(__file__).with_name("relay.py"), port, source, "127.0.0.1", 7001]
    with redis(group, port=7001), running(command, group, stdout=subprocess.PIPE) as relay:
        relay.stdout.readline()
        sh("nft -f -", input=f"table ip mesh {{ chain out {{ type nat hook output priority -100; {rule}; }}; }}")
        try:
            yield
        finally:
            sh("nft delete table ip mesh")


@pytest.mark.parametrize("side, port", [("server", 15006), ("server", 4143), ("client", 15001), ("client", 15006)])
def test_each_command_counts_once(group, ebpf, side, port):
    with meshed(group, port), agent(*ebpf, f"--side={side}") as watcher:
        with running("redis-cli -p 7001 -r 400 get once".split(), group) as client:
            assert client.wait(30) == 0
        assert_keys(watcher, {"once": 400}, "misses")
        assert commands(watcher.report())["get"] == 400


def test_hidden_clients_are_told_apart_by_name(group, ebpf, tmp_path):
    (tmp_path / "rules").write_text("rules: [{name: any, prefix: k, count: 100, window: 10s}]")
    with meshed(group, 15006), agent(*ebpf, f"--rules={tmp_path}/rules") as watcher:
        for name, source, count in (("checkout", None, 600), ("search", None, 300), ("exporter", "127.0.0.9", 100)):
            with Client(7001, source=source) as client:
                client.pipeline([("CLIENT", "SETNAME", name), ("CLIENT", "SETINFO", "LIB-NAME", "lib")])
                client.pipeline([("GET", "k")] * count)
        assert_keys(watcher, {"k": 1000})
        report = settled(watcher, lambda report: key_findings(report) and len(key_findings(report)[0]["clients"]) == 3)
        metrics = watcher.get("/metrics")
    expected = [(RELAY_ADDRESS, "checkout", True), (RELAY_ADDRESS, "search", True), ("127.0.0.9", "exporter", None)]
    for clients in (key_findings(report)[0]["clients"], report["servers"][0]["clients"][:3]):
        assert [(client["client"], client["name"], client.get("via_proxy")) for client in clients] == expected
    assert f'client="behind the proxy at {RELAY_ADDRESS}",client_name="checkout"' in metrics


def test_an_ambient_proxy_hides_nobody(group, ebpf):
    # Like ztunnel, the relay listens on a sidecar's port and connects onward from the client's address.
    sh("ip address add 10.9.0.7/32 dev lo")
    try:
        with meshed(group, 15006, "10.9.0.7"), agent(*ebpf) as watcher, Client(7001) as client:
            client.pipeline([("GET", "k")] * 10)
            [row] = assert_keys(watcher, {"k": 10})["servers"][0]["clients"]
    finally:
        sh("ip address del 10.9.0.7/32 dev lo")
    assert (row["client"], row.get("via_proxy")) == ("10.9.0.7", None)
