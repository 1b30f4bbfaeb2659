"""Who takes a server's time, on real servers and in files. bench/server_time.py measures how closely."""
import hashlib
import json
import os
import signal
import time

import pytest
from helpers import START, keyheat, settled
from stand_in import stand_in

from testbed import pcap, slow_mix
from testbed.machine import wait_for
from testbed.resp import bulk, encode
from testbed.servers import agent, analyze, redis

SCRIPT = "return 'hidden-text'" + " " * 9000
SHA1 = hashlib.sha1(SCRIPT.encode()).hexdigest()


def slow(report, reason):
    return {
        (finding.get("command"), finding["key"], *(client.get("name") for client in finding["clients"])): finding
        for finding in report["findings"]
        if finding["reason"] == reason
    }


@pytest.mark.parametrize("options", [[], ["--io-threads", 2]], ids=["one thread", "io-threads"])
def test_the_culprits_are_named_and_the_bystanders_are_not(group, ebpf, flavour, options, tmp_path):
    (tmp_path / "rules").write_text("slow: {share: 0.01, stall: off}")
    sorter, admin = slow_mix.MIXES["searches"][:2]
    wanted = {("sort", "feed:all", sorter.name), ("keys", "", admin.name)}
    with redis(group, *options, flavour=flavour) as server, server.client() as client:
        slow_mix.prepare(server)
        with agent(*ebpf, f"--rules={tmp_path}/rules") as watcher:
            with slow_mix.calling(server, [*slow_mix.BYSTANDERS, sorter, admin], 2):
                wait_for(lambda: wanted <= set(slow(watcher.report(), "server_time")), "both culprits", 60)
            report = watcher.report()
            truth = slow_mix.command_seconds(client)
    assert set(slow(report, "server_time")) == wanted
    measured = report["servers"][0]["server_seconds_by_command"]
    assert measured["sort"] < 3 * truth["sort"][1] and not {"get", "blpop", "smembers"} & set(measured)
    assert "SCAN" in slow(report, "server_time")["keys", "", admin.name]["advice"]


def test_one_long_del_reaches_every_output(server, source):
    with server.client("127.0.0.7") as client, stand_in() as alertmanager:
        client("EVAL", slow_mix.FILL, 1, "old:set", "SADD", 600_000)
        with agent(*source, f"--alertmanager={alertmanager.url}") as watcher, server.client() as admin:
            admin("CLIENT", "SETNAME", "admin")
            admin("DEL", "old:set")
            report = settled(watcher, lambda report: slow(report, "stall"))
            finding = slow(report, "stall")["del", "old:set", "admin"]
            assert finding["value"] == pytest.approx(client("SLOWLOG", "GET", 1)[0][2] / 1e6, rel=0.5)
            assert (finding["kind"], finding["subject"], finding["advice_code"]) == ("slow", "command", "use_unlink")
            [totals] = report["servers"]
            assert totals["keys"][0]["server_seconds"] == totals["server_seconds_by_command"]["del"] > 0.05
            metrics = watcher.get("/metrics")
            for series in ("server_time_seconds_total", "slow_finding", "slow_finding_info"):
                assert any(line.startswith(f"keyheat_{series}{{") and '"del"' in line for line in metrics.splitlines())
            assert 'subject="key",name="old:set"' in metrics
            assert "SLOW DEL old:set" in keyheat("top", "--once", f"--agent={watcher.url}").stdout
            wait_for(lambda: "KeyheatStall" in alertmanager.bodies(), "the alert")
            assert "stall" in [json.loads(line)["reason"] for line in watcher.output().splitlines()]


