"""Redis behind TLS, read at OpenSSL's calls."""
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import assert_keys, by_key, command_stats, commands, key_findings, keyheat, settled, sh, verdicts

from testbed import servers
from testbed.machine import ROOT, free_port, program, running, wait_for
from testbed.resp import Client, encode
from testbed.servers import agent, tls_redis

EXACT = ["--tls", "--sample=1"]


def benchmark(port, options):
    sh(f"redis-benchmark --tls --insecure -p {port} -q {options}")


def breakpoints(pid):
    """How many bytes of the process's libssl differ from the file's."""
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, mode, offset, *_, path = line.split()
        if "libssl" in path and "x" in mode:
            start, end = (int(part, 16) for part in span.split("-"))
            with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
                memory.seek(start)
                file.seek(int(offset, 16))
                return sum(a != b for a, b in zip(memory.read(end - start), file.read(end - start)))


def assert_counts_match(server, watcher, load):
    with server.client() as client:
        before = command_stats(client)
        load()
        expected = command_stats(client) - before
    del expected["info"]
    report = settled(watcher, lambda report: not expected - commands(report) and commands(report)["info"] == 2)
    assert commands(report) == {**expected, "info": 2}, report["capture"]
    assert [report["capture"][name] for name in ("dropped", "gap_bytes", "protocol_errors")] == [0, 0, 0]
    assert [entry["server"] for entry in report["servers"]] == [f"127.0.0.1:{server.port}"]
    return report


@pytest.mark.parametrize("build", ["system", *servers.NEWER_SERVERS, "openssl1"])
@pytest.mark.parametrize("threads", [1, 2])
def test_counts_equal_the_servers_own(group, ebpf, build, threads):
    if build != "system" and not servers.OPENSSL1_SERVER.exists():
        pytest.skip("scripts/test.sh installs this server only where micromamba is present")

    def load():
        benchmark(server.port, "-n 1500 -c 8 -t ping,set,get,lpush")
        benchmark(server.port, "-n 6400 -c 8 -P 16 -r 1000 -t set,get,mset")
        benchmark(server.port, "-n 64 -c 4 -P 2 -d 100000 -t set,get")
        benchmark(server.port, "-n 30 -c 2 -k 0 -t incr")

    options = ["--io-threads", threads, "--io-threads-do-reads", "yes"]
    with tls_redis(group, *options, flavour=build) as server, agent(*ebpf, *EXACT) as watcher:
        report = assert_counts_match(server, watcher, load)
    assert verdicts(report)["key:__rand_int__", "string_bytes"]["value"] == 100_000
    assert report["warnings"] == [] and "estimated" not in report["servers"][0]


def test_ipv6(group, ebpf):
    with tls_redis(group, "--bind", "::1") as server, agent(*ebpf, *EXACT) as watcher:
        with Client(server.port, "::1", tls=True) as client:
            client("GET", "six")
            [entry] = assert_keys(watcher, {"six": 1})["servers"]
    assert (entry["server"], entry["clients"][0]["client"]) == (f"[::1]:{server.port}", "::1")


def test_writes_that_are_cut_short_and_tried_again(group, ebpf):
    def load():
        with server.client("127.0.0.7") as client:
            client("SET", "blob", b"x" * 3_000_000)
            client.send(encode("GET", "blob") * 3)
            time.sleep(0.5)
            assert [len(client.receive()) for _ in range(3)] == [3_000_000] * 3

    with tls_redis(group) as server, agent(*ebpf, *EXACT) as watcher:
        report = assert_counts_match(server, watcher, load)
    assert by_key(report, "bytes_out") == {"blob": 3 * (3_000_000 + 12) + 5}
    assert verdicts(report)["blob", "string_bytes"]["clients"][0]["client"] == "127.0.0.7"


@pytest.mark.parametrize("first", ["plain", "tls"])
def test_plain_and_tls_add_up(group, ebpf, first):
    with tls_redis(group, port=6380, plain_port=6379) as server, agent(*ebpf, *EXACT) as watcher:
        with Client(6379) as plain, server.client() as secure:
            for done, client in enumerate((plain, secure) if first == "plain" else (secure, plain), 1):
                client.pipeline([("GET", "both")] * 100)
                report = assert_keys(watcher, {"both": 100 * done}, "misses")
    assert [entry["server"] for entry in report["servers"]] == [f"127.0.0.1:{6379 if first == 'plain' else 6380}"]
    assert report["capture"]["unreadable"] == []


