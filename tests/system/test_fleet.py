"""Agents, `keyheat fleet` and applications around real stores."""
import json
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest
from helpers import caught_up, command_stats, commands, keyheat, settled, sh
from stand_in import stand_in

from examples import flash_sale
from examples.member import Member
from testbed import servers, stores
from testbed.machine import KEYHEAT, ROOT, cgroup, free_port, running, wait_for

RULES = "rules: [{name: sale, prefix: 'product:', count: 20, window: 10m}]\n"
BOTH = pytest.mark.parametrize("shards", [1, 3], ids=["single", "cluster"])


def metric(agent, name):
    return float(re.search(rf"^keyheat_fleet_{name} (\S+)", agent.get("/metrics"), re.M)[1])


class Fleet:
    """Hosts that each have a server and an agent of their own."""

    def __init__(self, stack, folder):
        self.stack, self.rules = stack, folder / "rules.yaml"
        self.rules.write_text(RULES)
        self.agents, self.clients, self.marks = [], [], 0

    def open(self, *options, hosts=1, flags=(), **layout):
        self.store = self.stack.enter_context(stores.store(*options, **layout))
        self.listen()
        for _ in range(hosts):
            self.add_host(*flags)
        return self

    def listen(self):
        self.events = stores.Events(
            self.stack.enter_context(self.store.nodes[self.store.ports[1 % len(self.store.ports)]].client())
        )

    def add_host(self, *flags):
        group = self.stack.enter_context(cgroup())
        server = self.stack.enter_context(servers.redis(group))
        self.clients.append(self.stack.enter_context(server.client()))
        self.agents.append(self.stack.enter_context(self.agent(f"--cgroup={group}", *flags)))
        self.wait_joined()
        # A new connection, whose first byte the agent sees.
        self.clients[-1] = self.stack.enter_context(server.client())
        return server

    def agent(self, *flags):
        return servers.agent(f"--fleet={self.store.url}", "--fleet-servers=*", f"--rules={self.rules}", *flags)

    def wait_joined(self):
        wait_for(lambda: all(metric(agent, "up") for agent in self.agents), "the agents to join", 40)

    def read(self, key, *times):
        for client, count in zip(self.clients, times):
            client.pipeline([("GET", key)] * count)

    def heat(self, key):
        self.read(key, 20)
        return self.events.until("hot", key)

    def drain(self):
        """The events that all earlier traffic caused. Each agent's mark comes after its earlier reports."""
        self.marks += 1
        seen = []
        for host, client in enumerate(self.clients):
            client.pipeline([("GET", f"product:mark:{self.marks}:{host}")] * 20)
            seen += self.events.until("hot", f"product:mark:{self.marks}:{host}")
        seen += [
            (event["event"], key)
            for event in iter(lambda: self.events.next(0.15), None)
            for key in event.get("keys", [None])
        ]
        return [event for event in seen if "mark" not in (event[1] or "")]

    def listed(self):
        return {
            entry["key"]: entry
            for entry in json.loads(self.store.cli("list", "--format=json").stdout or '{"keys":[]}')["keys"]
        }

    def stored_rules(self):
        return json.loads(self.store.cli("rules", "--format=json").stdout or "{}")


@pytest.fixture
def fleet(group, tmp_path):
    with ExitStack() as stack:
        yield Fleet(stack, tmp_path)


