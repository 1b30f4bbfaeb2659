"""TLS in Node.js, asyncio and Go: exact counts on the right connections, and a name for what is not read."""
import re
import shutil
import subprocess
import time
from contextlib import ExitStack

import pytest
from helpers import by_key, caught_up, command_stats, commands, settled

from testbed.machine import KEYHEAT, program, running, wait_for
from testbed.resp import Client
from testbed.servers import agent, redis, tls_redis
from testbed.tls_apps import app, command_of

EXACT = ["--tls", "--sample=1"]
CONNECTIONS = 12
EVERYWHERE = ["--bind", "0.0.0.0"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def command(runtime, *words):
    try:
        return [*command_of(runtime), *words]
    except FileNotFoundError as missing:
        pytest.skip(str(missing))


def keys_by_server(report, prefix):
    return {
        entry["server"].split(":")[0]: counts
        for entry in report["servers"]
        if (counts := {key["key"]: key["accesses"] for key in entry["keys"] if key["key"].startswith(prefix)})
    }


def warm_up(watcher, application):
    def is_warm():
        application("warm 1")
        return len(keys_by_server(watcher.report(), "warm")) == CONNECTIONS

    wait_for(is_warm, "probes", 60)


@pytest.mark.parametrize(
    "runtime, library",
    [
        ("node", "ioredis"),
        slow("node", "node-redis"),
        slow("node24", "ioredis"),
        slow("node24", "node-redis"),
        ("python", "client"),
        slow("python-new", "client"),
        ("go", "client"),
        slow("go1.19", "client"),
        slow("go-cgo-pie", "client"),
    ],
)
def test_client_counts_equal_the_servers_own_on_each_connection(group, ebpf, runtime, library):
    with ExitStack() as stack:
        server = stack.enter_context(tls_redis(None, *EVERYWHERE))
        application = stack.enter_context(app(command(runtime, library, server.port, CONNECTIONS), group))
        watcher = stack.enter_context(agent(*ebpf, *EXACT, "--side=client"))
        admin = stack.enter_context(server.client())
        warm_up(watcher, application)
        seen_before, before = commands(caught_up(watcher)), command_stats(admin)
        for line in ("older 40", "reconnect", "newer 40", "reconnect", "newest 40"):
            application(line)
        expected = command_stats(admin) - before
        report = settled(watcher, lambda now: (commands(now) - seen_before)["get"] == expected["get"])
    seen = commands(report) - seen_before
    assert (seen["get"], seen["set"]) == (expected["get"], expected["set"]), report["capture"]
    for prefix in ("older", "newer", "newest"):
        assert keys_by_server(report, prefix) == {
            f"127.0.1.{index + 1}": {f"{prefix}:{index}": 41 + index} for index in range(CONNECTIONS)
        }
    assert by_key(report, "bytes_out")["newer:0"] == 5 + 40 * 100_011
    assert [report["capture"][name] for name in ("dropped", "gap_bytes", "protocol_errors")] == [0, 0, 0]
    rows = {(row.get("process"), row.get("unit")) for entry in report["servers"] for row in entry["clients"]}
    [(process, unit)] = rows
    assert process.startswith(runtime[:2]) and unit == group.name


@pytest.mark.parametrize("runtime", ["node", "python", "go", slow("node24"), slow("python-new"), slow("go1.19")])
def test_a_server_is_read_too(group, ebpf, certificate, runtime):
    with ExitStack() as stack:
        upstream = stack.enter_context(redis())
        stack.enter_context(app(command(runtime, "proxy", 6380, upstream.port, certificate.path), group))
        clients = [stack.enter_context(Client(6380, source=f"127.0.2.{n}", tls=True)) for n in range(1, 5)]
        watcher = stack.enter_context(agent(*ebpf, *EXACT))
        wait_for(lambda: clients[0]("PING") and commands(watcher.report()), "probes", 60)
        clients += [stack.enter_context(Client(6380, source=f"127.0.2.{n}", tls=True)) for n in range(5, 9)]
        for turn in range(8):
            for client in clients[1 + turn :]:
                client.pipeline([("GET", "k")] * 10)
        report = settled(watcher, lambda now: by_key(now, "misses")["k"] == 280)
    assert by_key(report) == by_key(report, "misses") == {"k": 280}
    rows = {row["client"]: row["commands"] for row in report["servers"][0]["clients"] if row["client"] != "127.0.2.1"}
    assert rows == {f"127.0.2.{n}": 10 * (n - 1) for n in range(2, 9)}


@pytest.mark.parametrize("runtime, library", [("node", "ioredis"), slow("python", "client"), slow("go", "client")])
def test_sample_windows_keep_connections_apart(group, ebpf, runtime, library):
    with tls_redis(None, *EVERYWHERE, port=6380), agent(*ebpf, "--tls", "--side=client") as watcher:
        with app(command(runtime, library, 6380, CONNECTIONS), group) as application:
            for _ in range(2):
                application("reconnect")
                seen = commands(watcher.report())["get"]
                wait_for(lambda: application("k 50") or commands(watcher.report())["get"] > seen + 200, "windows", 90)
            report = watcher.report()
    assert all(list(keys) == [f"k:{int(host.split('.')[3]) - 1}"] for host, keys in keys_by_server(report, "k").items())
    assert report["capture"]["protocol_errors"] == 0


def test_an_excluded_port_stays_out(group, ebpf):
    with tls_redis(None, *EVERYWHERE, port=6380), tls_redis(None, *EVERYWHERE, port=6379), ExitStack() as stack:
        watcher = stack.enter_context(agent(*ebpf, *EXACT, "--side=client", "--exclude-ports=6379"))
        excluded, watched = (
            stack.enter_context(app(command("python", "client", port, CONNECTIONS), group)) for port in (6379, 6380)
        )
        wait_for(lambda: excluded("out 1") or is_probed(excluded.process.pid), "probes", 60)
        warm_up(watcher, watched)
        excluded("out 5")
        report = caught_up(watcher)
    assert keys_by_server(report, "out") == {} and report["capture"]["dropped"] == 0


def is_probed(pid):
    """The kernel maps this page at a process's first return probe."""
    with open(f"/proc/{pid}/maps") as maps:
        return "[uprobes]" in maps.read()


def test_what_is_not_read_is_named_with_its_share(group, ebpf):
    with ExitStack() as stack:
        server = stack.enter_context(tls_redis(None, *EVERYWHERE))
        # A Go program whose crypto/tls is compiled for a debugger is not recognised.
        unread, read = (
            stack.enter_context(app(command(name, "client", server.port, 1), group)) for name in ("go-debug", "go")
        )
        watcher = stack.enter_context(agent(*ebpf, *EXACT, "--side=client"))
        wait_for(lambda: read("k 0") or commands(watcher.report()), "probes", 60)

        def work():
            read("k 8")
            unread("k 2")
            time.sleep(0.05)

        def enough():
            work()
            return [each for each in watcher.report()["capture"]["unreadable"] if each["bytes"] > 2e7]

        wait_for(enough, "unread bytes", 60)
        report, metrics = watcher.report(), watcher.get("/metrics")
        flags = [f"--cgroup={group}", "--side=client", f"--ports={server.port}", "--duration=3s", *EXACT]
        with running([KEYHEAT, "doctor", *flags], stdout=subprocess.PIPE) as doctor:
            while doctor.poll() is None:
                work()
            text = doctor.stdout.read().decode()
    [row] = report["capture"]["unreadable"][0]["programs"]
    assert (row["process"], row["unit"]) == ("go-debug", group.name) and 0.15 < row["share"] < 0.35
    assert f"go-debug in {group.name}" in str(report["warnings"])
    assert f'keyheat_unreadable_ratio{{server="127.0.1.1:{server.port}",program="go-debug in {group.name}"}}' in metrics
    assert re.search("^warn +TLS .*go-debug", text, re.M), text


def test_plain_clients_are_named_by_program_and_unit_or_container(group, ebpf, tmp_path):
    container = f"cri-containerd-{'0123456789abcdef' * 4}.scope"
    places = {"shop.service": "checkout", container: "search", "b.scope": "search"}
    with redis() as server, agent(*ebpf, "--side=client") as watcher, ExitStack() as stack:
        for count, (place, name) in enumerate(places.items(), 1):
            (group / place).mkdir()
            stack.callback((group / place).rmdir)
            shutil.copy(program("redis-cli"), tmp_path / name)
            with running([tmp_path / name, "-p", server.port, "-r", count, "get", "k"], group / place) as client:
                assert client.wait(30) == 0
        rows = settled(watcher, lambda report: commands(report)["get"] == 6)["servers"][0]["clients"]
    assert [(row["process"], row.get("unit"), row.get("container"), row["commands"]) for row in rows] == [
        ("search", "b.scope", None, 3),
        ("search", None, "0123456789ab", 2),
        ("checkout", "shop.service", None, 1),
    ]


def test_a_findings_metric_names_the_program(group, ebpf):
    with redis() as server, agent(*ebpf, "--side=client") as watcher:
        with running([program("redis-benchmark"), "-p", server.port, "-l", "-c", 1, "-P", 16, "get", "k"], group):
            label = f'client_program="redis-benchmark in {group.name}"'
            assert wait_for(lambda: label in watcher.get("/metrics"), "the leading client's program", 60)


@pytest.mark.slow
def test_go_survives_ten_minutes_of_probes_going_in_and_out(group, ebpf):
    with tls_redis(None, *EVERYWHERE, port=6380), agent(*ebpf, "--tls", "--side=client") as watcher:
        with app(command("go", "client", 6380, CONNECTIONS), group) as application:
            deadline = time.monotonic() + 600
            while time.monotonic() < deadline:
                application("k 160")
                time.sleep(0.1)
            report = watcher.report()
    assert commands(report)["get"] > 1000 and report["capture"]["protocol_errors"] == 0
