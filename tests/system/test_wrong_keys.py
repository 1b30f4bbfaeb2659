"""Traffic that could put a count, a size or a time on the wrong key, live and in files."""
import asyncio
import random
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest
from helpers import START, assert_keys, by_key, capture_of, commands, pod, settled, sh, verdicts

from testbed import pcap
from testbed.machine import KEYHEAT, free_port, program, running
from testbed.resp import Client, bulk, encode
from testbed.servers import agent, analyze, redis

GETS = [(("GET", "hot"), bulk(b"v"))] * 12_000


@contextmanager
def relay(server_port, delay=0.0, header_bytes=0):
    """A proxy that acknowledges at once, takes a header off, and delays each request. Yields its port."""

    async def copy(reader, writer, wait):
        while data := await reader.read(1 << 16):
            loop.call_later(wait, writer.write, data)

    async def serve(reader, writer):
        await reader.readexactly(header_bytes)
        inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", server_port)
        await asyncio.gather(copy(reader, inner_writer, delay), copy(inner_reader, writer, 0), return_exceptions=True)

    loop, port = asyncio.new_event_loop(), free_port()
    listener = loop.run_until_complete(asyncio.start_server(serve, "127.0.0.1", port))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield port
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        listener.close()


def test_a_late_join_behind_a_slow_proxy_blames_no_key(group):
    with redis() as server, relay(server.port, 0.01) as port, Client(port) as client:
        client("SET", "present", 1)
        chance = random.Random(1)

        def send():
            client.send(encode("GET", chance.choice(["present", "absent"])))

        for _ in range(30):
            send()
        with agent("--source=pcap", "--interface=lo", f"--ports={port}", "--key-names=full") as watcher:
            for _ in range(6000):
                client.receive()
                send()
            report = settled(watcher, lambda report: commands(report)["get"] == 6000)
    assert commands(report)["get"] == 6000 and by_key(report, "misses")["present"] == 0


@pytest.mark.parametrize(
    "header",
    [
        b"PROXY TCP4 198.51.100.7 10.0.0.5 40000 6379\r\n",
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc6\x33\x64\x07" + bytes(8),
    ],
    ids=["text", "binary"],
)
def test_the_tap_takes_the_client_from_a_proxy_header(group, ebpf, header):
    with redis() as server, relay(server.port, header_bytes=len(header)) as port:
        with agent(*ebpf, "--side=client") as watcher:
            script = f"""import socket
link = socket.create_connection(("127.0.0.1", {port}))
link.sendall({header!r})
for _ in range(20):
    link.sendall({encode("GET", "k")!r})
    link.recv(99)"""
            with running(["/usr/bin/python3", "-c", script], group) as sender:
                assert sender.wait(30) == 0
            report = assert_keys(watcher, {"k": 20}, "misses")
    assert [client["client"] for client in report["servers"][0]["clients"]] == ["198.51.100.7"]