@BOTH
def test_counts_add_up_and_writes_invalidate_through_a_restart_of_the_store(fleet, shards):
    fleet.open(hosts=2, shards=shards)
    for epoch in ("before", "after"):
        hot, cool = ([f"product:{epoch}:{kind}:{number}" for number in range(24)] for kind in ("hot", "cool"))
        for over, under in zip(hot, cool):
            fleet.read(over, 10, 10)
            fleet.read(under, 10, 9)
        assert sorted(key for _, key in fleet.drain() if epoch in key) == sorted(hot)
        fleet.clients[1].pipeline([("SET", key, "secret-value") for key in [*hot, "other"]])
        assert set(fleet.drain()) == {("invalidate", key) for key in hot}
        assert all(keys > 0 for keys in fleet.store.ask_all("DBSIZE"))
        if epoch == "after":
            break
        fleet.store.cli("rules", "-", input=RULES + "hold: 10m\n", check=True)
        fleet.store.cli("pin", "banner", check=True)
        wait_for(lambda: all(metric(agent, "rules_version") == 2 for agent in fleet.agents), "the new rules")
        fleet.drain()
        fleet.store.stop()
        wait_for(lambda: not any(metric(agent, "up") for agent in fleet.agents), "the agents to notice")
        fleet.store.start()
        wait_for(lambda: {"banner", *hot} <= set(fleet.listed()), "the hot set to return", 40)
        fleet.wait_joined()
        assert fleet.stored_rules()["version"] == 2 and fleet.listed()["banner"]["pinned"]
        fleet.listen()
    for agent in fleet.agents:
        found = [finding for finding in agent.report()["findings"] if finding["key"] == hot[0]]
        assert [(f["server"], f["rule"], f["value"], f["severity"]) for f in found] == [
            ("fleet:default", "sale", 20, "warning")
        ]
        assert abs(found[0]["first_seen"] - time.time()) < 120
        assert agent.output().count('"key":"product:before:hot:0"') == 1
        assert 'keyheat_hot_key{server="fleet:default"' in agent.get("/metrics")


def test_a_write_invalidates_when_it_has_run(fleet):
    client = fleet.open().clients[0]
    key, written = "product:1", [("invalidate", "product:1")]
    fleet.heat(key)
    client.pipeline([("GET", key), ("TTL", key), ("SET", "cold", 1), ("MULTI",), ("SET", key, 1), ("DISCARD",)])
    assert fleet.drain() == []
    with servers.Client(client.socket.getpeername()[1]) as other:
        other.pipeline([("MULTI",), ("INCR", key)])
        assert fleet.drain() == []
        other("EXEC")
        assert fleet.drain() == written
        assert client("LPUSH", key, 1).startswith("WRONGTYPE") and fleet.drain() == []
        client("CLIENT", "PAUSE", 60_000, "WRITE")
        deletes = commands(caught_up(fleet.agents[0]))["del"]
        other.send(b"DEL product:1\r\n")
        wait_for(lambda: commands(fleet.agents[0].report())["del"] > deletes, "the paused write to be seen")
        assert fleet.drain() == []
        client("CLIENT", "UNPAUSE")
        assert fleet.drain() == written
    for command in (
        ("MSET", "a", 1, key, 2),
        ("RENAME", "a", key),
        ("EVAL", "redis.call('set', KEYS[1], 1) return redis.call('nonsense')", 1, key),
    ):
        client(*command)
        assert fleet.drain() == written, command


def test_only_flushes_and_swapdb_flush(fleet):
    client = fleet.open().clients[0]
    fleet.heat("product:1")
    for words in (
        [("FLUSHDB",)],
        [("FLUSHALL", "ASYNC")],
        [("SWAPDB", 0, 1)],
        [("MULTI",), ("SWAPDB", 0, 1), ("EXEC",)],
    ):
        client.pipeline(words)
        assert fleet.drain() == [("flush", None)], words
    client.pipeline([("SWAPDB", 0, 99), ("SCRIPT", "FLUSH"), ("MULTI",), ("FLUSHALL",), ("DISCARD",)])
    assert fleet.drain() == []


