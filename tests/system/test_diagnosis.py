"""One drill stages every common incident with real programs, each on a server of its own, under one agent."""
import json
import subprocess
import time
from contextlib import ExitStack, suppress

import pytest
import redis as redis_py
from helpers import keyheat, sh
from shipped_monitoring import example_alertmanager, prometheus

from testbed.applications import bullmq, repeating, rq
from testbed.machine import free_port, program, running, wait_for
from testbed.servers import agent, fetch, redis

# Lower than the defaults, so that a busy machine can still reach them.
RULES = "{hot: {qps: 400, share_min_qps: 200}, storm: {connections_per_second: 100}, slow: {share: off, stall: off}}"


def pipelined(client, commands_of):
    def step(number):
        pipe = client.pipeline(transaction=False)
        for command in commands_of(number):
            pipe.execute_command(*command)
        with suppress(redis_py.ConnectionError):
            pipe.execute(raise_on_error=False)

    return repeating(step)


def fail_over(stack, group, primary, folder):
    """Sentinel makes `primary` a replica."""
    replica = stack.enter_context(redis(group, "--replicaof", "127.0.0.1", primary.port))
    port = free_port()
    (folder / "redis-sentinel").symlink_to(program("redis-check-rdb"))
    (folder / "sentinel.conf").write_text(f"port {port}\nsentinel monitor main 127.0.0.1 {primary.port} 1\n")
    wait_for(lambda: "link_status:up" in sh(f"redis-cli -p {replica.port} info replication"), "the replica")
    stack.enter_context(running([folder / "redis-sentinel", folder / "sentinel.conf"]))
    wait_for(lambda: sentinel_says(port, "failover main") == "OK", "a failover")


def sentinel_says(port, words):
    with suppress(subprocess.CalledProcessError):
        return sh(f"redis-cli -p {port} sentinel {words}").strip()


