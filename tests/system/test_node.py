"""The chart's own pod, from the Dockerfile's image, on a real kubelet in qemu. The tests are one story, in order."""
import base64
import json
import os
import re
import time
from types import SimpleNamespace

import pytest
from shipped_monitoring import PANELS, filled, prometheus

from testbed import kubernetes, node, virtual_machine
from testbed.machine import running, wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.geteuid() != 0, reason="the cluster needs a network namespace of its own"),
    pytest.mark.skipif(
        not kubernetes.TOOLS.exists(), reason="Kubernetes is installed only where micromamba is present"
    ),
    pytest.mark.skipif(not virtual_machine.kernel(), reason="scripts/test.sh --full fetches the kernel on Debian 12"),
]
REDIS = "localhost/redis:test"
FAR_ADDRESS = "10.0.2.220"
# Emulation is slow, so the threshold is low.
VALUES = {"image": {"repository": "localhost/keyheat", "tag": "test"}, "rules": {"hot": {"qps": 100, "share": False}}}


def pod_spec(*command, **more):
    return {
        "containers": [{"name": "main", "image": REDIS, "command": command}],
        "terminationGracePeriodSeconds": 1,
        **more,
    }


def workload(kind, name, spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
    }


def patiently(probe, what):
    def attempt():
        time.sleep(1)
        try:
            return probe()
        except RuntimeError:
            return None

    return wait_for(attempt, what, 400)


class Site(SimpleNamespace):
    def install(self, **values):
        self.cluster.helm("upgrade", "--install", "keyheat", kubernetes.CHART, "-n", "keyheat", values=VALUES | values)

    def settle(self):
        self.cluster.kubectl("-n", "keyheat", "rollout", "status", "daemonset/keyheat", "--timeout=400s")

    def pod(self, namespace, label):
        [found] = self.cluster.get("pods", "-n", namespace, "-l", label)["items"]
        return found

    def agent(self):
        return self.pod("keyheat", "app.kubernetes.io/name=keyheat")

    def inside(self, *arguments):
        return self.cluster.kubectl("-n", "keyheat", "exec", "daemonset/keyheat", "--", "keyheat", *arguments)

    def report(self):
        return json.loads(self.guest(f"curl -sf {self.agent()['status']['podIP']}:9479/api/v1/report"))

    def hammer(self, workload, key, address=None, flags=""):
        load = f"redis-benchmark {flags} -h {address or self.redis} -n 1000 -c 1 -P 50 -q get {key}"
        self.cluster.kubectl("-n", "shop", "exec", workload, "--", *load.split())

    def finding(self, key, cause, is_whole=lambda finding: True):
        def probe():
            cause()
            return [
                each
                for each in self.report()["findings"]
                if each["key"].startswith(key) and each["reason"] == "qps" and is_whole(each)
            ]

        return patiently(probe, f"a finding of {key}")

    def attached(self):
        return self.guest(
            "bpftool link show; bpftool prog show | grep -v 'name sd_' | grep -E '^[0-9]+: .* name' || true"
        )


@pytest.fixture(scope="module")
def site():
    with kubernetes.cluster(443, runs_pods=True) as cluster, virtual_machine.guest() as guest:
        site = Site(cluster=cluster, guest=guest)
        for namespace in ("shop", "keyheat"):
            cluster.kubectl("create", "namespace", namespace)
        server = ["redis-server", "--save", "", "--protected-mode", "no"]
        cluster.apply(
            workload("StatefulSet", "redis", pod_spec(*server)),
            workload("Deployment", "checkout", pod_spec("sleep", "1000000")),
            *(workload("StatefulSet", name, pod_spec(*server, "--bind", "127.0.0.1")) for name in ("left", "right")),
        )
        node.join(guest, cluster)
        cluster.kubectl("-n", "shop", "wait", "--for=condition=Ready", "pods", "--all", "--timeout=400s")
        site.redis, site.attached_before = site.pod("shop", "app=redis")["status"]["podIP"], site.attached()
        # One connection that must last through everything.
        guest(f"systemd-run --unit=witness redis-cli -h {site.redis} -r -1 -i 0.5 client setname witness")
        site.witness = lambda: re.findall(
            r"^id=(\d+) .*name=witness", guest(f"redis-cli -h {site.redis} client list"), re.M
        )
        site.witness_before = patiently(site.witness, "the witness")
        yield site