def test_which_names_reach_the_store(fleet):
    long = "product:" + "long-" * 100
    fleet.rules.write_text(RULES + f"hot: {{qps: 300}}\nignore: [{{prefix: 'product:lock'}}, {{key: '{long}ignored'}}]")
    fleet.open()
    for key in ("user:ann@example.com", "product:lock", "keyheat:x", long, long + "ignored", long * 3, "plain"):
        fleet.read(key, 400)
    for key in ("product:bob@example.com", b"product:\xff\\/\xc3\xa9"):
        fleet.read(key, 20)
    for number in range(500):
        fleet.read(f"quiet:{number}", 1)
    assert {key for _, key in fleet.drain()} == {"plain", long, "product:bob@example.com", "product:\\xff\\\\/é"}
    port = fleet.store.ports[0]
    windows = {
        key for name in fleet.store.ask(port, "KEYS", "*:accesses:*") for key in fleet.store.ask(port, "HKEYS", name)
    }
    assert b"product:bob@example.com" in windows and not [key for key in windows if re.match(b"quiet|user", key)]
    agent = fleet.agents[0]
    assert "bob@example" not in agent.get("/api/v1/report") + agent.get("/metrics") + agent.output() + agent.log()
    # The agent has only the start of a long name, but knows a pinned one by its hash.
    fleet.store.cli("pin", "x" * 600, check=True)
    fleet.clients[0]("SET", "x" * 600, 1)
    fleet.events.until("invalidate", "x" * 600)


@pytest.mark.parametrize("shares_server", [False, True])
def test_other_servers_and_the_stores_own_traffic_are_not_counted(fleet, group, source, shares_server):
    with servers.redis(group) as store, servers.redis(group) as own, servers.redis(group) as other:
        flags = [*source, f"--fleet=redis://127.0.0.1:{store.port}", f"--rules={fleet.rules}"]
        with store.client() as listener, store.client() as admin, servers.agent(
            *flags, f"--fleet-servers=*:{own.port}" + f",*:{store.port}" * shares_server
        ) as agent:
            events = stores.Events(listener)
            for server, key in ((other, "product:other"), (own, "product:own")):
                with server.client() as client:
                    client.pipeline([("GET", key)] * 20)
            assert events.until("hot", "product:own") == [("hot", "product:own")]
            calls = command_stats(admin)["evalsha"]
            wait_for(lambda: command_stats(admin)["evalsha"] > calls + 6, "more calls")
            with own.client() as client:
                client.pipeline([("CLIENT", "SETNAME", "keyheat-fleet")] + [("TYPE", "a")] * 10)
            seen = commands(settled(agent, lambda report: commands(report)["type"] == 10))
            assert seen["type"] == 10 and set(seen) <= {"type", "get", "subscribe", "info", "client"}
            assert seen["subscribe"] <= 1


def test_a_rules_file_seeds_the_store_and_is_published_again_only_when_it_changes(fleet, group):
    fleet.open(hosts=2)
    assert fleet.stored_rules() | {"set_at": 0} == {"version": 1, "set_at": 0, "yaml": RULES}
    by_hand = RULES.replace("20", "5")
    assert "version 2" in fleet.store.cli("rules", "-", input=by_hand).stdout
    fleet.agents[0].process.send_signal(signal.SIGHUP)
    fleet.add_host()
    assert fleet.store.cli("rules").stdout.endswith(by_hand) and metric(fleet.agents[2], "rules_version") == 2
    fleet.read("product:1", 2, 2, 1)
    fleet.events.until("hot", "product:1")
    for version, content in ((3, RULES.replace("product", "item")), (4, RULES)):
        fleet.rules.write_text(content)
        wait_for(lambda: all(metric(agent, "rules_version") == version for agent in fleet.agents), "the file")
        wait_for(lambda: all(agent.log().count("reloaded") >= version - 2 for agent in fleet.agents), "all to load it")
    assert fleet.stored_rules()["version"] == 4
    for bad, complaint in (("rules: [{prefix: a}]", "count"), (f"ignore: [{'{key: a},' * 1001}]", "at most 1000")):
        result = fleet.store.cli("rules", "-", input=bad)
        assert result.returncode == 1 and complaint in result.stderr
    fleet.rules.write_text(bad)
    with pytest.raises(RuntimeError, match=complaint), fleet.agent(f"--cgroup={group}"):
        pass
    wait_for(lambda: "the fleet's rules stay" in fleet.agents[0].log(), "the refusal")
    assert fleet.stored_rules()["yaml"] == RULES


