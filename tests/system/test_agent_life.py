"""Starting, refusing to start, and stopping."""
import re
import shutil
import signal
import socket
import subprocess
import urllib.error
from pathlib import Path

import pytest
from helpers import assert_keys, attached, by_key, capture_of, key_findings, keyheat, settled

from testbed import pcap
from testbed.machine import KEYHEAT, running, wait_for
from testbed.servers import agent, analyze

NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
DAC_READ_SEARCH = 2
QUIET = ["--listen=127.0.0.1:0", "--key-names=full"]


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_nothing_stays_attached(group, server, ebpf, number, status):
    with agent(*ebpf) as watcher, server.client() as client:
        assert attached(group) == [1, 1]
        watcher.process.send_signal(number)
        assert watcher.process.wait(10) == status
        wait_for(lambda: attached(group) == [0, 0], "the programs to go")
        assert client("PING") == b"PONG"


def kept_capabilities(watcher):
    """Of each thread that has any. A thread that served a request may end while they are read."""
    tasks = Path(f"/proc/{watcher.process.pid}/task").iterdir()
    lines = subprocess.run(
        ["grep", "-sh", "CapPrm", *(task / "status" for task in tasks)], stdout=subprocess.PIPE
    ).stdout
    masks = [int(mask, 16) for mask in lines.split()[1::2]]
    assert masks
    return [mask for mask in masks if mask]


def test_no_capability_is_kept(server, source, tmp_path):
    (tmp_path / "rules").write_text("{}")
    with agent(*source, f"--rules={tmp_path}/rules") as watcher:
        assert kept_capabilities(watcher) == []


def test_rules_in_another_users_home_are_reloaded(ebpf, tmp_path):
    (tmp_path / "rules").write_text("{}")
    shutil.chown(tmp_path, "nobody")
    with agent(*ebpf, f"--rules={tmp_path}/rules") as watcher:
        (tmp_path / "draft").write_text("hold: 5s")
        (tmp_path / "draft").rename(tmp_path / "rules")
        wait_for(lambda: "reloaded the rules" in watcher.log(), "the reload")
        assert kept_capabilities(watcher) == [1 << DAC_READ_SEARCH]
        watcher.process.terminate()
        assert watcher.process.wait(10) == 0


@pytest.mark.parametrize("ports, servers", [("4140", 1), ("6379,4140", 1), ("4000-7000", 0)])
def test_a_port_that_is_named_outranks_the_default_exclusions(tmp_path, ports, servers):
    path = pcap.write(tmp_path / "mesh", capture_of([(("GET", "k"), b"+1\r\n")] * 5, ("10.0.0.5", 4140)))
    assert len(analyze(f"--ports={ports}", path)["servers"]) == servers


def test_three_capabilities_are_enough(server, ebpf):
    with agent(
        *ebpf, prefix=["setpriv", "--bounding-set=-all,+bpf,+net_admin,+perfmon"]
    ) as watcher, server.client() as client:
        client("GET", "seen")
        assert_keys(watcher, {"seen": 1})


def test_missing_privileges_are_named(group):
    for flags, need in (([f"--cgroup={group}"], "CAP_BPF"), (["--source=pcap"], "CAP_NET_RAW")):
        result = keyheat("run", *QUIET, *flags, prefix=NO_CAPABILITIES)
        assert (result.returncode, need in result.stderr) == (1, True)


def test_auto_falls_back_to_pcap_and_says_why(group, server):
    with agent(f"--cgroup={group}", "--interface=lo", prefix=["setpriv", "--bounding-set=-all,+net_raw"]) as watcher:
        assert "trying libpcap" in watcher.log() and "CAP_BPF" in watcher.log()
        assert watcher.report()["capture"]["source"] == "pcap"


def test_refuses_a_cgroup_namespace_without_a_scope(group):
    with running(["unshare", "-C", *NO_CAPABILITIES, KEYHEAT, "run", *QUIET], group, stderr=subprocess.PIPE) as child:
        assert child.wait(10) == 1
        assert "--cgroup" in child.stderr.read().decode()


def test_bad_scopes_and_a_port_in_use(group, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = [
            ([f"--cgroup={group}", f"--listen=127.0.0.1:{taken.getsockname()[1]}"], "Address already in use"),
            ([f"--cgroup={tmp_path}"], "cgroup v2"),
            (["--source=pcap", "--interface=absent0"], "absent0"),
        ]
        for flags, cause in cases:
            result = keyheat("run", *QUIET, *flags)
            assert (result.returncode, cause in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ([], "name a command"),
        (["fly"], "unknown command"),
        (["analyze"], "needs FILE"),
        (["analyze", "--cgroup=x", "f"], "unknown flag --cgroup"),
        (["analyze", "--top=many", "f"], "--top cannot be"),
        (["analyze", "--format=xml", "f"], "table, json"),
        (["analyze", "--ports=70000", "f"], "no port or range"),
        (["scan", "http://x"], "must look like redis://"),
        (["run", "--cgroup=/absent", "--side=left"], "server, client"),
        (["run", "--cgroup=/absent", "--sample=2"], "from 0.01 to 1"),
        (["run", "--cgroup=/absent", "--listen=9479"], "HOST:PORT"),
        (["run", "--cgroup=/absent", "--alertmanager=ftp://x"], "no HTTP address"),
    ],
)
def test_wrong_calls(arguments, cause):
    result = keyheat(*arguments)
    assert (result.returncode, cause in result.stderr) == (2, True), result.stderr


def test_help_shows_only_that_commands_flags():
    result = keyheat("analyze", "--help")
    assert result.returncode == 0
    assert "--top=20" in result.stdout and "Example:" in result.stdout and "--cgroup" not in result.stdout


def test_says_that_it_has_found_no_server(ebpf):
    with agent(*ebpf) as watcher:
        assert "--side=client" in watcher.report()["warnings"][0]
        wait_for(lambda: "--side=client" in watcher.log(), "the log line")


def test_http_errors(ebpf):
    with agent(*ebpf) as watcher:
        assert watcher.get("/healthz") == "ok\n"
        for path, status in (("/absent", 404), ("/api/v1/report?top=-1", 400)):
            with pytest.raises(urllib.error.HTTPError) as error:
                watcher.get(path)
            assert error.value.code == status


def test_overload_is_counted_and_passes(server, source):
    with agent(*source, "--workers=1") as watcher, server.client() as client:
        client("SET", "small", "x" * 3000)
        watcher.process.send_signal(signal.SIGSTOP)
        for _ in range(300):
            assert client.pipeline([("GET", "small")] * 49 + [("GET", "absent")])[-1] is None
        watcher.process.send_signal(signal.SIGCONT)
        settled(watcher, lambda report: report["capture"]["dropped"] > 0)
        for _ in range(100):
            client("GET", "after")
        report = settled(watcher, lambda report: by_key(report, "misses")["after"] == 100)
        assert re.search(r'keyheat_capture_dropped_total{reason="kernel_buffer"} [1-9]', watcher.get("/metrics"))
    assert by_key(report, "misses")["after"] == 100
    assert set(by_key(report, "misses")) == {"after", "absent"}
    assert [finding for finding in key_findings(report) if finding["key"] != "small" or finding["kind"] == "big"] == []
    assert "dropped" in report["warnings"][0]
