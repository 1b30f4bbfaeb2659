"""`keyheat scan` against real servers: big keys, what it costs the server, and connecting."""
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import command_stats, keyheat, sh, verdicts
from scanning import recording_proxy, scan

from testbed.machine import KEYHEAT, free_port, running, wait_for
from testbed.servers import redis

READ_ONLY = {
    "scan",
    "type",
    "memory",
    "strlen",
    "llen",
    "hlen",
    "scard",
    "zcard",
    "xlen",
    "pttl",
    "info",
    "select",
    "client",
    "readonly",
    "hscan",
    "sscan",
    "zscan",
    "lrange",
    "xrange",
    "config",
    "object",
    "xinfo",
}


@pytest.mark.parametrize("kind", ["list", "compressed list", "stream", "hash", "packed hash", "zset"])
def test_no_shape_of_key_draws_a_large_reply(kind):
    settings = {"compressed list": ["--list-compress-depth", 1], "packed hash": ["--hash-max-listpack-value", "9mb"]}
    small = 100 if kind == "packed hash" else 6000
    with redis(None, *settings.get(kind, [])) as server, server.client() as client:
        for number in range(small + 40):
            value = f"{number}:" + "x" * (1 << 20 if number >= small else 1)
            writes = {"stream": ("XADD", "k", "*", "f"), "hash": ("HSET", "k", number), "zset": ("ZADD", "k", number)}
            client(*writes.get(kind.split()[-1], ("RPUSH", "k")), value)
        with recording_proxy(server.port) as (port, replies):
            found = verdicts(scan(f"redis://127.0.0.1:{port}", "--rate=0"))
    assert 1 << 20 < found["k", "total_bytes"]["value"] < 41 << 20 and not found["k", "total_bytes"]["exact"]
    assert max(replies) < 4.2 * 2**20 and sum(replies) < 16 << 20


def test_finds_each_kind_and_nothing_else(flavour):
    with redis(flavour=flavour) as server, server.client() as client:
        client.pipeline([("SET", f"small:{number}", "x") for number in range(3000)])
        client.pipeline([("XADD", "stream", "*", "f", "v")] * 3001)
        client.pipeline(
            [
                ("SET", b"\xffblob", "x" * 10_241),
                ("SET", "edge", "x" * 10_240),
                ("RPUSH", "list", *range(3001)),
                ("SADD", "edge-set", *range(3000)),
                ("RPUSH", "fat-list", *["x" * 300_000] * 4),
                ("EXPIRE", "list", 1000),
                # Sampling would miss the first and accuse the second.
                ("HSET", "lopsided", "huge", "x" * 1_100_000, *range(2000)),
                ("ZADD", "skewed", 0, "x" * 200_000, *range(2, 402)),
                ("SELECT", 5),
                ("SADD", "far", *range(6000)),
                ("CONFIG", "RESETSTAT"),
            ]
        )
        result = scan(f"redis://127.0.0.1:{server.port}")
        assert set(command_stats(client)) <= READ_ONLY
        assert set(verdicts(scan(f"redis://127.0.0.1:{server.port}/5"))) == {("far", "elements")}
    found = verdicts(result)
    assert {verdict: finding["value"] for verdict, finding in found.items()} == {
        (r"\xffblob", "string_bytes"): 10_241,
        ("list", "elements"): 3001,
        ("stream", "elements"): 3001,
        ("far", "elements"): 6000,
        ("fat-list", "total_bytes"): 1_200_000,
        ("lopsided", "total_bytes"): 1_100_004 + sum(len(str(number)) for number in range(2000)),
    }
    assert (
        found["far", "elements"]["db"],
        found["far", "elements"]["no_expiry"],
        found["list", "elements"]["no_expiry"],
    ) == (5, True, False)
    assert {entry["type"]: entry["largest"]["key"] for entry in result["types"]} == {
        "string": r"\xffblob",
        "list": "fat-list",
        "set": "far",
        "hash": "lopsided",
        "zset": "skewed",
        "stream": "stream",
    }
    assert result["keys_scanned"] == 3009


