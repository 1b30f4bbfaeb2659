"""What the chart renders: its privileges, its refusals, and what a real API server makes of it."""
import base64
import json
import re
import subprocess

import pytest
import yaml
from helpers import keyheat, sh
from published_types import type_errors

from testbed import kubernetes, pcap
from testbed.kubernetes import CHART
from testbed.machine import KEYHEAT, ROOT, free_port, running, wait_for

pytestmark = pytest.mark.skipif(
    not kubernetes.TOOLS.exists(), reason="Helm is installed only where micromamba is present"
)

ON = {"enabled": True}
PEER = {"podSelector": {"matchLabels": {"app": "web"}}}
VARIANTS = {
    "default": {},
    "client": {"side": "client", "ports": 6379, "sample": 0.1, "keySecret": {"existingSecret": "mine"}},
    "pcap": {
        "source": "pcap",
        "interface": "eth0",
        "podNames": {"enabled": False},
        "listen": {"host": "[::]", "port": 9000},
    },
    "tls": {"tls": ON},
    "guarded": {"webConfig": ON, "podMonitor": ON},
    "own-store": {"fleet": {"url": "redis://store:6379", "servers": "*:6379,shop/redis-*", "existingSecret": "mine"}},
    "operator": {"podMonitor": ON, "prometheusRule": ON, "dashboards": ON, "networkPolicy": ON},
    "everything": {
        "fleet": {"servers": "shop/*", "store": ON},
        "alertmanager": "http://me@alertmanager-0:9093,http://me@alertmanager-1:9093",
        "rules": {
            "hot": {"share": False, "bytes_per_second": 20_000_000},
            "ignore": [{"prefix": "lock.{a}"}, {"key": 'q"\\xff: false'}],
            "servers": [{"match": "shop/*", "big": {"elements": False}}],
        },
        "podMonitor": ON
        | {"labels": {"release": "prometheus"}, "relabelings": [{"targetLabel": "a", "replacement": "b"}]},
        "prometheusRule": ON
        | {
            "disabled": ["KeyheatBigKey"],
            "alertLabels": {"team": "cache"},
            "runbookUrl": "https://wiki.example/keyheat",
        }
        | {"summed": {"qps": 100}},
        "dashboards": ON | {"namespace": "default", "annotations": {"grafana_folder": "Redis"}},
        "networkPolicy": ON | {"store": True, "storeFrom": [PEER], "egress": [{"ports": [{"port": 443}]}]},
        "imagePullSecrets": [{"name": "registry"}],
        "priorityClassName": "system-node-critical",
        "affinity": {"podAffinity": {}},
        "podLabels": {"team": "cache"},
        "podAnnotations": {"a": "b"},
        "extraArgs": ["--workers=1"],
        "extraEnv": [{"name": "A", "value": "b"}],
    },
}


def template(values, release="keyheat"):
    return kubernetes.tool("helm", "template", release, CHART, "--values", "-", text=json.dumps(values))


@pytest.fixture(scope="module")
def rendered():
    return {name: [each for each in yaml.safe_load_all(template(values)) if each] for name, values in VARIANTS.items()}


def of_kind(objects, kind):
    return [each for each in objects if each["kind"] == kind]


def agent_pod(objects):
    return of_kind(objects, "DaemonSet")[0]["spec"]["template"]


@pytest.fixture(scope="module")
def cluster():
    with kubernetes.cluster() as started:
        # The server checks these two kinds' metadata, and the Operator's published types check the rest.
        schema = {
            "type": "object",
            "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        }
        for kind in ("PodMonitor", "PrometheusRule"):
            spec = {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            }
            spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}]
            metadata = {"name": f"{kind.lower()}s.monitoring.coreos.com"}
            started.apply(
                {
                    "apiVersion": "apiextensions.k8s.io/v1",
                    "kind": "CustomResourceDefinition",
                    "metadata": metadata,
                    "spec": spec,
                }
            )
        started.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield started


