"""A secret is planted wherever values and credentials travel, and every output is searched for it."""
import os
import signal
import subprocess
from contextlib import ExitStack

import pytest
from helpers import by_key, capture_of, key_findings, keyheat, settled
from stand_in import stand_in

from testbed import pcap
from testbed.machine import program, running, wait_for
from testbed.servers import agent, analyze, redis, tls_redis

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
    ("PUBLISH", "news", SECRET),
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


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules").write_text('rules: [{prefix: "", count: 1, window: 1s}]')
    return f"--rules={tmp_path}/rules"


@pytest.mark.parametrize("start, flags", [(redis, []), (tls_redis, ["--tls", "--sample=1"])], ids=["plain", "tls"])
def test_the_agent(group, rules, start, flags):
    with ExitStack() as stack:
        server = stack.enter_context(start(group))
        store = stack.enter_context(redis(None, "--requirepass", SECRET))
        monitor = stack.enter_context(store.client())
        monitor.pipeline([("AUTH", SECRET), ("MONITOR",)])
        alerts = stack.enter_context(stand_in())
        flags = [*flags, f"--alertmanager=http://user:{SECRET}@127.0.0.1:{alerts.port}"]
        flags += [f"--fleet=redis://:{SECRET}@127.0.0.1:{store.port}", "--fleet-servers=*"]
        watcher = stack.enter_context(agent(f"--cgroup={group}", rules, *flags))
        wait_for(lambda: "keyheat_fleet_up 1" in watcher.get("/metrics"), "the fleet")
        plant(server)
        assert len(key_findings(settled(watcher, lambda now: len(key_findings(now)) > 2 * KEYS))) == 2 * KEYS + 1
        wait_for(lambda: "session:" in alerts.bodies() and "session:" in watcher.get("/api/v1/board"), "the news")
        outputs = {path: watcher.get(path) for path in ("/metrics", "/api/v1/report", "/api/v1/board")}
        outputs |= {"log": watcher.log(), "events": watcher.output(), "alerts": alerts.bodies()}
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


@pytest.mark.parametrize("names, with_slot", [("full", 2), ("masked", 1), ("hashed", 0)])
def test_a_hidden_name_has_no_slot_to_check_a_guess_against(rules, tmp_path, names, with_slot):
    path = pcap.write(
        tmp_path / "two", capture_of([(("GET", key), b"+1\r\n") for key in ("product:42", "user:4155550123")])
    )
    findings = analyze(rules, f"--key-names={names}", f"--key-secret-file={tmp_path}/secret", path)["findings"]
    assert ["slot" in finding for finding in findings] == [True] * with_slot + [False] * (2 - with_slot)


def test_a_crash_leaves_no_core_dump(ebpf, tmp_path):
    with agent(*ebpf, prefix=["prlimit", "--core=unlimited", "env", "-C", tmp_path]) as watcher:
        watcher.process.send_signal(signal.SIGABRT)
        assert os.waitid(os.P_PID, watcher.process.pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_KILLED


def test_a_bad_secret_in_the_default_place_is_not_passed_over(tmp_path):
    (tmp_path / "keyheat").mkdir()
    (tmp_path / "keyheat/key-secret").write_text("short")
    call = ["analyze", "--key-names=masked", pcap.write(tmp_path / "empty", [])]
    result = keyheat(*call, env={"XDG_STATE_HOME": tmp_path})
    assert (result.returncode, "under 8 bytes" in result.stderr) == (1, True)
    result = keyheat(*call, env={"XDG_STATE_HOME": tmp_path / "empty"})
    assert (result.returncode, "will change at each start" in result.stderr) == (0, True)


def test_forbidding_core_dumps_leaves_tls_readable_to_a_user_of_its_own(group, ebpf):
    granted = "+bpf,+net_admin,+perfmon,+sys_ptrace,+dac_read_search"
    as_service = ["setpriv", "--reuid=nobody", f"--inh-caps={granted}", f"--ambient-caps={granted}"]
    with agent(*ebpf, "--tls", "--sample=1", prefix=as_service) as watcher, tls_redis(group) as server:
        with server.client() as client:
            wait_for(lambda: client("GET", "seen") or by_key(watcher.report()), "the key")
