"""Who is answered over HTTP, and that no reader keeps another out."""
import os
import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import caught_up, settled
from incident import ask, connect

from testbed.machine import running, wait_for
from testbed.resp import encode
from testbed.servers import agent, redis


def test_loopback_answers_only_to_a_loopback_host(ebpf):
    with agent(*ebpf) as watcher:
        for host in ("localhost", "LocalHost:8080", "127.0.0.1:9479", "127.8.9.1", "[::1]:9479", "keyheat.localhost"):
            assert ask(watcher, "/", Host=host).status == 200
        for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com:9479", "10.0.0.5", "[::2]", "["):
            for path in ("/", "/metrics", "/api/v1/report", "/api/v1/events", "/api/v1/board", "/api/v1/challenge"):
                answer = ask(watcher, path, Host=host)
                assert (answer.status, "--listen" in answer.body) == (403, True)


@pytest.mark.parametrize("everywhere", ["0.0.0.0", "[::]"])
def test_a_port_forward_is_guarded_whatever_the_listener(ebpf, everywhere):
    with agent(*ebpf, f"--listen={everywhere}:0") as watcher:
        assert ask(watcher, "/api/v1/report", Host="example.com:9479").status == 403
        for host in ("localhost:9479", "10.0.0.5:9479", "[fd00::5]:9479", socket.gethostname()):
            assert ask(watcher, "/metrics", Host=host).status == 200
        assert ask(watcher, "/metrics", "127.0.1.1", Host="keyheat.monitoring.svc").status == 200


def test_a_board_that_the_reader_has_is_not_sent_again(ebpf):
    with agent(*ebpf) as watcher:

        def again():
            tag = re.search(r"ETag: (.*)", ask(watcher, "/api/v1/board").head)[1].strip()
            return tag if ask(watcher, "/api/v1/board", If_None_Match=tag).status == 304 else None

        tag = wait_for(again, "the same board twice")
        wait_for(lambda: ask(watcher, "/api/v1/board", If_None_Match=tag).status == 200, "the next board")


def test_any_number_of_scrapers_of_a_thousand_servers_are_answered_in_bounded_memory(group, ebpf):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    names = "GET STRLEN TTL PTTL TYPE EXISTS LLEN HLEN SCARD ZCARD XLEN HGETALL HKEYS HVALS SMEMBERS DUMP".split()
    reads = [(name, f"{word}:{number}") for number, name in enumerate(names) for word in names] * 2
    # From the client side, each address that reaches the server is a server of its own.
    script = f"""import socket
for number in range(1000):
    with socket.create_connection((f"127.1.{{number // 250}}.{{number % 250 + 1}}", PORT)) as link:
        link.sendall({b"".join(encode(*words) for words in [*reads, ("QUIT",)])!r})
        link.makefile("rb").read()"""
    with redis(None, "--bind", "0.0.0.0") as server, agent(*ebpf, "--side=client") as watcher:
        with running(["/usr/bin/python3", "-c", script.replace("PORT", str(server.port))], group) as sender:
            assert sender.wait(120) == 0
        assert len(caught_up(watcher, 0)["servers"]) == 1000
        with ThreadPoolExecutor(400) as scrapers:
            lines = set(scrapers.map(lambda _: watcher.get("/metrics").count("\n"), range(400)))
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{watcher.process.pid}/status").read_text())[1]) << 10
    assert 30_000 < min(lines) and max(lines) < 80_000
    assert peak < 192 << 20 or "KEYHEAT_BINARY" in os.environ, "a sanitizer's build takes more"


def test_idle_and_stuck_readers_give_way(server, ebpf):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with agent(*ebpf) as watcher, server.client() as client, ExitStack() as stack:

        def reader(request):
            link = stack.enter_context(connect(watcher))
            link.sendall(request)
            return link

        events = reader(b"GET /api/v1/events HTTP/1.0\r\n\r\n").makefile("rb")
        assert b"200" in events.readline()
        for step in range(30):
            client("MGET", *(f"{step}:{number}:{'x' * 200}" for number in range(1000)))
        settled(watcher, lambda report: report["servers"] and report["servers"][0]["commands"] == 30)
        large = [reader(b"GET /api/v1/report?top=100000 HTTP/1.0\r\n\r\n") for _ in range(10)]
        assert [ask(watcher, path).status for path in ("/healthz", "/metrics")] == [200, 200]
        assert all(link.recv(1, socket.MSG_PEEK) for link in large)
        assert {link.makefile("rb").read().endswith(b"}\n") for link in large} == {True, False}

        for number in range(1000):
            reader(b"GET /metr" if number % 2 else b"")
            if number % 100 == 99:
                assert [ask(watcher, path).status for path in ("/healthz", "/metrics")] == [200, 200]
        client("SET", "still:heard", "x" * 20_000)
        assert any(b"still:heard" in line for line, _ in zip(events, range(30)))