def test_leaves_idle_times_alone_and_keeps_its_pace(flavour):
    with redis(flavour=flavour) as server, server.client() as client:
        client.pipeline([("SET", f"small:{number}", "x") for number in range(500)] + [("SET", "larger", "x" * 500)])
        wait_for(lambda: client("OBJECT", "IDLETIME", "larger") >= 2, "the keys to age")
        start = time.monotonic()
        scan(f"redis://127.0.0.1:{server.port}", "--rate=1000")
        assert time.monotonic() - start > 0.4
        assert min(client.pipeline([("OBJECT", "IDLETIME", f"small:{number}") for number in range(500)])) >= 2


def test_a_huge_element_is_not_read():
    with redis() as server, server.client() as client:
        client.pipeline([("HSET", "hash", "a", "x" * (20 << 20), "b", 1), ("RPUSH", "list", "x" * (6 << 20))])
        with recording_proxy(server.port) as (port, replies):
            found = verdicts(scan(f"127.0.0.1:{port}"))
    assert 8 << 20 < found["hash", "total_bytes"]["value"] < 20 << 20
    assert 2 << 20 < found["list", "total_bytes"]["value"] < 6 << 20
    assert sum(replies) < 10_000


def test_memory_far_beyond_the_elements(flavour):
    with redis(flavour=flavour) as server, server.client() as client:
        client("XGROUP", "CREATE", "jobs", "workers", 0, "MKSTREAM")
        client.pipeline([("XADD", "jobs", "*", "f", "v")] * 25_000 + [("XADD", "log", "*", "f", "v")] * 3001)
        client("XREADGROUP", "GROUP", "workers", "one", "STREAMS", "jobs", ">")
        client("XTRIM", "jobs", "MAXLEN", 2)
        # Its memory is over the threshold too, but its elements explain that.
        client("HSET", "plain", *(word for number in range(2900) for word in (number, "x" * 350)))
        memory = {key: client("MEMORY", "USAGE", key, "SAMPLES", 0) for key in ("jobs", "plain")}
        found = verdicts(scan(f"127.0.0.1:{server.port}"))
        assert "unacknowledged" in keyheat("scan", f"127.0.0.1:{server.port}").stdout
    assert min(memory.values()) > 1 << 20 and set(found) == {("jobs", "total_bytes"), ("log", "elements")}
    jobs = found["jobs", "total_bytes"]
    assert (jobs["value"], jobs["mostly_overhead"], jobs["consumer_groups"]) == (memory["jobs"], True, True)
    assert "consumer_groups" not in found["log", "elements"]


def test_an_array(flavour):
    with redis(flavour=flavour) as server, server.client() as client:
        if client("ARSET", "long", 0, *range(6000)) != 6000:
            pytest.skip("this server has no arrays")
        client("ARSET", "heavy", 0, *["x" * 300] * 6000)
        found = verdicts(scan(f"127.0.0.1:{server.port}"))
    assert set(found) == {("long", "elements"), ("heavy", "elements"), ("heavy", "total_bytes")}
    assert {(finding["type"], finding["exact"]) for finding in found.values()} == {("array", True)}


def test_a_type_that_the_scan_has_never_heard_of():
    with redis() as server, server.client() as client:
        client.pipeline([("SET", "heavy", "x" * 2_000_000), ("SET", "light", "x" * 20_000)])
        with recording_proxy(server.port, {b"+string\r\n": b"+tensor\r\n"}) as (port, _):
            found = verdicts(scan(f"127.0.0.1:{port}"))
    assert [(*verdict, finding["type"]) for verdict, finding in found.items()] == [("heavy", "total_bytes", "tensor")]


def test_module_type(flavour, tmp_path):
    (tmp_path / "rules.yaml").write_text("big: {elements: 10}")
    with redis(flavour=flavour) as server, server.client() as client:
        added = client.pipeline([("VADD", "vectors", "VALUES", 2, number, 1, number) for number in range(11)])
        found = verdicts(scan(f"redis://127.0.0.1:{server.port}", f"--rules={tmp_path}/rules.yaml"))
    assert [finding["type"] for finding in found.values()] == (["vectorset"] if added[0] == 1 else [])


