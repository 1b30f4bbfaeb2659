"""A secret is planted wherever values and credentials travel, and every output is searched for it."""
import http.server
import os
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import pytest
from helpers import keyheat, settled

from testbed.machine import program, running, wait_for
from testbed.servers import agent, redis, tls_redis

SECRET, SESSION = "PLANTEDSECRET", "8kq2vx0m4hz7w1n5c9r3t6yb0dfjg2ls"
KEYS = 6
PLANTED = [
    ("AUTH", SECRET),
    ("AUTH", SECRET, SECRET),
    ("HELLO", 2, "AUTH", "setname", SECRET),
    (SECRET,),
    (SECRET, SECRET),
    ("ECHO", SECRET),
    ("PING", SECRET),
    ("MIGRATE", "127.0.0.1", 1, "", 0, 1, "AUTH2", "keys", SECRET, "KEYS", "moved"),
    ("ACL", "SETUSER", "u", f">{SECRET}"),
    ("CONFIG", "SET", "masterauth", SECRET),
    ("CONFIG", "GET", "masterauth"),
    ("EVAL", f"return redis.error_reply('{SECRET} x')", 0, SECRET),
    ("EVAL", "return 1", 9, SECRET),
    ("PUBLISH", SECRET, SECRET),
    ("SET", f"session:{SESSION}", SECRET * 1000),
    ("GET", f"session:{SESSION}"),
    ("HSET", "hash", SECRET, SECRET),
    ("MSET", "pair", SECRET),
    ("XADD", "stream", "*", SECRET, SECRET),
    ("SET", "nested", f"*2\r\n$3\r\nGET\r\n${len(SECRET)}\r\n{SECRET}\r\n"),
]


def plant(server):
    with server.client() as client:
        client.pipeline(PLANTED)
        client.send(f"{SECRET}\r\n".encode())
        client.receive()


def assert_clean(outputs, hides_session=True):
    for name, text in outputs.items():
        assert "session:" in text or name == "log", f"{name} shows no key at all"
        assert SECRET.lower() not in text.lower() and not (hides_session and SESSION in text), name


@contextmanager
def receiver(bodies):
    class Keeps(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Keeps) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules").write_text('rules: [{prefix: "", count: 1, window: 1s}]')
    return f"--rules={tmp_path}/rules"


@pytest.mark.parametrize("start, flags", [(redis, []), (tls_redis, ["--tls", "--sample=1"])], ids=["plain", "tls"])
def test_the_agent(group, rules, start, flags):
    alerts = []
    with ExitStack() as stack:
        server = stack.enter_context(start(group))
        store = stack.enter_context(redis(None, "--requirepass", SECRET))
        monitor = stack.enter_context(store.client())
        monitor.pipeline([("AUTH", SECRET), ("MONITOR",)])
        flags = [*flags, f"--alertmanager=http://user:{SECRET}@127.0.0.1:{stack.enter_context(receiver(alerts))}"]
        flags += [f"--fleet=redis://:{SECRET}@127.0.0.1:{store.port}", "--fleet-servers=*"]
        watcher = stack.enter_context(agent(f"--cgroup={group}", rules, *flags))
        wait_for(lambda: "keyheat_fleet_up 1" in watcher.get("/metrics"), "the fleet")
        plant(server)
        assert len(settled(watcher, lambda report: len(report["findings"]) == 2 * KEYS + 1)["findings"]) == 2 * KEYS + 1
        wait_for(lambda: "session:" in "".join(alerts) and "session:" in watcher.get("/api/v1/board"), "the news")
        outputs = {path: watcher.get(path) for path in ("/metrics", "/api/v1/report", "/api/v1/board")}
        outputs |= {"log": watcher.log(), "events": watcher.output(), "alerts": "".join(alerts)}
        outputs["top"] = keyheat("top", "--once", f"--agent={watcher.url}").stdout
        assert_clean(outputs)
        to_store = b""
        while b"nested" not in to_store:
            to_store += monitor.receive()
        # A name under the user's own rule goes to the store whole.
        assert_clean({"store": to_store.decode()}, hides_session=False)
        assert os.stat(watcher.folder / "secret").st_mode & 0o777 == 0o600


def test_analyze_and_scan(server, rules, tmp_path):
    path = tmp_path / "planted.pcap"
    dump = [program("tcpdump"), "-i", "lo", "-Z", "root", "--immediate-mode", "-U", "-w", path, "port", server.port]
    with running(dump, stderr=subprocess.PIPE) as recorder:
        recorder.stderr.readline()
        plant(server)
        wait_for(lambda: path.read_bytes().count(b"unknown command") == 3, "the recording")
        recorder.send_signal(signal.SIGINT)
    secret = f"--key-secret-file={tmp_path}/secret"
    assert_clean({"html": keyheat("analyze", "--format=html", rules, secret, path).stdout})
    for form in ("--format=table", "--format=json"):
        url = f"redis://127.0.0.1:{server.port}"
        results = {"analyze": keyheat("analyze", form, rules, path), "scan": keyheat("scan", form, url)}
        assert_clean({name: result.stdout + result.stderr for name, result in results.items()}, hides_session=False)
