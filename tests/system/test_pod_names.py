"""Pod names against an API server of the test's own, which can be slow, wrong or down."""
import json
import shutil
import threading
import time
import urllib.parse
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from helpers import assert_keys, key_findings, settled, sh
from stand_in import stand_in

from testbed.machine import wait_for
from testbed.resp import Client
from testbed.servers import agent, redis

UID = "0f8c2b1e-55aa-4b6e-9d53-1c2d3e4f5a6b"
RULES = """
rules: [{name: any, prefix: k, count: 5, window: 10s}]
servers: [{match: "shop/cache", ignore: [{key: k-ignored}]}]
"""


def pod(name, owner=None, uid="-", container="-", labels=None, started=0, **spec):
    owners = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    return {
        "metadata": {"name": name, "namespace": "shop", "uid": uid * 36 if uid == "-" else uid}
        | {"ownerReferences": owners, "labels": labels or {}},
        "spec": spec,
        "status": {"phase": "Running", "containerStatuses": [{"containerID": f"containerd://{container * 64}"}]}
        | {"startTime": time.strftime("%FT%TZ", time.gmtime(started))},
    }


@pytest.fixture
def api(certificate, tmp_path):
    state = SimpleNamespace(pods={}, requests=[], answer=None, stall=threading.Event())
    state.stall.set()

    def answer(request):
        [selector] = urllib.parse.parse_qs(urllib.parse.urlparse(request.path).query)["fieldSelector"]
        state.requests.append((selector, request.headers["Authorization"]))
        state.stall.wait()
        name, _, address = selector.rpartition(",")
        pods = state.pods.get(address, [])
        if name:
            assert request.path.startswith("/api/v1/namespaces/shop/pods?")
            pods = [each for each in pods if name == f"metadata.name={each['metadata']['name']}"]
        return state.answer or ((500, "") if pods is None else json.dumps({"items": pods}))

    with stand_in(answer, certificate) as server:
        shutil.copy(certificate.path, tmp_path / "ca.crt")
        (tmp_path / "token").write_text("first\n")
        (tmp_path / "rules").write_text(RULES)
        state.start = lambda *flags, prefix=(): agent(
            *flags,
            "--node-name=node-a",
            f"--service-account={tmp_path}",
            f"--rules={tmp_path}/rules",
            prefix=[*prefix, "env", "KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={server.port}"],
        )
        yield state
        state.stall.set()


@pytest.fixture
def addresses(group):
    sh("ip address add 10.9.0.0/16 dev lo")
    yield
    sh("ip address del 10.9.0.0/16 dev lo")


def heat(server, key="k", source=None):
    with server.client(source) as client:
        client.pipeline([("GET", key)] * 10)


def leaders(report, field):
    return {finding["key"]: finding["clients"][0].get(field) for finding in key_findings(report)}


def test_servers_are_named_by_cgroup_and_selected_by_workload(group, ebpf, api):
    api.pods["spec.nodeName=node-a"] = [
        pod("cache-0", ("StatefulSet", "cache"), uid=UID),
        pod("queue-6d5f8-x2", ("ReplicaSet", "queue-6d5f8"), container="c", labels={"pod-template-hash": "6d5f8"}),
    ]
    with ExitStack() as stack:
        servers = []
        for name in (f"kubepods-pod{UID.replace('-', '_')}.slice", "c" * 64, "system.slice"):
            (group / name).mkdir()
            stack.callback((group / name).rmdir)
            servers.append(stack.enter_context(redis(group / name)))
        watcher = stack.enter_context(api.start(*ebpf))
        for server in servers:
            heat(server, "k-ignored")
        report = settled(watcher, lambda now: len(key_findings(now)) == 2 and "queue" in str(key_findings(now)))
        metrics = watcher.get("/metrics")
    labels = [f"127.0.0.1:{server.port}" for server in servers]
    named = {entry["server"]: (entry.get("server_pod"), entry.get("server_workload")) for entry in report["servers"]}
    assert [named[label] for label in labels] == [("cache-0", "cache"), ("queue-6d5f8-x2", "queue"), (None, None)]
    found = {finding["server"]: finding["clients"][0].get("pod") for finding in key_findings(report)}
    assert found == {labels[1]: "queue-6d5f8-x2", labels[2]: None}
    assert 'server_pod="cache-0",server_namespace="shop",server_workload="cache"} 1' in metrics


def test_only_the_clients_of_findings_are_asked_for_and_only_once(group, ebpf, api, tmp_path, addresses):
    api.pods["status.podIP=10.9.0.1"] = [pod("report-29000000-ab", ("Job", "report-29000000"))]
    api.pods["status.podIP=10.9.0.2"] = [pod("node-agent", hostNetwork=True)]
    with redis(group) as server, api.start(*ebpf) as watcher:
        heat(server, "quiet", "10.9.0.3")
        wait_for(lambda: api.requests, "the first request")
        (tmp_path / "token").write_text("second\n")
        heat(server, "k1", "10.9.0.1")
        heat(server, "k2", "10.9.0.2")
        report = settled(watcher, lambda report: leaders(report, "workload") == {"k1": "report", "k2": None})
        for _ in range(20):
            metrics = watcher.get("/metrics")
    assert leaders(report, "pod") == {"k1": "report-29000000-ab", "k2": None}
    assert 'client_pod="report-29000000-ab",client_namespace="shop",client_workload="report"' in metrics
    assert api.requests.count(("status.podIP=10.9.0.1", "Bearer second")) == 1
    assert "10.9.0.3" not in str(api.requests)


