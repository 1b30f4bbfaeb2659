"""`keyheat scan` where people have Redis: behind Sentinels, ACLs and proxies, and on servers that only resemble it."""
import json
import os
import re
from contextlib import contextmanager

import pytest
from helpers import command_stats, keyheat, verdicts
from scanning import address, by_pattern, fill, recording_proxy, scan, scan_text

from testbed.machine import ROOT, free_port, wait_for
from testbed.scan_servers import KVROCKS, kvrocks, sentinel, twemproxy
from testbed.servers import redis

BLOB = ("SET", "blob", "x" * 20_000)


@contextmanager
def replicated():
    with redis(None, "--repl-diskless-sync-delay", 0) as primary, primary.client() as client:
        client(*BLOB)
        with redis(None, "--replicaof", "127.0.0.1", primary.port) as replica, replica.client() as follower:
            wait_for(lambda: b"link_status:up" in follower("INFO", "replication"), "the replica")
            wait_for(lambda: b"slave0" in client("INFO", "replication"), "the primary to list it")
            yield primary, replica


def test_a_sentinels_primaries_or_their_replicas():
    with replicated() as (primary, replica), redis() as other:
        ports = {"a": primary.port, "b": other.port}
        lines = [f"sentinel monitor {name} 127.0.0.1 {port} 1" for name, port in ports.items()]
        with sentinel(*lines) as watcher, watcher.client() as client:
            result = scan(address(watcher))
            assert result["servers"] == [address(primary), address(other)]
            assert [finding["server"] for finding in result["findings"]] == [address(primary)]
            assert scan(address(watcher), "--sentinel-primary=a")["servers"] == [address(primary)]
            wait_for(lambda: client("SENTINEL", "REPLICAS", "a"), "the Sentinel to find the replica")
            result = scan(address(watcher), "--replicas")
            assert result["servers"] == [address(replica), address(other)]
            assert [note.split(",")[0] for note in result["notes"]] == [f"--replicas cannot spare {address(other)}"]
            wrong = keyheat("scan", address(watcher), "--sentinel-primary=c")
            assert wrong.returncode == 1 and "it has a, b" in wrong.stderr
        wrong = keyheat("scan", address(primary), "--sentinel-primary=a")
        assert wrong.returncode == 2 and "is not a Sentinel" in wrong.stderr


def test_a_sentinel_with_other_credentials(tmp_path):
    (tmp_path / "own").write_text("its-own\n")
    with redis(None, "--requirepass", "data", "--user", "app", "on", ">data", "~*", "+@all") as server:
        with server.client() as client:
            client.pipeline([("AUTH", "data"), BLOB])
        monitor = f"sentinel monitor main 127.0.0.1 {server.port} 1"
        with sentinel(monitor) as watcher:
            for login in (":data", "app:data"):
                assert scan(f"{login}@{address(watcher)}")["findings"]
            assert f"{address(server)} needs a password" in keyheat("scan", address(watcher)).stderr
        with sentinel(monitor, "requirepass its-own") as watcher:
            url = f"app:data@{address(watcher)}"
            assert scan(url, f"--sentinel-password-file={tmp_path}/own")["findings"]
            assert "--sentinel-password-file" in keyheat("scan", url).stderr
            assert "needs a password" in keyheat("scan", address(watcher)).stderr
        assert "Sentinel" not in keyheat("scan", f"app:wrong@{address(server)}").stderr


def test_a_scan_of_nothing_is_no_all_clear():
    with redis() as empty, sentinel() as idle, sentinel(f"sentinel monitor gone 127.0.0.1 {free_port()} 1") as lost:
        for url, status, cause in (
            (address(empty), 0, "holds no keys, so nothing was checked"),
            (f"{address(empty)}/99", 1, "DB index is out of range"),
            (address(idle), 1, "is a Sentinel that watches no server"),
            (address(lost), 1, "cannot connect"),
        ):
            result = keyheat("scan", url)
            assert (result.returncode, cause in result.stderr, "No findings" in result.stdout) == (status, True, False)


def test_replicas_outside_a_cluster():
    with replicated() as (primary, replica), primary.client() as client, replica.client() as follower:
        for server in (primary, replica):
            result = scan(address(server), "--replicas")
            assert (result["servers"], result["notes"], len(result["findings"])) == ([address(replica)], [], 1)
        assert command_stats(client)["type"] == 0
        follower("CONFIG", "SET", "requirepass", "other")
        result = scan(address(primary), "--replicas")
    assert result["servers"] == [address(primary)] and "needs a password" in result["notes"][0]