def test_an_agent_of_the_other_side_is_told_and_left_out(fleet, group):
    fleet.open().heat("product:1")
    with fleet.agent(f"--cgroup={group}", "--side=client") as agent:
        port = str(fleet.clients[0].socket.getpeername()[1])
        wait_for(lambda: metric(agent, "up"), "the agent to join")
        with running(["redis-cli", "-p", port, "-r", 15, "GET", "product:2"], group) as reader:
            reader.wait()
        wait_for(lambda: "use one --side" in agent.log(), "the complaint")
        assert fleet.drain() == []


@pytest.mark.parametrize("fault", ["dead", "stalled", "full"])
def test_a_bad_store_holds_up_nothing_and_counts_nothing_twice(fleet, fault):
    fleet.open()
    agent, store = fleet.agents[0], fleet.store
    fleet.heat("product:cached")
    pid = store.nodes[store.ports[0]].pid
    harm, mend = {
        "dead": (store.stop, lambda: (store.start(), fleet.listen())),
        "stalled": (lambda: os.kill(pid, signal.SIGSTOP), lambda: os.kill(pid, signal.SIGCONT)),
        "full": [lambda size=size: store.ask_all("CONFIG", "SET", "maxmemory", size) for size in (1, 0)],
    }[fault]
    harm()
    fleet.read("product:under", 19)
    wait_for(lambda: "local findings go on" in agent.log(), "the agent to notice")
    fleet.read("product:local", 20)
    report = settled(agent, lambda report: any(finding["key"] == "product:local" for finding in report["findings"]))
    assert "product:local" in [finding["key"] for finding in report["findings"]]
    assert report["warnings"][0].startswith("fleet default") and report["capture"]["dropped"] == 0
    assert (metric(agent, "up"), metric(agent, "in_doubt")) == (0, 1) and metric(agent, "store_failures_total")
    if fault != "dead":
        fleet.clients[0]("DEL", "product:cached")
    mend()
    fleet.wait_joined()
    assert (("invalidate", "product:cached") in fleet.drain()) == (fault != "dead")
    assert "product:under" not in fleet.listed()
    if fault == "stalled":
        fleet.read("product:under", 1)
        wait_for(lambda: fleet.listed().get("product:under", {}).get("value") == 20, "the stalled batch to count")
    agent.process.terminate()
    assert agent.process.wait(20) == 0


def test_a_cluster_fails_over(fleet):
    fleet.open("--cluster-node-timeout", 1000, shards=3, replicas=1)
    fleet.heat("product:1")
    store = fleet.store
    wait_for(lambda: b"link_status:up" in store.ask(store.ports[3], "INFO", "replication"), "the replica's sync")
    wait_for(lambda: all(b"slave" in nodes for nodes in store.ask_all("CLUSTER", "NODES")), "all to know it")
    store.stop(store.ports[0])
    wait_for(lambda: store.ask(store.ports[3], "ROLE")[0] == b"master", "the failover", 60)
    fleet.wait_joined()
    fleet.clients[0]("SET", "product:1", 1)
    fleet.events.until("invalidate", "product:1")
    for number in range(2, 12):
        fleet.heat(f"product:{number}")


def test_a_store_that_was_a_replica_for_a_while(fleet):
    fleet.open().heat("product:1")
    fleet.store.ask_all("REPLICAOF", "127.0.0.1", free_port())
    wait_for(lambda: "READONLY" in fleet.agents[0].log(), "the refusal")
    fleet.clients[0]("SET", "product:1", 1)
    fleet.store.ask_all("REPLICAOF", "NO", "ONE")
    fleet.events.until("invalidate", "product:1")