@pytest.mark.parametrize("masquerades", [False, True])
def test_libpcap_counts_a_forwarded_connection_once(group, masquerades):
    with ExitStack() as stack:
        outside, router, inside = (stack.enter_context(pod()) for _ in range(3))

        def run(place, line, **options):
            name, *words = line.split()
            sh(" ".join([*place, program(name), *words]), **options)

        for net, place in ((1, outside), (2, inside)):
            run(router, f"ip link add near{net} type veth peer name far netns {place[2]}")
            for where, device, host in ((router, f"near{net}", 1), (place, "far", 2)):
                run(where, f"ip address add 10.7.{net}.{host}/24 dev {device}")
                run(where, f"ip link set {device} up")
            run(place, f"ip route add default via 10.7.{net}.1")
        subprocess.run([*router, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward"], check=True)
        rules = f"""table ip nat {{
            chain pre {{ type nat hook prerouting priority -100; tcp dport 6401 dnat to 10.7.2.2:6379; }}
            chain post {{ type nat hook postrouting priority 100; {'masquerade fully-random;' * masquerades} }}
        }}"""
        run(router, "nft -f -", input=rules)
        stack.enter_context(redis(None, "--bind", "10.7.2.2", port=6379, prefix=inside))
        # The router's own namespace confines this capture of all interfaces.
        top = [*router, KEYHEAT, "top", "--once", "--source=pcap", "--duration=3s"]
        watcher = stack.enter_context(running(top, stdout=subprocess.PIPE, text=True))
        while watcher.poll() is None:
            for host, port in (("10.7.1.1", 6401), ("10.7.2.2", 6379)):
                run(outside, f"redis-cli -h {host} -p {port} -r 20 get key{port}")
        rows = [line.split() for line in watcher.stdout.read().splitlines() if " key6" in line and "HOT" not in line]
    assert sorted((row[-1], row[0]) for row in rows) == [("key6379", "10.7.2.2:6379"), ("key6401", "10.7.2.2:6379")]
    first, second = (float(row[2].replace(",", "")) for row in rows)
    assert second == pytest.approx(first, rel=0.4)


def test_requests_without_replies_have_no_hit_ratio(tmp_path):
    packets = capture_of([(("GET", f"k:{n}"), b"$-1\r\n") for n in range(50)])
    requests = [packet for packet in packets if b"GET" in packet[1]]
    report = analyze(pcap.write(tmp_path / "one-way.pcap", requests))
    assert [(pattern["accesses"], pattern["hit_ratio"]) for pattern in report["servers"][0]["patterns"]] == [(50, None)]
    assert any("no replies" in warning and "IPsec" in warning for warning in report["warnings"])


def test_small_pushes_prove_a_big_list(tmp_path):
    pushes = [(("RPUSH", "k", "x" * 1000), b":%d\r\n" % length) for length in range(1, 2001)]
    found = verdicts(analyze(pcap.write(tmp_path / "list.pcap", capture_of(pushes, pause=0.01))))
    assert {verdict: finding["value"] for verdict, finding in found.items()} == {("k", "total_bytes"): 2_000_000}


def test_replies_on_a_clock_that_is_behind(tmp_path):
    packets = [(time - (0 if b"GET" in data else 0.6), data) for time, data in capture_of(GETS, pause=1 / 4000)[2:]]
    report = analyze(pcap.write(tmp_path / "clocks.pcap", packets))
    assert verdicts(report)["hot", "qps"]["value"] == pytest.approx(4000, rel=0.01)
    assert report["capture"]["to"] - report["capture"]["from"] == pytest.approx(3, abs=0.05)


def test_what_mergecap_writes(tmp_path):
    first = pcap.write(tmp_path / "a.pcap", capture_of(GETS[:100]), snap=200)
    second = pcap.write(
        tmp_path / "b.pcap", capture_of(GETS[:50], client=("10.0.1.8", 1)), 1, lambda ip: bytes(12) + b"\x08\0" + ip
    )
    sh(f"mergecap -w {tmp_path}/all.pcapng {first} {second}")
    report = analyze(tmp_path / "all.pcapng")
    assert (commands(report), report["warnings"]) == ({"get": 150}, [])


@pytest.mark.parametrize("tool", ["gzip", "zstd", "xz", "bzip2", "lz4"])
def test_compressed_files_whole_and_cut(tmp_path, tool):
    chance = random.Random(1)
    exchanges = [(("GET", "k"), bulk(chance.randbytes(2000))) for _ in range(3000)]
    plain = pcap.write(tmp_path / "a.pcap", capture_of(exchanges))
    packed = subprocess.run([tool, "-1", "-c", plain], check=True, capture_output=True).stdout
    (tmp_path / "whole").write_bytes(packed)
    (tmp_path / "cut").write_bytes(packed[: len(packed) * 9 // 10])
    whole, cut = analyze(tmp_path / "whole"), analyze(tmp_path / "cut")
    assert (commands(whole), whole["warnings"]) == ({"get": 3000}, [])
    assert 1500 < commands(cut)["get"] < 3000 and "cut short" in cut["warnings"][0]


def test_a_missing_file_of_a_rotated_set_is_named(tmp_path):
    packets = capture_of(GETS, pause=1 / 4000)
    paths = [pcap.write(tmp_path / f"part{n}", [p for p in packets if n <= p[0] - START < n + 1]) for n in range(3)]
    assert analyze(*paths)["warnings"] == []
    warning = analyze(paths[0], paths[2])["warnings"][0]
    assert warning.startswith(f"1.0 s are missing between {paths[0]} and {paths[2]}, from 20")


def test_each_named_program_at_an_address_has_a_row(server, ebpf):
    with agent(*ebpf) as watcher:
        for count, name in enumerate(("web", "worker", "cron"), 1):
            with server.client() as client:
                client.pipeline([("CLIENT", "SETNAME", name)] + [("GET", "k")] * count)
        rows = assert_keys(watcher, {"k": 6})["servers"][0]["clients"]
    assert [(row["name"], row["commands"]) for row in rows] == [("cron", 4), ("worker", 3), ("web", 2)]