def test_a_stopped_server_blames_nobody(server, ebpf):
    with agent(*ebpf) as watcher, slow_mix.calling(server, slow_mix.BYSTANDERS, 2):
        wait_for(lambda: any(each["by_command"].get("del", 0) > 50 for each in watcher.report()["servers"]), "load")
        os.kill(server.pid, signal.SIGSTOP)
        time.sleep(1.2)
        os.kill(server.pid, signal.SIGCONT)
        report = settled(watcher, lambda report: any(each["value"] > 1 for each in slow(report, "stall").values()))
    [(who, finding)] = slow(report, "stall").items()
    assert (who, finding["subject"]) == ((None, ""), "server") and finding["severity"] != "info"
    assert finding["waiting_commands"] >= 2 and report["servers"][0]["unattributed_seconds"] > 1


def stalls_of(tmp_path, requests, replies, *flags, snap=262144, wait=0.08):
    packets = []
    talk = pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379), 1400).open(START)
    talk.exchange(START, encode("PING"), b"+PONG\r\n")
    talk.exchange(START + 1, b"".join(encode(*words) for words in requests), replies, wait)
    report = analyze(pcap.write(tmp_path / "in.pcap", packets, snap=snap), *flags)
    assert "hidden" not in json.dumps(report)
    return [(each.get("command"), each.get("script"), each["key"]) for each in slow(report, "stall").values()]


@pytest.mark.parametrize(
    "requests, replies, expected",
    [
        ([("EVAL", SCRIPT, 1, "k", "hidden-value")], b":1\r\n", ("eval", SHA1, "k")),
        ([("EVALSHA", SHA1.upper(), 0)], b":1\r\n", ("evalsha", SHA1, "")),
        ([("FCALL", "rank_all", 1, "k")], b":1\r\n", ("fcall", "rank_all", "k")),
        ([("GET", "a"), ("KEYS", "hidden*"), ("GET", "b")], b"$-1\r\n*0\r\n$-1\r\n", ("keys", None, "")),
        (
            [("MULTI",), ("INCR", "n"), ("SORT", "k"), ("EXEC",)],
            b"+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:1\r\n*0\r\n",
            ("sort", None, "k"),
        ),
        ([("SMEMBERS", "k")], b"*200000\r\n" + bulk(b"member") * 200_000, ("smembers", None, "k")),
        ([("SMEMBERS", "k")], b"*1\r\n" + bulk(b"member"), (None, None, "")),
        ([("EVALSHA", SHA1, 0)], b"-NOSCRIPT No matching script\r\n", (None, None, "")),
        ([("BGSAVE",)], b"+Background saving started\r\n", (None, None, "")),
        ([("BLPOP", "k", 0)], b"*-1\r\n", None),
    ],
    ids=lambda value: value[0][0] if isinstance(value, list) else "",
)
def test_what_a_stall_is_put_on(tmp_path, requests, replies, expected):
    assert stalls_of(tmp_path, requests, replies) == ([expected] if expected else [])


def test_a_script_that_was_not_all_seen_counts_as_its_command(tmp_path):
    packets = []
    talk = pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379), 1400).open(START)
    talk.exchange(START, encode("EVAL", SCRIPT, 0), b":1\r\n", 0.08)
    del packets[4]
    [finding] = analyze(pcap.write(tmp_path / "in.pcap", packets))["findings"]
    assert (finding["subject"], finding["command"]) == ("command", "eval") and "script" not in finding


def test_the_rules_and_the_name_policy_apply(tmp_path):
    rules = tmp_path / "rules"
    call = [("FCALL", "token_Zx81kq0PmW4", 1, "ann@example.com")], b":1\r\n"
    [names] = stalls_of(tmp_path, *call, "--key-names=masked", f"--key-secret-file={tmp_path}/secret")
    assert "Zx81" not in str(names) and "ann@" not in str(names)
    for text, count in [("slow: {stall: 100ms}", 0), ("slow: {stall: off}", 0), ("hot: {share: off}", 1)]:
        rules.write_text(text)
        assert len(stalls_of(tmp_path, *call, f"--rules={rules}")) == count
    rules.write_text("slow: {stall: 50}")
    assert "like 50ms" in keyheat("analyze", f"--rules={rules}", tmp_path / "in.pcap").stderr