def test_the_manuals_acl_user_over_tls(group, certificate, monkeypatch, tmp_path):
    rights = re.search(r"ACL SETUSER keyheat (.*?)\n```", (ROOT / "docs/fleet.md").read_text(), re.S)[1]
    rights = rights.replace("\\\n", "").replace("'", "").replace("PASSWORD", "pl4nted").split()
    port = free_port()
    options = ["--tls-port", port, *certificate.server_options, "--requirepass", "other"]
    (tmp_path / "rules").write_text(RULES)
    with servers.redis(None, *options) as store, store.client() as admin, servers.redis(group) as server:
        assert admin.pipeline([("AUTH", "other"), ("ACL", "SETUSER", "keyheat", *rights)]) == [b"OK"] * 2
        url, trust = f"--fleet=rediss://keyheat@127.0.0.1:{port}", f"--fleet-cacert={certificate.path}"
        for flags, complaint in (
            ([url], "--fleet-cacert"),
            ([url, trust], "KEYHEAT_FLEET_PASSWORD"),
            ([url.replace("@", ":wr0ng@"), trust], "refused the user name"),
        ):
            result = keyheat("fleet", "list", *flags)
            assert result.returncode == 1 and complaint in result.stderr and "wr0ng" not in result.stderr
        monkeypatch.setenv("KEYHEAT_FLEET_PASSWORD", "pl4nted")
        with servers.agent(f"--cgroup={group}", url, trust, "--fleet-servers=*", f"--rules={tmp_path}/rules") as agent:
            with server.client() as client:
                client.pipeline([("GET", "product:1")] * 20)
            wait_for(lambda: "fleet:default" in agent.output(), "the verdict")
            assert [keyheat("fleet", action, "a", url, trust).returncode for action in ("pin", "unpin")] == [0, 0]
            assert "pl4nted" not in agent.log() + agent.get("/metrics") + agent.get("/api/v1/report")
        assert {entry[3] for entry in admin("ACL", "LOG")} == {b"auth"}


def test_tls_files_that_only_roots_capabilities_can_read(group, certificate, tmp_path):
    port, pem = free_port(), tmp_path / "both.pem"
    pem.write_text(certificate.path.read_text() + certificate.path.with_suffix(".pem.key").read_text())
    pem.chmod(0o600)
    os.chown(pem, 12345, 12345)
    options = [*certificate.server_options, "--tls-auth-clients", "yes", "--tls-ca-cert-file", certificate.path]
    flags = [f"--fleet=rediss://127.0.0.1:{port}", f"--fleet-cacert={pem}", f"--fleet-cert={pem}"]
    with servers.agent(f"--cgroup={group}", "--fleet-servers=*", *flags) as agent:
        with servers.redis(None, "--tls-port", port, *options):
            wait_for(lambda: metric(agent, "up"), "the agent to join")
    result = keyheat("run", f"--cgroup={group}", "--fleet-servers=*", *flags, f"--fleet-key={tmp_path}/absent")
    assert result.returncode == 1 and "--fleet-key for" in result.stderr and "No such file" in result.stderr


def test_every_agent_sends_the_same_alert(fleet):
    with stand_in() as receiver:
        fleet.open(hosts=2, flags=[f"--alertmanager={receiver.url}"])
        fleet.read("product:1", 10, 10)
        wait_for(lambda: len(receiver.requests) >= 2, "both alerts")
    posts = [alert for request in receiver.requests for alert in json.loads(request.body)]
    assert posts[0]["labels"] == posts[1]["labels"] and posts[0]["labels"]["instance"] == "fleet:default"