def test_each_incident_gets_its_finding_through_to_alertmanager(group, ebpf, cluster, tmp_path):
    pytest.importorskip("rq")
    (tmp_path / "rules.yaml").write_text(RULES)
    with ExitStack() as stack:
        start = stack.enter_context
        names = ["queue", "lock", "web", "bullmq", "primary", "lambda", "cache", "feed"]
        servers = {name: start(redis(group, "--repl-diskless-sync-delay", 0)) for name in names}
        alertmanager = start(example_alertmanager(tmp_path))
        watcher = start(agent(*ebpf, f"--rules={tmp_path}/rules.yaml"))
        ask = start(prometheus(tmp_path, watcher.url, alertmanager.url, period="1s"))

        def client(server, name):
            return redis_py.Redis(port=servers[server].port, client_name=name)

        # Twenty seconds of calm, except that BullMQ is as busy as it ever is.
        start(bullmq(servers["bullmq"].port, 400))
        sharded = redis_py.RedisCluster("127.0.0.1", cluster[0].port, client_name="orders")
        client("cache", "web").mset({f"item:{number}": "x" for number in range(20)})
        calm_until = time.monotonic() + 22
        for name in ("lambda", "cache", "feed"):
            start(pipelined(client(name, "web"), lambda step: [("GET", f"item:{step % 20}")]))
        start(pipelined(sharded, lambda step: [("GET", f"cart:{step}:{each}") for each in range(3)]))
        start(pipelined(client("primary", "stale"), lambda step: [("SET", "cart", step)] * 30))
        fail_over(stack, group, servers["primary"], tmp_path)
        start(rq(servers["queue"].port, 50, backlog=3200))
        time.sleep(max(0, calm_until - time.monotonic()))

        client("lock", "holder").lock("nightly", timeout=300).acquire()
        start(pipelined(client("lock", "cron"), lambda _: [("SET", "nightly", "token", "NX", "PX", 9000)] * 30))
        client("web", "web").set("visitor", "x" * 300)
        visit = [("GET", "visitor"), ("EXPIRE", "visitor", 600), ("INCR", "limit"), ("EXPIRE", "limit", 1)]
        start(pipelined(client("web", "web"), lambda _: visit * 15))
        start(pipelined(sharded, lambda step: [("GET", f"{{shop}}:order:{step}:{each}") for each in range(20)]))
        lost = redis_py.Redis(port=cluster[1].port, client_name="legacy")
        start(pipelined(lost, lambda _: [("GET", "foo")] * 30))
        crawler = client("cache", "crawler")
        start(pipelined(crawler, lambda step: [("GET", f"item:{1000 + step * 50 + each}") for each in range(50)]))
        for _ in range(6):
            start(running(["redis-cli", "-p", servers["feed"].port, "subscribe", "news"], group))
        start(pipelined(client("feed", "newsroom"), lambda _: [("PUBLISH", "news", "x" * 150_000)]))

        def call_once(_step):
            for _ in range(10):
                with servers["lambda"].client() as once:
                    once.pipeline([("CLIENT", "SETNAME", "lambda"), ("PING",)])

        start(repeating(call_once))

        # By alert and subject: its client, and words of its first step.
        wanted = {
            ("HotKey", "nightly"): ("cron", "Back off"),
            ("HotKey", "visitor"): ("web", "user or bot"),
            ("HotKey", "limit"): ("web", "hits the limit"),
            ("ErrorStorm", "READONLY"): ("stale", "reconnect to the primary"),
            ("ErrorStorm", "MOVED"): ("legacy", "slot map"),
            ("ConnectionStorm", "127.0.0.1"): ("lambda", "pool"),
            ("HotSlot", "shop"): ("orders", "narrower hash tag"),
            ("PatternMisses", "item:*"): ("crawler", "crawler"),
            ("HotChannel", "news"): ("newsroom", "smaller messages"),
        }

        def told():
            alerts = (alert for message in alertmanager.messages for alert in message["alerts"])
            return {
                (labels["alertname"][7:], labels.get("error_class") or labels.get("name") or labels.get("key")): notes
                for labels, notes in ((alert["labels"], alert["annotations"]) for alert in alerts)
            }

        with suppress(TimeoutError):
            wait_for(lambda: set(wanted) <= set(told()), "the notifications", 60)
        report = watcher.report()
        seen = [(each["server"], each["subject"], each["key"], each["severity"]) for each in report["findings"]]
        for alert, (name, first_step) in wanted.items():
            assert alert in told(), seen
            notes = told()[alert]
            assert f"({name}" in notes["client"] and first_step in notes["first_step"], notes
            assert notes["page_url"].startswith(watcher.url) and "threshold" not in notes["summary"]

        def findings_on(server):
            return [each for each in report["findings"] if each["server"].endswith(f":{servers[server].port}")]

        [script] = [each for each in findings_on("bullmq") if each["kind"] != "big"]
        assert (script["subject"], script["severity"], len(script["script"])) == ("script", "info", 40)
        assert not [key for _, key in told() if key.startswith("bull:")]
        [queue] = [each for each in findings_on("queue") if each["reason"] == "elements" and "queue:" in each["key"]]
        flow = queue["queue"]
        assert (queue["role"], flow["producers"][0]["name"]) == ("queue", "rq-api")
        assert flow["in_per_second"] > flow["out_per_second"] > 0 and "worker" in flow["consumers"][0]["name"]
        wait_for(lambda: "KeyheatQueueBacklog" in json.dumps(ask("alerts")), "the queue's alert to be pending")
        assert "KeyheatHotScript" in fetch(f"{alertmanager.url}/api/v2/alerts")
        assert sh("promtool check metrics", input=watcher.get("/metrics")) == ""
        screen = keyheat("top", "--once", f"--agent={watcher.url}", "--top=50").stdout
        for words in ("READONLY from", "hash tag {shop}", "channel news", "pattern item:*", "connections from"):
            assert words in screen