def test_older_connections_and_later_servers_with_their_own_root(group, ebpf, tmp_path):
    # This library has a path only in the server's own mount namespace.
    library = next(word for word in sh(f"ldd {program('redis-check-rdb')}").split() if "/libssl" in word)
    script = f'mount -t tmpfs none {tmp_path} && cp {library} {tmp_path} && LD_LIBRARY_PATH={tmp_path} exec "$@"'
    with tls_redis(group) as early, early.client() as old:
        old("PING")
        with agent(*ebpf, *EXACT) as watcher:
            old.pipeline([("GET", "old")] * 50)
            with tls_redis(group, prefix=["unshare", "-m", "sh", "-c", script, "sh"]) as late, late.client() as new:
                assert str(tmp_path) in Path(f"/proc/{late.pid}/maps").read_text()
                wait_for(lambda: new("PING") and len(watcher.report()["servers"]) == 2, "the later server")
                new.pipeline([("GET", "new")] * 70)
                assert_keys(watcher, {"old": 50, "new": 70})


def test_a_server_under_chroot(group, ebpf, tmp_path):
    # Its library has a path only inside the jail.
    library = next(word for word in sh(f"ldd {program('redis-check-rdb')}").split() if "/libssl" in word)
    jail = f"mount --rbind / {tmp_path} && mount -t tmpfs none {tmp_path}/mnt && cp {library} {tmp_path}/mnt"
    prefix = ["unshare", "-m", "sh", "-c", f'{jail} && LD_LIBRARY_PATH=/mnt exec chroot {tmp_path} "$@"', "sh"]
    with tls_redis(group, prefix=prefix) as server, agent(*ebpf, *EXACT) as watcher, server.client() as client:
        client("GET", "jailed")
        assert_keys(watcher, {"jailed": 1})


def test_slices_find_a_hot_key_and_leave_plain_traffic_exact(group, ebpf, server, tmp_path):
    (tmp_path / "rules").write_text("hot: {qps: 1000, share: off, misses_per_second: off}")
    with tls_redis(group) as secure, agent(*ebpf, "--tls", f"--rules={tmp_path}/rules") as watcher:
        with server.client() as plain:
            plain.pipeline([("GET", "plain")] * 300)
        load = f"redis-benchmark --tls --insecure -p {secure.port} -q -l -c 4 get hot"
        with running(load.split()):
            report = wait_for(lambda: key_findings(now := watcher.report()) and now, "a finding")
        metrics = watcher.get("/metrics")
    assert list(verdicts(report)) == [("hot", "qps")] and key_findings(report)[0]["estimated"]
    entries = {entry["server"]: entry for entry in report["servers"]}
    sliced, whole = (entries[f"127.0.0.1:{port}"] for port in (secure.port, server.port))
    assert sliced["estimated"] and sliced["keys"][0]["estimated_accesses"] == 25 * sliced["keys"][0]["accesses"]
    assert "estimated" not in whole and whole["commands"] == 300
    assert report["capture"]["protocol_errors"] == 0
    assert f'keyheat_unseen_commands_total{{server="127.0.0.1:{secure.port}"}}' in metrics


def test_client_side_with_the_ex_calls(group, ebpf):
    script = "import sys; from testbed.resp import Client\nclient = Client(int(sys.argv[1]), tls=True)\n"
    script += "for line in sys.stdin: client.pipeline([('GET', line.strip())] * 10)"
    with tls_redis(None) as server, agent(*ebpf, *EXACT, "--side=client") as watcher:
        with running(
            [sys.executable, "-c", script, server.port], group, stdin=subprocess.PIPE, bufsize=0, cwd=ROOT
        ) as app:
            wait_for(lambda: app.stdin.write(b"first\n") and by_key(watcher.report(), "misses"), "the trial")
            app.stdin.write(b"counted\n" * 20)
            report = settled(watcher, lambda report: by_key(report, "misses")["counted"] == 200)
    assert by_key(report)["counted"] == by_key(report, "misses")["counted"] == 200
    assert report["servers"][0]["server"] == f"127.0.0.1:{server.port}"


