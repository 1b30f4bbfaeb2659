"""Identity comes from sockets, so NAT and shared addresses do not confuse it."""
import subprocess
import time
from contextlib import ExitStack

import pytest
from helpers import assert_keys, by_key, caught_up, pod, settled, sh

from testbed import machine
from testbed.machine import program, running, wait_for
from testbed.resp import Client, encode
from testbed.servers import NEWER_SERVERS, agent, redis


def get(group, prefix, host, port, key, count):
    with running([*prefix, "redis-cli", "-h", host, "-p", port, "-r", count, "get", key], group) as client:
        assert client.wait(30) == 0


@pytest.fixture
def clients(group):
    with machine.cgroup() as path:
        yield path


@pytest.mark.parametrize("side", ["server", "client"])
def test_redirect_and_dnat(group, clients, side):
    with pod() as inside, redis(group, "--bind", "127.0.0.1 127.0.0.2", port=7001, prefix=inside):
        sh(
            " ".join([*inside, program("nft"), "-f", "-"]),
            input="""table ip nat { chain out { type nat hook output priority -100;
            tcp dport 7002 redirect to :7001; ip daddr 127.9.9.9 tcp dport 7003 dnat to 127.0.0.2:7001; }; }""",
        )
        with agent(f"--cgroup={clients if side == 'client' else group}", f"--side={side}") as watcher:
            get(clients, inside, "127.0.0.1", 7002, "redirected", 500)
            get(clients, inside, "127.9.9.9", 7003, "translated", 300)
            report = assert_keys(watcher, {"redirected": 500, "translated": 300}, "misses")
    assert by_key(report) == {"redirected": 500, "translated": 300}
    expected = ["127.0.0.1:7001"] if side == "server" else ["127.0.0.1:7002", "127.9.9.9:7003"]
    assert [(entry["server"], entry["side"]) for entry in report["servers"]] == [(label, side) for label in expected]


@pytest.mark.parametrize("side", ["server", "client"])
@pytest.mark.parametrize("apart_by", ["namespace", "address"])
def test_three_servers_on_one_port(group, side, apart_by):
    with ExitStack() as stack:
        places = [
            (stack.enter_context(pod()), "127.0.0.1") if apart_by == "namespace" else ([], f"127.0.0.{n}")
            for n in (1, 2, 3)
        ]
        for prefix, host in places:
            stack.enter_context(redis(group, "--bind", host, port=7001, prefix=prefix))
        watcher = stack.enter_context(agent(f"--cgroup={group}", f"--side={side}"))
        for number, (prefix, host) in enumerate(places, 1):
            get(group, prefix, host, 7001, "same", 100 * number)
        report = assert_keys(watcher, {"same": 600})
    assert [entry["keys"][0]["accesses"] for entry in report["servers"]] == [300, 200, 100]
    assert len({entry["server"] for entry in report["servers"]}) == 3


def test_other_cgroups_and_ports_are_not_watched(group, server, ebpf):
    with redis() as outside, redis(group, port=15001) as excluded, agent(*ebpf) as watcher:
        for other, key in ((outside, "outside"), (excluded, "excluded"), (server, "inside")):
            with other.client() as client:
                client("GET", key)
        assert_keys(watcher, {"inside": 1})


def moved(report):
    return sum(entry["errors"].get("MOVED", 0) for entry in report["servers"])


def test_cluster_with_redirects_and_a_replica(cluster, source):
    with agent(*source) as watcher:
        sh("redis-cli -c -p 7100", input="".join(f"set item:{number} x\n" for number in range(200)))
        report = settled(watcher, lambda report: sum(by_key(report).values()) - moved(report) == 200, 1000)
    assert moved(report) > 50
    assert sum(by_key(report).values()) - moved(report) == 200
    assert set(by_key(report)) == {f"item:{number}" for number in range(200)}
    assert sorted(entry["server"] for entry in report["servers"]) == [
        f"127.0.0.1:{port}" for port in (7100, 7101, 7102)
    ]