def test_it_lints_and_has_the_programs_version():
    kubernetes.tool("helm", "lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == keyheat("--version").stdout.split()[1]


@pytest.mark.parametrize(
    "variant, capabilities, shared, paths",
    [
        ("default", "BPF NET_ADMIN PERFMON", [], ["/sys/fs/cgroup"]),
        ("client", "BPF NET_ADMIN PERFMON", [], ["/sys/fs/cgroup"]),
        ("everything", "BPF NET_ADMIN PERFMON", [], ["/sys/fs/cgroup"]),
        ("pcap", "NET_RAW", ["hostNetwork"], []),
        ("tls", "BPF NET_ADMIN PERFMON DAC_READ_SEARCH SYS_PTRACE", ["hostPID"], ["/sys/fs/cgroup"]),
    ],
)
def test_each_mode_has_only_its_privileges(rendered, variant, capabilities, shared, paths):
    pod = agent_pod(rendered[variant])["spec"]
    [container] = pod["containers"]
    assert container["securityContext"] == {
        "runAsUser": 0,
        "privileged": False,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "seccompProfile": {"type": "RuntimeDefault"},
        "capabilities": {"drop": ["ALL"], "add": capabilities.split()},
        **({"appArmorProfile": {"type": "Unconfined"}} if variant == "tls" else {}),
    }
    assert [field for field in pod if field.startswith("host")] == shared
    assert [volume["hostPath"]["path"] for volume in pod["volumes"] if "hostPath" in volume] == paths
    assert [mount["name"] for mount in container["volumeMounts"] if not mount.get("readOnly")] == ["history"]
    grants = [rule for role in of_kind(rendered[variant], "ClusterRole") for rule in role["rules"]]
    assert grants == ([] if variant == "pcap" else [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}])


def objects_of(values):
    return [each for each in yaml.safe_load_all(template(values)) if each]


@pytest.mark.parametrize(
    "values, volume",
    [
        ({}, {"emptyDir": {}}),
        ({"history": None}, {"emptyDir": {}}),
        ({"history": {"hostPath": "/data/heat"}}, {"hostPath": {"path": "/data/heat", "type": "DirectoryOrCreate"}}),
    ],
)
def test_history_is_in_the_default_folder_on_a_volume(values, volume):
    pod = agent_pod(objects_of(values))["spec"]
    assert {"name": "history"} | volume in pod["volumes"]
    assert {"name": "history", "mountPath": "/var/lib/keyheat"} in pod["containers"][0]["volumeMounts"]
    assert {"--history-for=7d", "--history-size=256MB"} <= set(pod["containers"][0]["args"])


def test_security_contexts_can_be_set():
    own = {"seLinuxOptions": {"type": "spc_t"}, "seccompProfile": None, "readOnlyRootFilesystem": False}
    values = {"securityContext": own, "podSecurityContext": {"fsGroup": 7}, "extraCapabilities": ["SYS_RESOURCE"]}
    pod = agent_pod(objects_of(values))["spec"]
    assert pod["securityContext"] == {"fsGroup": 7}
    assert pod["containers"][0]["securityContext"] == {
        "runAsUser": 0,
        "privileged": False,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": False,
        "seLinuxOptions": {"type": "spc_t"},
        "capabilities": {"drop": ["ALL"], "add": ["BPF", "NET_ADMIN", "PERFMON", "SYS_RESOURCE"]},
    }


def test_before_kubernetes_1_30_apparmor_is_lifted_by_annotation():
    text = kubernetes.tool("helm", "template", "keyheat", CHART, "--kube-version=1.29", "--set=tls.enabled=true")
    assert "container.apparmor.security.beta.kubernetes.io/keyheat: unconfined" in text
    assert "appArmorProfile" not in text


@pytest.mark.parametrize(
    "values", [{}, {"tls": ON}, {"source": "pcap"}, {"source": "pcap", "history": {"hostPath": "/h"}}]
)
def test_openshifts_constraints_allow_just_what_the_agent_asks_for(values):
    objects = objects_of(values | {"openshift": ON, "fleet": {"servers": "*", "store": ON}})
    [constraints], pod = of_kind(objects, "SecurityContextConstraints"), agent_pod(objects)
    spec, context = pod["spec"], pod["spec"]["containers"][0]["securityContext"]
    assert pod["metadata"]["annotations"]["openshift.io/required-scc"] == constraints["metadata"]["name"]
    assert constraints["users"] == [f"system:serviceaccount:default:{spec['serviceAccountName']}"]
    assert constraints["allowedCapabilities"] == context["capabilities"]["add"]
    assert all(constraints[f"allowHost{part}"] == (f"host{part}" in spec) for part in ("Network", "PID"))
    assert {*constraints["volumes"], "name"} == {"projected"}.union(*spec["volumes"])
    assert not constraints["allowPrivilegedContainer"] and context["seLinuxOptions"] == {"type": "spc_t"}
    store = of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["securityContext"]
    assert store["runAsNonRoot"] and "runAsUser" not in store