def test_linked_in_with_symbols_is_read_and_stripped_is_reported(group, ebpf, certificate, tmp_path):
    source = Path(__file__).with_name("static_tls_server.c")
    sh(f"cc {source} -o {tmp_path}/linked -Wl,-Bstatic -lssl -lcrypto -Wl,-Bdynamic")
    sh(f"strip {tmp_path}/linked -o {tmp_path}/stripped")
    (tmp_path / "pem").write_text(certificate.path.read_text() + Path(f"{certificate.path}.key").read_text())
    with running([tmp_path / "linked", 6379, tmp_path / "pem"], group), running(
        [tmp_path / "stripped", 6380, tmp_path / "pem"], group
    ), agent(*ebpf, *EXACT) as watcher:

        def look():
            for port in (6379, 6380):
                with Client(port, tls=True) as client:
                    client("GET", f"at{port}")
            report = watcher.report()
            return report["capture"]["unreadable"] and by_key(report) and report

        report = wait_for(look, "both verdicts")
    assert list(by_key(report)) == ["at6379"]
    assert [entry["server"] for entry in report["capture"]["unreadable"]] == ["127.0.0.1:6380"]
    assert "stripped in keyheat-" in report["warnings"][0]


def test_only_what_speaks_resp_in_scope_stays_probed(group, ebpf, certificate):
    port = free_port()
    web = f"openssl s_server -quiet -www -accept 127.0.0.1:{port} -cert {certificate.path} -key {certificate.path}.key"
    with running(web.split(), group) as other, tls_redis(None) as outside, tls_redis(group) as inside:
        with agent(*ebpf, *EXACT) as watcher:
            with Client(port, tls=True) as client:
                client.send(b"GET / HTTP/1.0\r\n\r\n")
                assert client.socket.recv(4) == b"HTTP"
            wait_for(lambda: breakpoints(other.pid) == 0, "the trial to end")
            assert breakpoints(outside.pid) == 0 and breakpoints(inside.pid) > 0
            assert watcher.report()["servers"] == []


@pytest.mark.parametrize("flags", [EXACT, ["--tls"]])
def test_a_killed_agent_leaves_the_server_unharmed_and_unprobed(group, ebpf, flags):
    with tls_redis(group) as server, agent(*ebpf, *flags) as watcher:
        load = f"redis-benchmark --tls --insecure -p {server.port} -q -l -c 4 -P 4 incr counter"
        with running(load.split()) as clients:
            wait_for(lambda: by_key(watcher.report()), "traffic")
            watcher.process.send_signal(signal.SIGKILL)
            wait_for(lambda: breakpoints(server.pid) == 0, "the probes to go")
            with server.client() as client:
                count = client("GET", "counter")
                wait_for(lambda: client("GET", "counter") != count, "more traffic")
            assert clients.poll() is None


@pytest.mark.parametrize("capabilities", ["", ",+sys_ptrace,+dac_read_search"])
def test_least_privilege(group, ebpf, capabilities):
    granted = "-all,+bpf,+net_admin,+perfmon" + capabilities
    prefix = [shutil.which("setpriv"), f"--bounding-set={granted}", "--inh-caps=-all"]
    with tls_redis(group) as server, agent(*ebpf, *EXACT, prefix=prefix) as watcher, server.client() as client:
        client("GET", "k")
        if capabilities:
            assert_keys(watcher, {"k": 1})
        else:
            assert "CAP_SYS_PTRACE" in watcher.report()["warnings"][0]
        held = [
            task.read_text().split("CapEff:")[1].split()[0]
            for task in Path(f"/proc/{watcher.process.pid}/task").glob("*/status")
        ]
    assert int(held[0], 16) == 0 and not any(int(mask, 16) & 1 << 12 for mask in held), "NET_ADMIN is given up"


def test_needs_the_ebpf_source():
    result = keyheat("run", "--tls", "--source=pcap", "--interface=lo")
    assert result.returncode == 2 and "only with the eBPF source" in result.stderr