def test_every_shard_or_its_replica(cluster):
    sh("redis-cli -c -p 7100", input="".join(f"setrange blob:{number} 20000 x\n" for number in range(30)))
    wait_for(lambda: sh("redis-cli -p 7103 dbsize") == sh("redis-cli -p 7100 dbsize"), "the replica")
    for flags, ports in (([], (7100, 7101, 7102)), (["--replicas"], (7103, 7101, 7102))):
        result = scan("redis://127.0.0.1:7100", *flags)
        assert len(result["findings"]) == 30
        assert {finding["server"] for finding in result["findings"]} == {f"127.0.0.1:{port}" for port in ports}


def test_passwords_and_tls(certificate, tmp_path):
    port = free_port()
    (tmp_path / "password").write_bytes(b"p@ss word\r\n")
    with redis(
        None, "--requirepass", "p@ss word", "--tls-port", port, *certificate.server_options
    ) as server, server.client() as client:
        client.pipeline([("AUTH", "p@ss word"), ("SET", "blob", "x" * 20_000)])
        plain = f"redis://127.0.0.1:{server.port}"
        for result in (
            scan(plain, env={**os.environ, "REDISCLI_AUTH": "p@ss word"}),
            scan(plain, f"--password-file={tmp_path}/password"),
            scan(f"rediss://default:p%40ss%20word@127.0.0.1:{port}", f"--cacert={certificate.path}"),
        ):
            assert list(verdicts(result)) == [("blob", "string_bytes")]
        for url, cause in (
            (plain, "needs a password"),
            (plain.replace("//", "//:wrong@"), "refused the user name"),
            (f"rediss://127.0.0.1:{port}", "--cacert"),
            (f"redis://127.0.0.1:{free_port()}", "cannot connect"),
        ):
            result = keyheat("scan", url)
            assert (result.returncode, cause in result.stderr, "wrong" in result.stderr) == (
                1,
                True,
                False,
            ), result.stderr


@pytest.mark.parametrize("command", ["STRLEN", "HLEN", "HSCAN", "LRANGE", "XRANGE"])
def test_a_refused_command_is_a_failure_and_the_rest_is_still_found(command):
    with redis() as server, server.client() as client:
        fat = "x" * 1_100_000
        client.pipeline([("SET", "blob", fat), ("HSET", "hash", "f", fat), ("RPUSH", "list", fat)])
        client.pipeline([("XADD", "stream", "*", "f", fat), ("SADD", "set", *range(3001))])
        client("ACL", "SETUSER", "default", f"-{command}")
        result = keyheat("scan", f"redis://127.0.0.1:{server.port}", "--format=json")
    assert result.returncode == 1 and f"refused {command} with NOPERM" in result.stderr
    assert len({key for key, _ in verdicts(json.loads(result.stdout))}) == 4


@pytest.mark.parametrize("rights", ["+config", "-config"])
def test_compressed_lists(rights):
    with redis(None, "--list-compress-depth", 1, "--list-max-listpack-size", 128) as server, server.client() as client:
        client.pipeline([("RPUSH", "heavy", *["x" * 1000] * 2000), ("RPUSH", "long", *[1] * 3001)])
        client("RPUSH", "decoy", os.urandom(3000))
        assert client("MEMORY", "USAGE", "heavy", "SAMPLES", 0) < 500_000
        assert client("MEMORY", "USAGE", "long", "SAMPLES", 0) < client("MEMORY", "USAGE", "decoy") < 4096
        client("ACL", "SETUSER", "default", rights)
        found = verdicts(scan(f"redis://127.0.0.1:{server.port}"))
    assert {verdict: finding["value"] for verdict, finding in found.items()} == {
        ("heavy", "total_bytes"): 2_000_000,
        ("long", "elements"): 3001,
    }