MANUALS_RIGHTS = re.search(r"ACL SETUSER keyheat on \S+ ~\* (.*)", (ROOT / "docs/scan.md").read_text())[1]


@pytest.mark.parametrize("rights", ["+@all -@dangerous", "+@read +select", MANUALS_RIGHTS], ids=range(3))
def test_a_user_with_few_rights(flavour, rights):
    with redis(flavour=flavour) as server, server.client() as client:
        client.pipeline([BLOB, ("SELECT", 7), ("RPUSH", "list", *["x" * 600] * 3001)])
        client.pipeline([("XADD", "stream", "*", "f", "x" * 2_000_000), ("HSET", "hash", "f", "x" * 2_000_000)])
        assert client("ACL", "SETUSER", "keyheat", "on", ">secret", "~*", *rights.split()) == b"OK"
        limited, full = scan(f"keyheat:secret@{address(server)}", "--rate=0"), scan(address(server), "--rate=0")
    assert len(full["findings"]) == 5 and set(verdicts(limited)) == set(verdicts(full))
    assert (limited["patterns"], limited["notes"]) == (full["patterns"], [])


def test_what_a_user_may_not_ask_is_unknown(flavour):
    with redis(flavour=flavour) as server, server.client() as client:
        client.pipeline([BLOB, ("ACL", "SETUSER", "default", "-pttl", "-info", "-select")])
        result = scan(address(server))
        assert result["patterns"][0]["keys_without_ttl"] is None
        assert ["SELECT 1" in result["notes"][0], "PTTL" in result["notes"][1]] == [True, True]
        client("ACL", "SETUSER", "default", "-memory")
        result = keyheat("scan", address(server), "--format=json")
    if flavour == "system" and result.returncode == 1:
        assert "would reset every key's idle time" in result.stderr
    else:
        [blob] = json.loads(result.stdout)["largest"]
        assert (blob["memory_bytes"], blob["estimated"]) == (20_004, True)


def test_a_server_whose_info_lists_no_database():
    with redis() as server, server.client() as client:
        client.pipeline([("SELECT", 3), BLOB])
        with recording_proxy(server.port, {b"db3:keys": b"xx3:keys"}) as (port, _):
            assert [finding["db"] for finding in scan(f"127.0.0.1:{port}")["findings"]] == [3]


@pytest.mark.skipif(not KVROCKS.exists(), reason="scripts/test.sh installs Kvrocks only where micromamba is present")
def test_kvrocks():
    with kvrocks() as server, server.client() as client:
        fill(client, "user:{:03}", 700, value="x" * 92)
        client.pipeline([BLOB, ("SADD", "set", *range(3001)), ("HSET", "hash", "f", "x" * 2_000_000)])
        client("JSON.SET", "json", "$", "{}")
        result = scan(address(server), "--rate=0")
        assert "ignores SELECT" in keyheat("scan", f"{address(server)}/1").stderr
    assert set(verdicts(result)) == {("blob", "string_bytes"), ("set", "elements"), ("hash", "total_bytes")}
    assert result["keys_scanned"] == 704 and [key["key"] for key in result["largest"][:3]] == ["hash", "blob", "set"]
    patterns = by_pattern(result)
    assert (patterns["user:*"]["memory_bytes"], patterns["user:*"]["estimated"]) == (70_000, True)
    assert patterns["json"]["memory_bytes"] is None and "Kvrocks" in result["notes"][0]


def test_proxies_get_the_true_reason():
    with redis() as server, twemproxy(server) as proxy, redis(None, "--rename-command", "SCAN", "") as without_scan:
        for password in ("", "unused"):
            result = keyheat("scan", address(proxy), env={**os.environ, "REDISCLI_AUTH": password})
            assert (result.returncode, result.stdout) == (1, "")
            assert "closes the connection on SCAN" in result.stderr and "rediss" not in result.stderr
        assert "does not take SCAN" in keyheat("scan", address(without_scan)).stderr


def test_an_address_needs_no_scheme(certificate):
    port = free_port()
    with redis(None, "--tls-port", port, *certificate.server_options) as server, server.client() as client:
        client(*BLOB)
        assert "BIG blob" in scan_text(f"localhost:{server.port}/0")
        assert scan(f"127.0.0.1:{port}", f"--cacert={certificate.path}")["findings"]
        assert "does it need rediss://" in keyheat("scan", f"127.0.0.1:{port}").stderr
        assert "do nothing without rediss://" in keyheat("scan", f"redis://{address(server)}", "--cacert=x").stderr