def test_pod_security_refuses_the_pod_until_the_notes_are_followed(site):
    site.cluster.kubectl("label", "namespace", "keyheat", "pod-security.kubernetes.io/enforce=baseline")
    site.install()
    patiently(
        lambda: "violates PodSecurity" in site.cluster.kubectl("-n", "keyheat", "describe", "daemonset"), "the refusal"
    )
    notes = site.cluster.helm("get", "notes", "keyheat", "-n", "keyheat")
    site.cluster.kubectl(*re.search(r"kubectl (label .*)", notes)[1].split())
    site.settle()
    assert site.report()["capture"]["source"] == "ebpf" and site.attached() != site.attached_before
    status = site.guest("cat $(grep -ls '^Name:.keyheat$' /proc/[0-9]*/status)")
    assert dict(re.findall(r"^(CapPrm|NoNewPrivs|Seccomp):\s+0*(\w+)", status, re.M)) == {
        "CapPrm": "0",
        "NoNewPrivs": "1",
        "Seccomp": "2",
    }


def test_a_hot_key_names_its_server_and_client_pods(site):
    [found] = site.finding(
        "product:42",
        lambda: site.hammer("deployment/checkout", "product:42"),
        lambda each: each["clients"][0].get("pod"),
    )
    client = found["clients"][0]
    assert (found["server_namespace"], found["server_workload"], found["server_pod"]) == ("shop", "redis", "redis-0")
    assert (client["namespace"], client["workload"], client["pod"]) == (
        "shop",
        "checkout",
        site.pod("shop", "app=checkout")["metadata"]["name"],
    )
    assert "product:42" in site.inside("top", "--once")
    patiently(lambda: "product:42" in site.inside("history"), "the finding in history")


def test_alerts_and_dashboards_name_the_pods(site, tmp_path):
    notes = site.cluster.helm("get", "notes", "keyheat", "-n", "keyheat")
    forward = [kubernetes.TOOLS / "kubectl", *re.search(r"kubectl (.* port-forward .*)", notes)[1].split()]
    client = "shop/" + site.pod("shop", "app=checkout")["metadata"]["name"]
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in PANELS}
    with running(forward, env={"KUBECONFIG": site.cluster.folder / "config", "HOME": tmp_path}):
        with prometheus(tmp_path, "127.0.0.1:9479", period="3s") as ask:

            def alerts():
                site.hammer("deployment/checkout", "product:42")
                found = [each for each in ask("alerts")["alerts"] if each["labels"]["alertname"] == "KeyheatHotKey"]
                return [each for each in found if each["annotations"]["client"] == f"{client}, 100%"]

            alert = patiently(alerts, "an alert that names the client")[0]
            assert (alert["labels"]["keyspace"], alert["labels"]["server_pod"]) == ("shop/redis", "redis-0")
            for title, label, shown in [("Who causes them", "who", client), ("Findings", "where", "shop/redis-0")]:
                rows = ask("query", query=filled(queries[title], namespace="shop", workload="redis"))["result"]
                assert {row["metric"][label] for row in rows} == {shown}
                assert ask("query", query=filled(queries[title], workload="left"))["result"] == []


def test_a_client_on_another_node_is_named(site):
    metadata = {"name": "far", "namespace": "shop"}
    site.cluster.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec("sleep", nodeName="elsewhere")}
    )
    status = {"status": {"phase": "Running", "podIP": FAR_ADDRESS, "podIPs": [{"ip": FAR_ADDRESS}]}}
    site.cluster.kubectl("-n", "shop", "patch", "pod/far", "--subresource=status", "--patch", json.dumps(status))
    site.guest(
        "ip netns add far; ip link add far type veth peer eth0 netns far; ip link set far master cni0 up;"
        f"ip -n far address add {FAR_ADDRESS}/24 dev eth0; ip -n far link set eth0 up"
    )
    load = f"ip netns exec far redis-benchmark -h {site.redis} -n 1000 -c 1 -P 50 -q get far:1"
    [found] = site.finding("far:1", lambda: site.guest(load), lambda each: each["clients"][0].get("pod"))
    assert (found["clients"][0]["client"], found["clients"][0]["pod"]) == (FAR_ADDRESS, "far")


def test_two_pods_on_one_loopback_address_stay_apart(site):
    for name in ("left", "right"):
        [found] = site.finding(
            name, lambda: site.hammer(f"{name}-0", name, "127.0.0.1"), lambda each: each.get("server_pod")
        )
        assert (found["server_pod"], found["server"].split("#")[0]) == (f"{name}-0", "127.0.0.1:6379")
    keys = {server.get("server_pod"): {key["key"] for key in server["keys"]} for server in site.report()["servers"]}
    assert keys["right-0"] == {"right"} and "right" not in keys["left-0"]