def test_a_server_that_turns_connections_away_is_quoted():
    with redis(None, "--maxclients", 1) as server, server.client() as client:
        client("PING")
        for url in (f"redis://127.0.0.1:{server.port}", f"redis://:secret@127.0.0.1:{server.port}"):
            for command in (["scan", url], ["fleet", "list", f"--fleet={url}"]):
                assert "raise its maxclients" in keyheat(*command).stderr
    # Redis never denies loopback, so this stands in for it.
    with socket.create_server(("127.0.0.1", 0)) as listener, running(
        [KEYHEAT, "fleet", "list", f"--fleet=redis://127.0.0.1:{listener.getsockname()[1]}"], stderr=subprocess.PIPE
    ) as process:
        with listener.accept()[0] as connection:
            connection.sendall(b"-DENIED Redis is running in protected mode\r\n")
        assert b"is in protected mode; give" in process.stderr.read()


@pytest.mark.parametrize("scheme", ["redis", "rediss"])
def test_goes_on_after_a_stop(certificate, scheme):
    port = free_port()
    with redis(None, "--tls-port", port, *certificate.server_options) as server:
        url = f"{scheme}://127.0.0.1:{port if scheme == 'rediss' else server.port}"
        os.kill(server.pid, signal.SIGSTOP)
        with running([KEYHEAT, "scan", url, f"--cacert={certificate.path}"]) as process:
            status = Path(f"/proc/{process.pid}/status")
            wait_for(lambda: "wait_woken" in status.with_name("wchan").read_text(), "the scan to wait for a reply")
            process.send_signal(signal.SIGSTOP)
            wait_for(lambda: "T (stopped)" in status.read_text(), "the stop")
            process.send_signal(signal.SIGCONT)
            time.sleep(0.2)
            os.kill(server.pid, signal.SIGCONT)
            assert process.wait(20) == 0


@pytest.mark.parametrize(
    "names, host, status",
    [
        (["DNS:localhost", "DNS:localhost"], "localhost", 0),
        (["DNS:localhost,DNS:node0.test", "DNS:node1.test"], "localhost", 0),
        (["IP:127.0.0.1", "IP:127.0.0.1"], "127.0.0.1", 0),
        (["DNS:localhost", "DNS:node0.test"], "localhost", 1),
    ],
)
def test_a_tls_nodes_certificate_has_the_urls_host_its_announced_name_or_its_address(tmp_path, names, host, status):
    ports, buses, both = [free_port(), free_port()], [free_port(), free_port()], tmp_path / "both.pem"
    for index, name in enumerate(names):
        files = f"-keyout {tmp_path}/{index}.key -out {tmp_path}/{index}.pem"
        sh(f"openssl req -x509 -newkey ed25519 -nodes -subj /CN={index} -addext subjectAltName={name} {files}")
    both.write_text("".join((tmp_path / f"{index}.pem").read_text() for index in range(2)))
    with ExitStack() as stack:
        clients = []
        for index, port in enumerate(ports):
            options = (
                f"--tls-port {port} --tls-cluster yes --tls-auth-clients no --tls-ca-cert-file {both} "
                f"--tls-cert-file {tmp_path}/{index}.pem --tls-key-file {tmp_path}/{index}.key "
                f"--cluster-enabled yes --cluster-port {buses[index]} --cluster-announce-hostname node{index}.test"
            )
            clients.append(stack.enter_context(stack.enter_context(redis(None, *options.split())).client()))
            clients[-1]("CLUSTER", "ADDSLOTSRANGE", 8192 * index, 8192 * index + 8191)
        clients[1]("CLUSTER", "MEET", "127.0.0.1", ports[0], buses[0])
        wait_for(lambda: all(b"state:ok" in client("CLUSTER", "INFO") for client in clients), "the cluster")
        url = f"rediss://{host}:{ports[0]}"
        for result in (
            keyheat("scan", url, f"--cacert={both}"),
            keyheat("fleet", "list", f"--fleet={url}", f"--fleet-cacert={both}"),
        ):
            assert (result.returncode, "cannot trust" in result.stderr) == (status, bool(status)), result.stderr