def test_proxy_is_a_server_of_its_own(group, server, source, tmp_path):
    (tmp_path / "proxy.yml").write_text(
        f"pool:\n  listen: 127.0.0.1:7200\n  redis: true\n  servers:\n   - 127.0.0.1:{server.port}:1\n"
    )
    with running([program("nutcracker"), "-c", tmp_path / "proxy.yml", "-o", "/dev/null", "-a", "127.0.0.1"], group):
        with wait_for(lambda: Client(7200), "the proxy") as client, agent(*source) as watcher:
            for _ in range(100):
                client.pipeline([("SET", "a", 1), ("MGET", "a", "b"), ("GET", "c")])
            report = assert_keys(watcher, {"b": 200, "c": 200}, "misses")
    for entry in report["servers"]:
        assert by_key({"servers": [entry]}) == {"a": 200, "b": 100, "c": 100}
    assert len(report["servers"]) == 2


def test_slots_that_move_whole_are_not_load(group, ebpf):
    if not NEWER_SERVERS["valkey9"].exists():
        pytest.skip("needs Valkey 9")
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(redis(group, "--cluster-enabled", "yes", port=7100 + n, flavour="valkey9"))
            for n in (0, 1)
        ]
        giver, taker = [stack.enter_context(node.client()) for node in nodes]
        giver("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        giver("CLUSTER", "MEET", "127.0.0.1", 7101)
        name = taker("CLUSTER", "MYID")
        wait_for(lambda: name in giver("CLUSTER", "NODES") and b"state:ok" in taker("CLUSTER", "INFO"), "the cluster")
        wait_for(lambda: giver("SET", "item:0", "x") == b"OK", "the slots")
        giver.pipeline([("SET", f"item:{number}", "x") for number in range(1000)])
        watcher = stack.enter_context(agent(*ebpf))
        assert giver("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 16383, "NODE", name) == b"OK"
        wait_for(lambda: taker("GET", "item:999") == b"x", "the move")
        assert set(by_key(caught_up(watcher))) == {"item:999"}


def test_a_later_namespace_does_not_inherit_a_server(group, ebpf):
    """The kernel gives a new namespace the inode number of one that is gone."""
    with agent(*ebpf) as watcher:
        for _ in range(4):
            with pod() as inside, redis(group, port=7001, prefix=inside):
                get(group, inside, "127.0.0.1", 7001, "same", 10)
            time.sleep(0.5)
        report = assert_keys(watcher, {"same": 40})
    assert [entry["keys"][0]["accesses"] for entry in report["servers"]] == [10] * 4


def test_a_client_that_closes_with_a_reset_is_forgotten(server, clients):
    script = f"""import socket, struct, time
opened = [socket.create_connection(("127.0.0.1", {server.port})) for _ in range(50)]
for each in opened:
    each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    each.send({encode("GET", "pooled")})
    each.recv(9)
time.sleep(1.2)"""
    with agent(f"--cgroup={clients}", "--side=client") as watcher:
        with running(["/usr/bin/python3", "-c", script], clients) as pool:
            assert pool.wait(30) == 0
        assert_keys(watcher, {"pooled": 50})
        assert settled(watcher, lambda report: report["capture"]["connections"] == 0)["capture"]["connections"] == 0


@pytest.fixture
def overlay():
    """A pod at 10.2.0.2, behind VXLAN over the interface `outer`."""
    with pod() as far:
        sh(f"ip link add outer type veth peer name outer netns {far[2]}")
        for own, other, inside in ((1, 2, []), (2, 1, far)):
            steps = f"""addr add 10.1.0.{own}/24 dev outer
                link set outer up
                link add inner type vxlan id 7 remote 10.1.0.{other} dstport 4789
                addr add 10.2.0.{own}/24 dev inner
                link set inner up
                """
            subprocess.run([*inside, program("ip"), "-batch", "-"], input=steps, text=True, check=True)
        yield far
        sh("ip -batch -", input="link del inner\nlink del outer\n")


@pytest.mark.parametrize("interface", ["outer", "any"])
def test_libpcap_keeps_a_tunnelled_connection_on_one_worker(group, overlay, interface):
    with redis(group, "--bind", "0.0.0.0", port=7001, prefix=overlay):
        with agent("--source=pcap", f"--interface={interface}", "--workers=2") as watcher:
            for _ in range(20):
                get(group, [], "10.2.0.2", 7001, "tunnelled", 10)
            assert_keys(watcher, {"tunnelled": 200}, "misses")
            assert_keys(watcher, {"tunnelled": 200})