def test_new_rules_reach_the_running_pod(site):
    before = site.agent()["metadata"]["uid"]
    site.install(rules={"servers": [{"match": "shop/redis", "big": {"string_bytes": 5}}]})

    def probe():
        site.guest(f"redis-cli -h {site.redis} set small 0123456789")
        return any(each["key"] == "small" for each in site.report()["findings"])

    patiently(probe, "the new threshold")
    assert (site.agent()["metadata"]["uid"], site.agent()["status"]["containerStatuses"][0]["restartCount"]) == (
        before,
        0,
    )


@pytest.mark.parametrize(
    "values", [{"side": "client"}, {"source": "pcap", "webConfig": {"enabled": False}}], ids=["client", "pcap"]
)
def test_an_upgrade_replaces_the_pod_and_keeps_masked_names(site, values):
    def masked():
        site.settle()
        [found] = site.finding(
            "session:",
            lambda: site.hammer("deployment/checkout", "session:ada@example.com"),
            lambda each: each.get("server_pod"),
        )
        return found["key"], found["server_pod"]

    if not hasattr(site, "masked"):
        site.install()
        site.masked = masked()
    site.install(**values)
    assert masked() == site.masked and "example.com" not in site.masked[0]
    report = site.report()
    assert {"side": report["servers"][0]["side"], "source": report["capture"]["source"]}.items() >= values.items()


def test_the_agent_joins_the_charts_own_store(site):
    site.install(fleet={"servers": "shop/redis", "store": {"enabled": True, "image": REDIS}})
    site.cluster.kubectl("-n", "keyheat", "rollout", "status", "deployment/keyheat-store", "--timeout=400s")
    address = site.pod("keyheat", "app.kubernetes.io/name=keyheat-store")["status"]["podIP"]
    cli = f"redis-cli -h {address}"
    password = base64.b64decode(site.cluster.get("-n", "keyheat", "secret/keyheat-store")["data"]["password"]).decode()
    assert password not in site.guest("cat /proc/[0-9]*/cmdline 2>/dev/null || true")
    assert "NOAUTH" in site.guest(f"{cli} ping")
    assert site.guest(f"REDISCLI_AUTH={password} {cli} config get maxmemory").split()[1] == str(128 << 20)

    # The cluster has no DNS and no kube-proxy.
    alias = {"hostAliases": [{"ip": address, "hostnames": ["keyheat-store.keyheat.svc"]}]}
    patch = json.dumps({"spec": {"template": {"spec": alias}}})
    site.cluster.kubectl("-n", "keyheat", "patch", "daemonset/keyheat", "--patch", patch)
    site.settle()

    def listed():
        site.hammer("deployment/checkout", "product:7")
        return "product:7" in site.inside("fleet", "list", "--fleet=redis://keyheat-store.keyheat.svc:6379")

    patiently(listed, "the fleet's verdict")


def test_tls_is_read_inside_another_pod(site, certificate):
    files = [f"--from-file=cert={certificate.path}", f"--from-file=key={certificate.path}.key"]
    site.cluster.kubectl("-n", "shop", "create", "secret", "generic", "tls", *files)
    options = "--port 0 --tls-port 6379 --tls-cert-file /tls/cert --tls-key-file /tls/key --tls-auth-clients no"
    spec = pod_spec("redis-server", *options.split(), volumes=[{"name": "tls", "secret": {"secretName": "tls"}}])
    spec["containers"][0] |= {
        "volumeMounts": [{"name": "tls", "mountPath": "/tls"}],
        "securityContext": {"runAsUser": 999},
    }
    site.cluster.apply(workload("StatefulSet", "secure", spec))
    site.install(tls={"enabled": True}, sample=1)  # Under emulation a slice is too short for a finding.
    site.settle()
    [found] = site.finding(
        "hidden",
        lambda: site.hammer("secure-0", "hidden", "127.0.0.1", "--tls --insecure"),
        lambda each: each.get("server_pod"),
    )
    assert found["server_pod"] == "secure-0"


def test_an_uninstall_leaves_redis_undisturbed_and_nothing_behind(site):
    site.install()
    site.settle()
    assert site.attached() != site.attached_before
    site.cluster.helm("uninstall", "keyheat", "-n", "keyheat")
    kinds = "pods,daemonsets,deployments,configmaps,secrets,serviceaccounts,services,clusterroles,clusterrolebindings"
    patiently(
        lambda: not site.cluster.get(kinds, "-A", "-l", "app.kubernetes.io/instance=keyheat")["items"], "it to go"
    )
    patiently(lambda: site.attached() == site.attached_before, "the programs to be detached")
    assert site.witness() == site.witness_before
    assert site.pod("shop", "app=redis")["status"]["containerStatuses"][0]["restartCount"] == 0
