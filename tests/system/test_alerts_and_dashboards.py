"""The shipped rules, Alertmanager example and dashboards, with a real agent, Prometheus and Alertmanager."""
import json
import re
import urllib.request
from types import SimpleNamespace

import pytest
import yaml
from helpers import sh
from published_types import type_errors
from shipped_monitoring import BOARDS, PANELS, RULES, example_alertmanager, filled, prometheus

from scripts import generate_dashboards
from testbed import drill, slow_mix
from testbed.machine import ROOT, wait_for
from testbed.servers import agent, fetch

UNIT_TESTS = ROOT / "monitoring/prometheus-rules.test.yaml"
ODD_KEY, ODD_KEY_SHOWN = b'sale:"}{{.}}$side|(\xff\\', r'sale:"}{{.}}$side|(\xff\\'


def test_every_alert_has_a_passing_unit_test_and_a_runbook():
    sh(f"promtool test rules {UNIT_TESTS}")
    alerts = {
        rule["alert"]: rule
        for group in yaml.safe_load(RULES.read_text())["groups"]
        for rule in group["rules"]
        if "alert" in rule
    }
    cases = [
        case for test in yaml.safe_load(UNIT_TESTS.read_text())["tests"] for case in test.get("alert_rule_test", [])
    ]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == set(alerts)
    assert set(re.findall(r"^## (\w+)", (ROOT / "docs/runbooks.md").read_text(), re.M)) == set(alerts)
    assert all(
        rule["annotations"]["runbook_url"].endswith(f"runbooks.md#{name.lower()}") for name, rule in alerts.items()
    )


@pytest.mark.parametrize("clients, fires", [(30, True), (14, False)])
def test_client_side_agents_add_up_without_the_servers_view(tmp_path, clients, fires):
    views = [(f"app{number}", "client", 200) for number in range(clients)] + [("redis", "server", 2800)]
    series = [
        {
            "series": f'keyheat_{metric}{{instance="{instance}", server="10.0.0.5:6379", {labels}}}',
            "values": f"{value}x2",
        }
        for instance, side, rate in views
        for metric, labels, value in [
            ("server_info", f'side="{side}", keyspace="one"', 1),
            ("key_ops_per_second", 'key="k", op="read"', rate),
        ]
    ]
    check = {
        "expr": 'count by (side) (ALERTS{alertname="KeyheatSummedHotKey", alertstate="firing"})',
        "eval_time": "1m",
    }
    check["exp_samples"] = [{"labels": '{side="client"}', "value": 1}] if fires else []
    unit = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [unit]}))
    assert "SUCCESS" in sh(f"promtool test rules {tmp_path}/test.json")


def test_rules_and_dashboards_name_only_metrics_that_the_manual_has():
    used = set(re.findall(r"keyheat_\w+", RULES.read_text() + json.dumps(BOARDS)))
    pages = [path for path in (ROOT / "docs").glob("*.md") if path.stem not in ("install", "runbooks")]
    named = set(re.findall(r"`(\w+)`", "".join(page.read_text() for page in pages)))
    named |= {form.format(name) for name in named for form in ("{}_bucket", "keyheat_capture_{}_total")}
    assert len(used) > 15 and used - named == set()


@pytest.fixture
def alertmanager(tmp_path):
    with example_alertmanager(tmp_path) as started:
        yield started


def post(alertmanager, alerts):
    headers = {"Content-Type": "application/json"}
    fetch(urllib.request.Request(f"{alertmanager.url}/api/v2/alerts", json.dumps(alerts).encode(), headers))


def test_a_key_of_the_same_name_elsewhere_is_not_silenced(alertmanager):
    def alert(severity, **labels):
        return {"labels": {"alertname": "KeyheatHotKey", "severity": severity, "key": "celery", **labels}}

    told = [
        alert("critical", instance="a", server="s:1"),
        alert("warning", instance="a", server="s:2"),
        alert("warning", instance="b", server="s:1"),
        alert("warning", keyspace="shop/redis", side="server"),
        alert("critical", keyspace="10.96.0.9:6379", side="client"),
        alert("warning", keyspace="fleet:default"),
    ]
    post(alertmanager, [*told, alert("warning", instance="a", server="s:1")])
    wait_for(lambda: alertmanager.messages, "a notification", 60)
    audible = [each["labels"] for each in json.loads(fetch(f"{alertmanager.url}/api/v2/alerts?inhibited=false"))]
    assert len(audible) == len(told) and all(each["labels"] in audible for each in told)


