"""The drill, rules, sampling and masking, through the live agent."""
import json
import signal
import subprocess
import time

import pytest
from helpers import assert_keys, caught_up, key_findings, settled, verdicts

from testbed import drill
from testbed.machine import ROOT, program, running, wait_for
from testbed.servers import agent, analyze

ADVICE = {
    "qps": "local cache",
    "bandwidth": "out of Redis",
    "misses": "negative cache",
    "elements": "LTRIM",
    "total_bytes": "HSCAN",
}


def culprits(report):
    return {
        verdict: (finding["clients"][0]["name"], finding["clients"][0]["client"])
        for verdict, finding in verdicts(report).items()
    }


def test_drill_live_and_from_its_capture(server, ebpf, tmp_path):
    drill.prepare(server)
    path = tmp_path / "drill.pcap"
    record = [program("tcpdump"), "-i", "lo", "-B", "65536", "-Z", "root", "-w", path, "port", server.port]
    with agent(*ebpf) as watcher, running(record, stderr=subprocess.PIPE) as recorder:
        recorder.stderr.readline()
        drill.run(server)
        live = caught_up(watcher)
        time.sleep(1.2)  # tcpdump gets packets a second at a time.
        recorder.send_signal(signal.SIGINT)
        recorder.wait(10)
        logged = set(verdicts({"findings": map(json.loads, watcher.output().splitlines())}))
    replayed = analyze(path)
    assert (
        culprits(live)
        == culprits(replayed)
        == {verdict: (name, drill.CLIENTS[name]) for verdict, name in drill.VERDICTS.items()}
    )
    assert logged == set(drill.VERDICTS)
    counts = [[key | {"server_seconds": 0} for key in report["servers"][0]["keys"]] for report in (live, replayed)]
    assert counts[0] == counts[1]
    for verdict, finding in verdicts(live).items():
        assert ADVICE.get(finding["reason"], "") in finding["advice"]
        assert finding["severity"] == "info" and finding["history"] and finding["commands"]
        assert abs(finding["first_seen"] - verdicts(replayed)[verdict]["first_seen"]) < 0.25
    assert "user:*:profile" in [pattern["pattern"] for pattern in live["servers"][0]["patterns"]]


# Only the user id is pretended, so the files stay readable.
@pytest.mark.parametrize("prefix, sign", [([], "/metrics"), (["unshare", "--map-user=1000"], "it needs root")])
def test_demo_with_and_without_root(group, prefix, sign):
    if subprocess.run([*prefix, "true"]).returncode != 0:
        pytest.skip("user namespaces are not allowed here, as in a chroot")
    command = [*prefix, "/usr/bin/python3", "-B", "-m", "testbed.demo"]
    text = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    assert sign in text and "HOT product:42" in text and "BIG catalog:all" in text and "SLOW SORT feed:all" in text


def test_rules_reload_live_and_a_bad_file_changes_nothing(server, ebpf, tmp_path):
    path = tmp_path / "rules.yaml"
    path.write_text("")
    with agent(*ebpf, f"--rules={path}") as watcher, server.client() as client:
        path.write_text('rules: [{name: sale, prefix: "product:", count: 20, window: 2s}]')
        wait_for(lambda: "reloaded" in watcher.log(), "the reload")
        path.write_text("hold: 5s\nhot: {qsp: 1}")
        wait_for(lambda: "line 2: `qsp`" in watcher.log(), "the complaint")
        client.pipeline([("GET", "product:1")] * 20 + [("GET", "product:2")] * 19)
        found = verdicts(settled(watcher, verdicts))
        assert list(found) == [("product:1", "rule")]
        assert (found["product:1", "rule"]["rule"], found["product:1", "rule"]["severity"]) == ("sale", "warning")
        assert "keyheat_rules_reload_failures_total 1" in watcher.get("/metrics")

        path.write_text('ignore: [{prefix: "product:"}]')
        watcher.process.send_signal(signal.SIGHUP)
        report = settled(watcher, lambda report: not key_findings(report))
        assert (key_findings(report), key_findings(report, "ended_findings")[0]["ended_by"]) == ([], "rules")


def test_sampling_estimates_and_does_not_accuse(server, source, tmp_path):
    (tmp_path / "rules.yaml").write_text("hot: {qps: 1000, share: off, misses_per_second: 1000}")
    with agent(*source, "--sample=0.3", f"--rules={tmp_path}/rules.yaml") as watcher, server.client() as client:
        # A slow machine only spreads the warm key thinner, and the hot one goes on until it is found.
        sent = 0
        while sent < 9000 or ("hot", "qps") not in verdicts(watcher.report()):
            for _ in range(50):
                client.pipeline([("GET", "hot")] * 30 + [("GET", "warm")])
                time.sleep(0.002)
            sent += 1500
            assert sent < 300_000
        report = caught_up(watcher)
    assert {key for key, _ in verdicts(report)} == {"hot"}
    assert verdicts(report)["hot", "qps"]["estimated"]
    assert 0.1 * sent < report["servers"][0]["keys"][0]["accesses"] < 0.5 * sent
    assert (report["capture"]["sample"], report["capture"]["gap_bytes"]) == (0.3, 0)


def test_masks_follow_the_secret(group, server, tmp_path):
    def shown(content):
        (tmp_path / "secret").write_bytes(content)
        with agent(
            f"--cgroup={group}", f"--key-secret-file={tmp_path}/secret", "--key-names=hashed"
        ) as watcher, server.client() as client:
            client("GET", "product:42")
            return settled(watcher, lambda report: report["servers"])["servers"][0]["keys"][0]["key"]

    assert shown(b"one long secret") == shown(b"\xef\xbb\xbfone long secret\r\n") != shown(b"another secret")


def test_database_is_a_detail_of_a_key(server, ebpf):
    with agent(*ebpf) as watcher, server.client() as client:
        client.pipeline([("GET", "k"), ("SELECT", 3), ("SELECT", 99), ("GET", "k")])
        assert assert_keys(watcher, {"k": 2}, "misses")["servers"][0]["keys"][0]["dbs"] == [0, 3]