def test_on_the_hosts_network_the_port_takes_the_secrets_password(rendered, ebpf, tmp_path):
    def web_secrets(objects):
        return [each for each in of_kind(objects, "Secret") if "web-config.yaml" in each["data"]]

    assert not web_secrets(rendered["default"] + objects_of({"source": "pcap", "webConfig": {"enabled": False}}))
    for name, data in web_secrets(rendered["pcap"])[0]["data"].items():
        (tmp_path / name).write_bytes(base64.b64decode(data))
    port, login = free_port(), ":".join((tmp_path / name).read_text() for name in ("username", "password"))
    flags = f"--listen=127.0.0.1:{port} --web-config={tmp_path}/web-config.yaml --key-secret-file={tmp_path}/secret"
    curl = f"curl -s -o /dev/null -w %{{http_code}} --noproxy * --cacert {tmp_path}/ca.crt"
    curl += f" https://localhost:{port}/metrics"
    with running([KEYHEAT, "run", *ebpf, *flags.split()]):
        wait_for(lambda: subprocess.run(curl.split(), capture_output=True).stdout == b"401", "a refusal")
        assert sh(f"{curl} -u {login}") == "200"


def test_the_agent_knows_every_flag_and_takes_the_rules(rendered, tmp_path):
    known = set(re.findall(r"^  (--[a-z-]+)", keyheat("run", "--help").stdout, re.M))
    for objects in rendered.values():
        assert {word.split("=")[0] for word in agent_pod(objects)["spec"]["containers"][0]["args"][1:]} - known == set()
        (tmp_path / "rules.yaml").write_text(of_kind(objects, "ConfigMap")[0]["data"]["rules.yaml"])
        assert keyheat("analyze", f"--rules={tmp_path}/rules.yaml", pcap.write(tmp_path / "empty", [])).returncode == 0
    assert yaml.safe_load((tmp_path / "rules.yaml").read_text()) == VARIANTS["everything"]["rules"]


def test_tls_keeps_its_slices_unless_a_sample_is_set(rendered):
    def samples(variant):
        return [word for word in agent_pod(rendered[variant])["spec"]["containers"][0]["args"] if "sample" in word]

    assert (samples("tls"), samples("client")) == ([], ["--sample=0.1"])


def test_pods_are_scraped_one_way_only(rendered):
    assert agent_pod(rendered["pcap"])["metadata"]["annotations"] == {
        "prometheus.io/scrape": "true",
        "prometheus.io/port": "9000",
        "prometheus.io/scheme": "https",
    }
    assert agent_pod(rendered["operator"])["metadata"]["annotations"] == {}


def test_only_the_agents_have_a_policy_by_default():
    def policies(values):
        return [policy["metadata"]["name"] for policy in of_kind(yaml.safe_load_all(template(values)), "NetworkPolicy")]

    fleet = {"fleet": {"servers": "*", "store": ON}}
    assert policies({}) == policies(fleet) == ["keyheat"]
    assert policies({"source": "pcap"}) == []
    assert policies(fleet | {"networkPolicy": {"enabled": False, "store": True}}) == ["keyheat-store"]


def test_a_policy_with_no_peers_admits_nobody():
    [policy] = of_kind(yaml.safe_load_all(template({"networkPolicy": ON | {"from": []}})), "NetworkPolicy")
    assert policy["spec"]["policyTypes"] == ["Ingress"] and "ingress" not in policy["spec"]


