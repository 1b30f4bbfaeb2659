"""`keyheat scan` against real servers."""
import json
import os
import time

from helpers import command_stats, keyheat, sh, verdicts

from testbed.machine import free_port, wait_for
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
}


def scan(url, *flags, **options):
    result = keyheat("scan", url, "--format=json", *flags, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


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