@pytest.mark.parametrize("side, field", [("client", "pod"), ("server", "server_pod")])
def test_a_pod_that_took_the_address_later_is_not_blamed(group, api, addresses, side, field):
    api.stall.clear()
    with redis(group, "--bind", "10.9.0.2") as server, api.start("--source=pcap", "--interface=lo") as watcher:
        with Client(server.port, host="10.9.0.2", source="10.9.0.1") as client:
            client("SET", "big", "x" * 20_000)
        address = "10.9.0.1" if side == "client" else "10.9.0.2"
        api.pods[f"status.podIP={address}"] = [pod("web", started=time.time() + 60)]
        api.stall.set()
        wait_for(lambda: watcher.report() and str(api.requests).count("podIP") > 2, "the answers")
        [finding] = key_findings(watcher.report())
        assert field not in finding | finding["clients"][0]


def test_a_client_that_has_gone_keeps_its_name_and_is_asked_for_no_more(server, ebpf, api, addresses):
    def names():
        return {finding["key"]: finding["clients"][0].get("pod") for finding in key_findings(watcher.report())}

    api.pods["status.podIP=10.9.0.1"] = [pod("job")]
    with api.start(*ebpf) as watcher, server.client("10.9.0.1") as client:
        client("SET", "jobs", "x" * 20_000)
        wait_for(lambda: names() == {"jobs": "job"}, "the name")
        api.pods["status.podIP=10.9.0.1"] = [pod("web", started=time.time() + 30)]
        for _ in range(66):
            time.sleep(1)
            assert names() == {"jobs": "job"}
        assert str(api.requests).count("10.9.0.1") == 1
        wait_for(lambda: "keyheat_servers 0" in watcher.get("/metrics"), "the idle server to count no more")
        client("SET", "webs", "x" * 20_000)
        wait_for(lambda: names() == {"jobs": "job", "webs": "web"}, "both names")
    asked = [selector.split("=")[0] for selector, _ in api.requests if "10.9.0.1" in selector]
    assert asked == ["status.podIP", "metadata.name", "status.podIP"], "a known owner is checked by its name"


def test_a_request_that_always_fails_does_not_starve_the_others(server, ebpf, api, addresses):
    api.pods = {"spec.nodeName=node-a": None, "status.podIP=10.9.0.1": [pod("web")]}
    with api.start(*ebpf) as watcher:
        heat(server, "quiet")
        wait_for(lambda: api.requests, "the first request")
        heat(server, source="10.9.0.1")
        wait_for(lambda: leaders(watcher.report(), "pod") == {"k": "web"}, "the name")


def test_only_the_clusters_authority_is_trusted(server, ebpf, api, certificate, tmp_path):
    (tmp_path / "system").mkdir()
    shutil.copy(certificate.path, tmp_path / "system")
    sh(f"openssl rehash {tmp_path}/system")
    sh(f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout {tmp_path}/key -out {tmp_path}/ca.crt")
    prefix = ["unshare", "-m", "sh", "-c", f'mount --bind {tmp_path}/system /etc/ssl/certs && exec "$0" "$@"']
    with api.start(*ebpf, prefix=prefix) as watcher:
        heat(server)
        wait_for(lambda: "self-signed certificate" in watcher.log(), "the cause")
    assert api.requests == []


def test_requests_have_a_bounded_rate(server, ebpf, api, addresses):
    started = time.monotonic()
    with api.start(*ebpf) as watcher:
        for number in range(100):
            heat(server, f"k{number}", f"10.9.1.{number + 1}")
        wait_for(lambda: watcher.report() and str(api.requests).count("podIP") >= 20, "the burst of searches", 50)
        assert len(api.requests) <= 12 + time.monotonic() - started
        time.sleep(2.5)
    assert str(api.requests).count("podIP") <= 20 + (time.monotonic() - started) // 60


@pytest.mark.parametrize(
    "answer, cause",
    [((403, "{}"), "allow the agent to list pods"), ((200, "<html>"), "no list of pods"), ((200, "[1]"), "no list")],
)
def test_a_refusing_api_costs_only_the_names(server, ebpf, api, addresses, answer, cause):
    api.pods["status.podIP=10.9.0.1"] = [pod("web")]
    api.answer = answer
    with api.start(*ebpf) as watcher:
        heat(server, source="10.9.0.1")
        wait_for(lambda: cause in watcher.log(), "the cause in the log")
        assert leaders(settled(watcher, lambda report: key_findings(report)), "client") == {"k": "10.9.0.1"}
        assert "keyheat_kubernetes_failures_total 0" not in watcher.get("/metrics")
        wait_for(lambda: cause in str(watcher.report()["warnings"]), "the warning")
        api.answer = None
        wait_for(lambda: leaders(watcher.report(), "pod") == {"k": "web"}, "the name")
        wait_for(lambda: not watcher.report()["warnings"], "the warning to go")
        assert "first" not in watcher.log()


def test_a_stalled_api_holds_up_neither_counts_nor_the_end(server, ebpf, api):
    api.stall.clear()
    with api.start(*ebpf) as watcher:
        heat(server)
        wait_for(lambda: api.requests, "a request")
        heat(server)
        assert_keys(watcher, {"k": 20})
        watcher.process.terminate()
        assert watcher.process.wait(20) == 0


def test_outside_a_cluster_it_goes_on(server, ebpf):
    with agent(*ebpf, "--node-name=a", prefix=["env", "-u", "KUBERNETES_SERVICE_HOST"]) as watcher:
        heat(server)
        assert_keys(watcher, {"k": 10})
        assert "going on with addresses" in watcher.log()
