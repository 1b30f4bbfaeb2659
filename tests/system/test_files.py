"""Capture files as people bring them."""
import gzip
import json
import os
import pty
import struct
import subprocess

import pytest
from helpers import START, by_key, capture_of, commands, keyheat, sh, verdicts

from testbed import pcap
from testbed.machine import KEYHEAT, ROOT
from testbed.resp import bulk
from testbed.servers import analyze

PUBLIC = ROOT.parent / "shared/captures"
EXPECTED = json.loads((PUBLIC / "expected.json").read_text()) if PUBLIC.exists() else {}
EXCHANGES = [
    (("SET", "blob", "x" * 20_000), b"+OK\r\n"),
    (("GET", "absent"), b"$-1\r\n"),
    (("GET", "page"), bulk(b"y" * 70_000)),
] * 20
PACKETS = capture_of(EXCHANGES)
KEYS = {"blob": 20, "absent": 20, "page": 20}


def ethernet(packet, *tags, kind=None):
    kind = kind or (0x86DD if packet[0] >> 4 == 6 else 0x0800)
    return bytes(12) + b"".join(struct.pack("!HH", tag, 7) for tag in tags) + struct.pack("!H", kind) + packet


def outer(protocol, payload):
    return ethernet(pcap.ip_packet("192.0.2.1", "192.0.2.2", protocol, payload))


def udp(port, payload):
    return outer(17, struct.pack("!HHHH", 50000, port, 0, 0) + payload)


WRAPPINGS = {
    "ethernet with padding": (1, lambda packet: ethernet(packet) + bytes(6)),
    "vlan": (1, lambda packet: ethernet(packet, 0x8100)),
    "qinq": (1, lambda packet: ethernet(packet, 0x88A8, 0x8100)),
    "cooked": (113, lambda packet: bytes(14) + b"\x08\x00" + packet),
    "cooked v2": (276, lambda packet: b"\x08\x00" + bytes(18) + packet),
    "bsd loopback": (0, lambda packet: struct.pack("<I", 2) + packet),
    "vxlan": (1, lambda packet: udp(4789, b"\x08" + bytes(7) + ethernet(packet))),
    "geneve": (1, lambda packet: udp(6081, b"\x02\x00\x08\x00" + bytes(12) + packet)),
    "gre": (1, lambda packet: outer(47, b"\x20\x00\x08\x00" + bytes(4) + packet)),
    "erspan 2": (1, lambda packet: outer(47, b"\x10\x00\x88\xbe" + bytes(4 + 8) + ethernet(packet))),
    "erspan 3": (1, lambda packet: outer(47, b"\x10\x00\x22\xeb" + bytes(4 + 12) + ethernet(packet))),
    "ip in ip": (1, lambda packet: outer(4, packet)),
}


def assert_whole(report):
    assert by_key(report) == KEYS
    assert by_key(report, "misses") == {"absent": 20}
    assert {verdict: finding["value"] for verdict, finding in verdicts(report).items()} == {
        ("blob", "string_bytes"): 20_000,
        ("page", "string_bytes"): 70_000,
    }


@pytest.fixture
def plain(tmp_path):
    return pcap.write(tmp_path / "plain.pcap", PACKETS)


@pytest.mark.parametrize("name", EXPECTED)
def test_public_captures(name):
    report = analyze("--top=100000", PUBLIC / name)
    assert commands(report) == EXPECTED[name]["by_command"]
    assert by_key(report) == EXPECTED[name]["accesses"]


@pytest.mark.parametrize("name", WRAPPINGS)
def test_link_layers_and_tunnels(name, tmp_path):
    assert_whole(analyze(pcap.write(tmp_path / "wrapped.pcap", PACKETS, *WRAPPINGS[name])))


def test_ipv6_extension_headers(tmp_path):
    def extend(packet):
        return (
            packet[:4]
            + struct.pack("!HB", len(packet) - 24, 0)
            + packet[7:40]
            + b"\x3c"
            + bytes(7)
            + b"\x06"
            + bytes(7)
            + packet[40:]
        )

    report = analyze(
        pcap.write(tmp_path / "v6.pcap", capture_of(EXCHANGES, ("fd00::5", 7000), ("fd00::7", 40000)), wrap=extend)
    )
    assert_whole(report)
    assert report["servers"][0]["server"] == "[fd00::5]:7000"


