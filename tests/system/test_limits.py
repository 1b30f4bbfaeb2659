"""Each bound of docs/limits.md, passed under a cap on memory and time, beside a quiet server that must not suffer."""
import json

import pytest
from helpers import by_key, capture_of, keyheat, verdicts

from testbed import floods, pcap
from testbed.resp import bulk

CAPPED = ["prlimit", f"--data={192 << 20}", "--cpu=40"]
QUIET = "10.9.9.9:6379"


def noisy(report):
    return next(entry for entry in report["servers"] if entry["server"] == "10.0.0.5:6379")


def dropped(report, reason):
    return report["capture"]["dropped_by_reason"][reason]


CASES = {
    floods.connections: (270_000, lambda report: dropped(report, "connection_limit") > 0),
    floods.servers: (1500, lambda report: len(report["servers"]) == 1024 and dropped(report, "server_limit") == 477),
    floods.clients: (30_000, lambda report: noisy(report)["commands"] == 30_000),
    floods.keys: (400_000, lambda report: noisy(report)["patterns"][0]["accesses"] == 400_000),
    floods.patterns: (30_000, lambda report: noisy(report)["patterns"][0]["pattern"] == "(other)"),
    floods.hot_keys: (1500, lambda report: report["findings_omitted"] == 2002),
    floods.big_keys: (40_000, lambda report: report["findings_omitted"] == 39_001),
    floods.flushes: (1_000_000, lambda report: noisy(report)["by_command"]["flushdb"] == 1_000_000),
    floods.key_bytes: (50 << 20, lambda report: len(noisy(report)["keys"][0]["key"]) < 300),
    floods.nesting: (5_000_000, lambda report: by_key(report, "misses")["after"] == 1),
    floods.arguments: (300_000, lambda report: report["capture"]["lost_keys"] == 300_000 - 262_144),
    floods.unanswered: (1_000_000, lambda report: report["capture"]["unpaired_commands"] > 900_000),
    floods.reordered_bytes: (50 << 20, lambda report: report["capture"]["gap_bytes"] == 60_000),
    floods.declared_bytes: (1 << 40, lambda report: report["capture"]["protocol_errors"] == 1),
}


@pytest.mark.parametrize("flood", CASES)
def test_a_flood_is_bounded_shown_and_harms_no_other_server(flood, tmp_path):
    count, shows = CASES[flood]
    exchanges = [(("GET", "absent"), b"$-1\r\n")] * 510 + [(("GET", "blob"), bulk(b"x" * 11_000))]
    quiet = capture_of(exchanges, ("10.9.9.9", 6379), pause=0.0015)
    path = pcap.write(tmp_path / "flood.pcap", sorted([*quiet, *flood(count)], key=lambda packet: packet[0]))
    result = keyheat("analyze", "--format=json", path, prefix=CAPPED)
    path.unlink()
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert shows(report), (report["capture"], report["findings_omitted"])
    own = verdicts({"findings": [finding for finding in report["findings"] if finding["server"] == QUIET]})
    assert {("absent", "misses"), ("blob", "string_bytes")} <= set(own)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
ALIASES = "ignore: &all [" + "{key: a}," * 2000 + "]\nservers:\n" + "- {match: '*', ignore: *all}\n" * 20_000


@pytest.mark.parametrize(
    "rules, cause",
    [("#" * (2 << 20), "larger than"), (BOMB, "a0"), (ALIASES, "100"), ("rules: " + "[" * 500_000, "line 1")],
    ids=["size", "bomb", "aliases", "nesting"],
)
def test_a_rules_file_past_its_limits_is_refused(rules, cause, tmp_path):
    (tmp_path / "rules").write_text(rules)
    result = keyheat("analyze", f"--rules={tmp_path}/rules", pcap.write(tmp_path / "empty", []), prefix=CAPPED)
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr[:300]