def test_one_incident_is_one_notification(alertmanager):
    def alert(name, severity="warning", **labels):
        return {
            "labels": {
                "alertname": f"Keyheat{name}",
                "severity": severity,
                "keyspace": "shop/redis",
                "side": "server",
                **labels,
            }
        }

    told = [alert("HotKey", "critical", key="a"), alert("MissStorm", key="b"), alert("ErrorStorm", subject="client")]
    down = [alert("AgentDown", kind="agent", instance=name, keyspace="") for name in "xy"]
    untold = [
        alert("KeyBandwidth", key="a"),
        alert("SummedHotKey", key="b"),
        alert("HotKey", key="b", side="client"),
        alert("BigKey", "info"),
        alert("NoServers", kind="agent", keyspace=""),
    ]
    post(alertmanager, told + down + untold)

    def is_settled():
        audible = json.loads(fetch(f"{alertmanager.url}/api/v2/alerts?inhibited=false&receiver=redis-owners"))
        return len(alertmanager.messages) >= 3 and len(audible) == 5

    wait_for(is_settled, "the notifications", 60)
    assert sorted(
        sorted(each["labels"]["alertname"][7:] for each in message["alerts"]) for message in alertmanager.messages
    ) == [["AgentDown", "AgentDown"], ["ErrorStorm", "MissStorm"], ["HotKey"]]


@pytest.fixture
def site(server, ebpf, alertmanager, tmp_path):
    rules = tmp_path / "rules.yaml"
    rules.write_text('{hold: 10m, rules: [{name: sale, prefix: "sale:", count: 20, window: 10s, hold: 10m}]}')
    drill.prepare(server)
    with agent(*ebpf, f"--rules={rules}") as watcher, prometheus(tmp_path, watcher.url, alertmanager.url) as ask:
        yield SimpleNamespace(rules=rules, ask=ask, messages=alertmanager.messages)


def test_a_hot_key_reaches_a_webhook_and_resolves(site, server):
    with server.client("127.0.0.11") as client:
        client.pipeline([("CLIENT", "SETNAME", "checkout"), ("SET", "blob:1", "x" * 20_000), ("SET", ODD_KEY, 1)])
        client.pipeline([("GET", ODD_KEY)] * 39)
    [firing] = wait_for(lambda: site.messages, "the notification", 90)[0]["alerts"]
    assert (firing["status"], firing["labels"]["alertname"], firing["labels"]["severity"]) == (
        "firing",
        "KeyheatHotKey",
        "warning",
    )
    notes = firing["annotations"]
    assert (notes["key"], notes["client"]) == (ODD_KEY_SHOWN, "127.0.0.11 (checkout), 100%") and "local cache" in notes[
        "advice"
    ]
    [big] = wait_for(
        lambda: [each for each in site.ask("alerts")["alerts"] if each["labels"]["kind"] == "big"], "the big key"
    )
    assert (big["annotations"]["key"], big["annotations"]["client"]) == ("blob:1", "127.0.0.11 (checkout), 100%")

    site.rules.write_text("{}")
    wait_for(lambda: len(site.messages) > 1, "the resolution", 90)
    assert [(each["status"], each["fingerprint"]) for each in site.messages[1]["alerts"]] == [
        ("resolved", firing["fingerprint"])
    ]
    assert {rule["health"] for group in site.ask("rules")["groups"] for rule in group["rules"]} == {"ok"}