def test_offloaded_frame_past_64_kb(tmp_path):
    packets = []
    pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379), 200_000).open(START).exchange(
        START, b"GET page\r\n", bulk(b"y" * 150_000)
    )
    assert verdicts(analyze(pcap.write(tmp_path / "big.pcap", packets)))["page", "string_bytes"]["value"] == 150_000


def test_formats(plain, tmp_path):
    for kind in ("pcapng", "nsecpcap"):
        sh(f"editcap -F {kind} {plain} {tmp_path / kind}")
        assert analyze(tmp_path / kind) == analyze(plain)
    assert analyze(pcap.write(tmp_path / "big-endian", PACKETS, order=">")) == analyze(plain)
    (tmp_path / "zipped").write_bytes(gzip.compress(plain.read_bytes()))
    assert analyze(tmp_path / "zipped") == analyze(plain)
    piped = subprocess.run(
        [KEYHEAT, "analyze", "--format", "json", "-"], input=gzip.compress(plain.read_bytes()), capture_output=True
    )
    assert_whole(json.loads(piped.stdout))


def test_rotated_set_in_any_order(plain, tmp_path):
    parts = [pcap.write(tmp_path / f"part{at}", PACKETS[at : at + 13]) for at in range(0, len(PACKETS), 13)]
    assert analyze(*reversed(parts), parts[0]) == analyze(plain)


def test_each_packet_twice_and_a_short_snap_length(tmp_path):
    assert_whole(analyze(pcap.write(tmp_path / "twice", [packet for packet in PACKETS for _ in range(2)])))
    report = analyze(pcap.write(tmp_path / "snapped", PACKETS, snap=96))
    assert_whole(report)
    assert report["capture"]["gap_bytes"] > 1_000_000


@pytest.mark.parametrize("start", [0, 2])
def test_requests_only(tmp_path, start):
    report = analyze(pcap.write(tmp_path / "one-way", [packet for packet in PACKETS[start:] if packet[1][15] == 7]))
    assert by_key(report) == KEYS
    assert set(verdicts(report)) == {("blob", "string_bytes")}
    assert report["capture"]["unpaired_commands"] == 60


def test_cut_file_reports_what_was_read(plain):
    plain.write_bytes(plain.read_bytes()[: plain.stat().st_size // 2 + 100])
    result = keyheat("analyze", "--format=json", plain)
    assert (result.returncode, "cut short" in result.stderr) == (0, True)
    assert by_key(json.loads(result.stdout))["absent"] == 10


def test_capture_without_redis_says_what_it_held(tmp_path):
    packets = [(START, pcap.ip_packet("10.0.0.1", "10.0.0.2", 17, bytes(30)))]
    pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 80)).open(START).exchange(
        START, b"GET / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n"
    )
    result = keyheat("analyze", pcap.write(tmp_path / "web", packets))
    assert result.returncode == 0
    assert "no Redis traffic in 5 packets: 1 not TCP" in result.stdout and "TCP of other protocols" in result.stdout


@pytest.mark.parametrize(
    "content, cause", [(None, "No such file"), (b"", "is empty"), (b"just some text, at length", "not a pcap")]
)
def test_bad_files(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    result = keyheat("analyze", tmp_path / "bad")
    assert (result.returncode, cause in result.stderr, result.stdout) == (1, True, "")


def test_capture_that_starts_at_time_zero(tmp_path):
    report = analyze(pcap.write(tmp_path / "zero", [(0, packet) for _, packet in PACKETS]))
    assert_whole(report)
    assert all(finding["clients"] for finding in report["findings"])


def test_ports_flag(plain):
    assert by_key(analyze("--ports=6000-6379", plain)) == KEYS
    assert analyze("--ports=7000", plain)["servers"] == []


def test_names_stay_text_in_the_table(tmp_path):
    path = pcap.write(
        tmp_path / "odd",
        capture_of([(("CLIENT", "SETNAME", "a\x1b[2J"), b"+OK\r\n"), (("GET", b"\x1b[31m\xff\\\n"), b"$-1\r\n")]),
    )
    text = keyheat("analyze", path).stdout
    assert "\x1b" not in text and r"\x1b[31m\xff\\\x0a" in text and r"a\x1b[2J" in text


def test_progress_bar_only_on_a_terminal(tmp_path):
    path = pcap.write(tmp_path / "long", capture_of([(("GET", "k"), b"$-1\r\n")] * 10_000))
    ours, theirs = pty.openpty()
    subprocess.run([KEYHEAT, "analyze", path], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    assert b"%" in os.read(ours, 1000)
    assert keyheat("analyze", path).stderr == ""