def test_rules_and_dashboards_are_those_of_the_files(rendered, tmp_path):
    [plain], [changed] = (of_kind(rendered[name], "PrometheusRule") for name in ("operator", "everything"))
    source = (CHART / "files/prometheus-rules.yaml").read_text().replace("10485760", "1.048576e+07")
    assert plain["spec"] == yaml.safe_load(source)
    boards = {path.name: json.loads(path.read_text()) for path in CHART.glob("files/dashboards/*")}
    assert {
        name: json.loads(text) for name, text in of_kind(rendered["operator"], "ConfigMap")[1]["data"].items()
    } == boards

    alerts = {rule["alert"]: rule for group in changed["spec"]["groups"] for rule in group["rules"] if "alert" in rule}
    assert "KeyheatBigKey" not in alerts and all(rule["labels"]["team"] == "cache" for rule in alerts.values())
    assert alerts["KeyheatHotKey"]["annotations"]["runbook_url"] == "https://wiki.example/keyheat#keyheathotkey"
    series = [
        f'{metric}{{instance="{instance}", server="s", side="client"{more}}}'.replace(', side="client", key', ", key")
        for instance in "ab"
        for metric, more in [("keyheat_server_info", "")] + [("keyheat_key_ops_per_second", ', key="k"')]
    ]
    unit = {
        "input_series": [{"series": each, "values": "1x2" if "info" in each else "60x2"} for each in series],
        "promql_expr_test": [
            {
                "expr": "count by (key) (ALERTS{kind='hot'})",
                "eval_time": "1m",
                "exp_samples": [{"labels": '{key="k"}', "value": 1}],
            }
        ],
    }
    (tmp_path / "rules.json").write_text(json.dumps(changed["spec"]))
    (tmp_path / "test.json").write_text(
        json.dumps({"rule_files": ["rules.json"], "tests": [unit | {"interval": "1m"}]})
    )
    sh(f"promtool test rules {tmp_path}/test.json")


@pytest.mark.parametrize(
    "values, complaint",
    [
        ({"podmonitor": ON}, "podmonitor"),
        ({"source": "auto"}, "source"),
        ({"rules": {"hot": {"qsp": 1}}}, "qsp"),
        ({"fleet": {"store": ON}}, "needs fleet.servers"),
        ({"fleet": {"store": ON, "url": "redis://a", "servers": "*"}}, "only one"),
        ({"fleet": {"url": "redis://:hunter2@a", "servers": "*"}}, "existingSecret"),
        ({"alertmanager": "http://me:hunter2@a"}, "extraEnv"),
        ({"source": "pcap", "tls": ON}, "needs eBPF"),
        ({"source": "pcap", "networkPolicy": {"store": True}}, "firewall"),
        ({"prometheusRule": ON | {"disabled": ["KeyheatHot"]}}, "no alert"),
    ],
)
def test_wrong_values_are_refused(values, complaint):
    with pytest.raises(RuntimeError, match=complaint) as refusal:
        template(values)
    assert "hunter2" not in str(refusal.value)


def test_every_variant_passes_strict_validation(cluster):
    def validate(text):
        return cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "--filename=-", text=text)

    for name, values in VARIANTS.items():
        text = template(values, release=f"1-{name}".ljust(53, "x") if name == "tls" else name.ljust(53, "x"))
        assert validate(text).count("created") == len(re.findall("^kind:", text, re.M)) >= 4
    with pytest.raises(RuntimeError, match="unknown field"):
        validate(template({"tolerations": [{"operater": "Exists"}]}))


def test_the_operators_objects_fit_its_types(rendered, tmp_path):
    checks = [
        (f'import("@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1").I{kind}Spec', each["spec"])
        for kind in ("PodMonitor", "PrometheusRule")
        for each in of_kind(rendered["operator"] + rendered["everything"] + rendered["guarded"], kind)
    ]
    [only] = type_errors(tmp_path, [*checks, (checks[0][0], checks[0][1] | {"podMetricsEndpoints": [{"misspelt": 1}]})])
    assert len(checks) == 5 and "misspelt" in only


def test_secrets_outlast_upgrades_and_differ_between_installs(cluster):
    values = {"fleet": {"servers": "*", "store": ON}, "webConfig": ON}

    def install(release, **more):
        cluster.helm("upgrade", "--install", release, CHART, values=values | more)
        found = cluster.get("secrets", "-l", f"app.kubernetes.io/instance={release}")["items"]
        return {value for each in found for value in each["data"].values()}

    first = install("one")
    assert len(first) == 7 and install("one", side="client") == first
    assert install("two") & first == {base64.b64encode(b"prometheus").decode()}
    with pytest.raises(RuntimeError, match="immutable"):
        cluster.kubectl("apply", "--filename=-", text=template({}, release="one"))


def test_the_manual_names_only_real_values():
    values, manual = yaml.safe_load((CHART / "values.yaml").read_text()), (ROOT / "docs/install.md").read_text()
    named = [name.split(".") for name in re.findall(r"(?:`|--set )(\w+(?:\.\w+)+)[`=]", manual)]
    named = [path for path in named if path[0] in values and path[-1] != "yaml"]
    assert len(named) > 10
    for path in named:
        place = values
        for part in path:
            if place != {}:
                place = place[part]