def test_every_dashboard_query_returns_data(site, server):
    chosen = {"side": "server", "server": f"127.0.0.1:{server.port}", "key": ODD_KEY_SHOWN}
    drill.run(server)
    with server.client() as client:
        client("CLIENT", "SETNAME", "cron")
        client("EVAL", slow_mix.LOOP, 1, "rank:top", 30_000_000)
        client.pipeline([("RPUSH", "jobs", *range(3100)), ("LPOP", "jobs")])
        client.pipeline([("RPUSH", ODD_KEY, *["x" * 400] * 3100), ("LRANGE", ODD_KEY, 0, -1)])

        def answer(query):
            client.pipeline([("LINDEX", ODD_KEY, 0)] * 20 + [("GET", "user:1:profile")] + [("NOPE",)] * 150)
            client("PUBLISH", "news", "x" * 100_000)
            found = site.ask("query", query=filled(query, **chosen))["result"]
            return found if all(each["value"][1] != "NaN" for each in found) else None

        may_lack = {"Value", "client_name", "command", "script", "key", "client", "error_class"}
        for panel in PANELS:
            for target in panel["targets"]:
                labels = set(wait_for(lambda: answer(target["expr"]), panel["title"], 60)[0]["metric"])
                assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels, panel["title"]
                for step in panel.get("transformations", []):
                    assert labels <= set(step["options"]["renameByName"]) <= labels | may_lack, panel["title"]
                if "keyheat_server_info" in target["expr"] and "vector(0)" not in target["expr"]:
                    assert site.ask("query", query=filled(target["expr"], side="client"))["result"] == [], panel[
                        "title"
                    ]

    for variable in BOARDS[0]["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"], **chosen)).groups()
        found = site.ask("series", **{"match[]": series})
        assert chosen.get(variable["name"]) in [each.get(label) for each in found]


def test_dashboards_count_a_pod_once_and_show_a_fleets_findings(tmp_path):
    pod = 'side="server", server_namespace="shop", server_workload="redis", server_pod="redis-0"'
    series = {}
    for instance, rate in (("its-node", 100), ("clients-node", 60)):
        own, fleet = f'instance="{instance}", server="s:1"', f'instance="{instance}", server="fleet:default", key="f"'
        series |= {
            f"keyheat_server_info{{{own}, {pod}}}": "1x9",
            f'keyheat_sample_ratio{{instance="{instance}"}}': "1x9",
            f'keyheat_commands_total{{{own}, command="get"}}': f"0+{rate * 15}x9",
            f'keyheat_key_ops_per_second{{{own}, key="k"}}': f"{rate}x9",
            f'keyheat_hot_key{{{fleet}, reason="rule"}}': "2x9",
            f'keyheat_finding_info{{{fleet}, reason="rule", severity="warning", advice="A"}}': "1x9",
        }
    expected = {
        "Commands": ("{}", 100),
        "Hottest keys": ('{key="k", where="shop/redis-0"}', 100),
        "Hot keys, at least": ("{}", 1),
        "Findings": ('{key="f", reason="rule", severity="warning", where="fleet:default"}', 2),
        "What to do": ('{reason="rule", severity="warning", advice="A"}', 1),
    }
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in PANELS if panel["type"] != "timeseries"}
    checks = [
        {"expr": filled(queries[title]), "eval_time": "2m", "exp_samples": [{"labels": labels, "value": value}]}
        for title, (labels, value) in expected.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    unit = {"interval": "15s", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.json").write_text(json.dumps({"tests": [unit]}))
    assert "SUCCESS" in sh(f"promtool test rules {tmp_path}/test.json")


def test_the_dashboards_are_fresh_and_fit_grafanas_types(tmp_path):
    assert all(path.read_text() == text for path, text in generate_dashboards.files().items())

    def of(module, name):
        return f'import("@grafana/grafana-foundation-sdk/{module}").{name}'

    checks = [(of("dashboard", "Dashboard"), board) for board in BOARDS]
    for panel in PANELS:
        assert panel["description"] and "unit" in json.dumps(panel["fieldConfig"])
        checks += [
            (of("prometheus", "Dataquery") + "[]", panel["targets"]),
            (of(panel["type"], "Options"), panel["options"]),
        ]
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            checks.append((of(panel["type"], "FieldConfig"), custom))
        for setting in (each for override in panel["fieldConfig"]["overrides"] for each in override["properties"]):
            is_custom, _, name = setting["id"].rpartition(".")
            checks.append((of("table" if is_custom else "dashboard", f'FieldConfig["{name}"]'), setting["value"]))
    [only] = type_errors(tmp_path, [*checks, (of("prometheus", "Dataquery"), {"expr": "1", "misspelt": True})])
    assert "misspelt" in only