def test_list_watch_pin_and_unpin():
    with stores.store() as store, running(
        [KEYHEAT, "fleet", "watch", f"--fleet={store.url}"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as watch:
        assert b"watching" in watch.stderr.readline()
        assert store.cli("list").stdout == "0 hot keys in fleet default\n"
        store.ask_all("PUBLISH", "keyheat:default:events", '{"event": "hot", "keys": 3}')
        assert keyheat("fleet", "pin", "namesake", f"--fleet={store.url}/1").returncode == 0
        store.cli("pin", "a\x1b[2J", "b", check=True)
        store.cli("pin", "c", "--for=2h", "--fleet-name=other", check=True)
        store.cli("unpin", "b", check=True)
        assert re.search(r"^1 hot key .*\n +pin .* forever  a\\x1b\[2J\n$", store.cli("list").stdout, re.S)
        [timed] = json.loads(store.cli("list", "--format=json", "--fleet-name=other").stdout)["keys"]
        assert round(timed["pinned_until"] - timed["first_seen"]) == 7200
        lines = [watch.stdout.readline().decode().split()[1:] for _ in range(3)]
        assert lines == [["hot", "a\\x1b[2J"], ["hot", "b"], ["cold", "b"]]
        assert "not pinned: b" in store.cli("unpin", "b").stderr and "no rules yet" in store.cli("rules").stderr
        for wrong in (["pin"], ["pin", "a", "--for=5"], ["drop"], ["list", "a"], ["list", "--fleet-name=a{b"]):
            assert store.cli(*wrong).returncode == 2, wrong
        store.stop()
        assert watch.wait(20) == 1 and "cannot connect" in store.cli("list").stderr
    assert keyheat("fleet", "script").stdout == stores.SCRIPT
    assert (
        keyheat("fleet", "list").returncode == keyheat("run", "--interface=lo", f"--fleet={store.url}").returncode == 2
    )


def test_the_python_example(fleet):
    fleet.open().heat("product:1")
    members = [Member(fleet.store.url) for _ in range(2)]

    def synced(is_done):
        return wait_for(lambda: [member.sync() for member in members] and all(map(is_done, members)), "the members")

    synced(lambda member: member.is_hot("product:1"))
    for member in members * 10:
        member.count("product:crawler\\1")
    synced(lambda member: member.is_hot("product:crawler\\1"))
    first = members[0]
    assert [first.get_or_load("product:1", lambda: value) for value in "ab"] == ["a", "a"]
    assert [first.get_or_load("product:2", lambda: value) for value in "ab"] == ["a", "b"]
    fleet.clients[0]("SET", "product:1", "b")
    synced(lambda member: not member.values)
    fleet.store.stop()
    first.sync()
    fleet.store.start()
    wait_for(lambda: fleet.store.cli("pin", "banner").returncode == 0, "the store")
    synced(lambda member: member.is_hot("banner") and member.is_hot("product:1"))


@pytest.mark.parametrize("shards", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_a_flash_sale_stays_off_redis(group, shards):
    with stores.store(shards=shards) as store:
        before, *phases = flash_sale.run(store, 1)
    assert before.gets_per_second > 1000 and len(phases) == 4
    assert [phase.name for phase in phases if phase.gets_per_second > before.gets_per_second / 100] == []
    # No value outlives its lifetime, however slow the machine.
    assert all(0 < phase.worst_staleness_ms < 5000 for phase in phases)


def test_the_cpp_example_takes_no_error_for_an_absent_key():
    with servers.redis() as server, server.client() as client:
        client("RPUSH", "list", 1)
        command = [ROOT / "build/examples/shop", f"redis://127.0.0.1:{server.port}", server.port, "list"]
        with running(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as shop:
            assert shop.wait(20) == 1 and b"WRONGTYPE" in shop.stderr.read()


def test_the_installed_library_is_found_and_links(tmp_path):
    sh(f"cmake --install {ROOT}/build --component client --prefix {tmp_path}/prefix")
    sh(f"cmake -S {ROOT}/examples -B {tmp_path}/build -DCMAKE_PREFIX_PATH={tmp_path}/prefix")
    sh(f"cmake --build {tmp_path}/build")
    result = subprocess.run([tmp_path / "build/shop", "http://x", "1", "key"], capture_output=True, text=True)
    assert result.returncode == 1 and "must look like redis://" in result.stderr


def test_the_manual_has_the_fleets_flags_and_metrics():
    manual = (ROOT / "docs/fleet.md").read_text()
    flags = re.findall(
        r"^  (--(?:fleet|for\b)[a-z-]*)", keyheat("fleet", "-h").stdout + keyheat("run", "-h").stdout, re.M
    )
    metrics = re.findall(r'{"(fleet_\w+)"', (ROOT / "fleet/agent/fleet_agent.cc").read_text())
    assert len(flags) > 10 and len(metrics) > 5
    assert [name for name in [*flags, *(f"keyheat_{metric}" for metric in metrics)] if f"`{name}" not in manual] == []
