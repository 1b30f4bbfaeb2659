"""A real Prometheus, a real Alertmanager, and readers of the event stream."""
import base64
import json
import re
import socket
import subprocess
import urllib.parse
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from helpers import key_findings, settled, sh
from stand_in import stand_in

from testbed.machine import UNPACKED, free_port, program, running, wait_for
from testbed.servers import agent, fetch


@pytest.fixture
def sale(tmp_path):
    (tmp_path / "rules.yaml").write_text(
        'rules: [{name: sale, prefix: "product:", count: 20, window: 500ms, hold: 2s}]'
    )
    return f"--rules={tmp_path}/rules.yaml"


@contextmanager
def service(name, port, *flags):
    # Alertmanager reads its templates from a fixed place.
    with_its_files = ["unshare", "-m", "sh", "-c", f'mount --bind {UNPACKED}/usr/share /usr/share && exec "$0" "$@"']
    with running(
        [*with_its_files, program(name), f"--web.listen-address=127.0.0.1:{port}", *flags], stderr=subprocess.DEVNULL
    ):
        wait_for(lambda: fetch(f"http://127.0.0.1:{port}/-/ready"), name)
        yield f"http://127.0.0.1:{port}"


def connect(watcher, path):
    reader = socket.create_connection(("127.0.0.1", urllib.parse.urlparse(watcher.url).port), 20)
    reader.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
    return reader


def test_prometheus_finds_the_hot_key(server, ebpf, tmp_path):
    with agent(*ebpf) as watcher, server.client() as client:
        client.pipeline(
            [("GET", "product:42")] * 4000 + [("SET", b'odd "\xff\\\n', "x" * 20_000), ("INCR", b'odd "\xff\\\n')]
        )
        settled(watcher, lambda report: len(key_findings(report)) == 4)
        assert sh("promtool check metrics", input=watcher.get("/metrics")) == ""
        (tmp_path / "prometheus.yml").write_text(
            json.dumps(
                {
                    "scrape_configs": [
                        {
                            "job_name": "keyheat",
                            "scrape_interval": "200ms",
                            "static_configs": [{"targets": [watcher.url.removeprefix("http://")]}],
                        }
                    ]
                }
            )
        )
        with service(
            "prometheus",
            free_port(),
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data",
        ) as url:

            def query(text):
                found = wait_for(
                    lambda: json.loads(fetch(f"{url}/api/v1/query?query={urllib.parse.quote(text)}"))["data"]["result"],
                    text,
                )
                return found[0]["metric"], float(found[0]["value"][1])

            assert query("topk(1, keyheat_key_ops_per_second)")[0]["key"] == "product:42"
            assert query('keyheat_hot_key{reason="misses"}')[1] == 8
            assert (
                query('keyheat_commands_total{command="get"}')[1]
                == query('keyheat_command_duration_seconds_count{command="get"}')[1]
                == 4000
            )
            assert query('keyheat_errors_total{class="ERR"}')[1] == 1
            labels, size = query("keyheat_big_key_bytes")
            assert (labels["key"], labels["type"], size) == (r'odd "\xff\\\x0a', "string", 20_000)


def test_random_and_many_big_keys_leave_the_scrape_bounded(server, ebpf):
    with agent(*ebpf) as watcher, server.client() as client:
        sh(f"redis-benchmark -p {server.port} -q -n 100000 -P 16 -r 100000000 set random:__rand_int__ x")
        for page in range(30):
            client.pipeline([("SETRANGE", f"blob:{page}:{number}", 11_000, "x") for number in range(100)])
        report = settled(watcher, lambda report: report["findings_omitted"] == 2000)
        series = re.findall(r"^keyheat_(\w+){.*key=\"([^\"]*)", watcher.get("/metrics"), re.M)
    assert (len(key_findings(report)), report["findings_omitted"]) == (1000, 2000)
    assert len({key for _, key in series}) == 20 and all(key.startswith("blob:") for _, key in series)


def test_events_start_and_end_past_stuck_readers(server, ebpf, sale):
    with agent(*ebpf, sale) as watcher, server.client() as client, ExitStack() as stack:
        for path in ["/api/v1/events", "/metrics", "/api/v1/report"] * 10:
            stack.enter_context(connect(watcher, path))
        lines = stack.enter_context(connect(watcher, "/api/v1/events")).makefile()
        assert "200" in lines.readline()
        client.pipeline([("GET", "product:1")] * 20)
        events = (json.loads(line[5:]) for line in lines if line.startswith("data:"))
        assert [(event["key"], event.get("ended")) for event in (next(events), next(events))] == [
            ("product:1", None),
            ("product:1", True),
        ]
        watcher.process.terminate()
        assert watcher.process.wait(10) == 0


def test_alertmanager_gets_an_alert_and_its_resolution(server, ebpf, sale, tmp_path):
    port = free_port()
    (tmp_path / "am.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]")
    with agent(*ebpf, sale, f"--alertmanager=http://127.0.0.1:{port}") as watcher, server.client() as client:
        # The receiver is down at first.
        client.pipeline([("SET", f"blob:{number}", "x" * 11_000) for number in range(50)])
        wait_for(lambda: "cannot post to Alertmanager" in watcher.log(), "the failure")
        with service(
            "prometheus-alertmanager",
            port,
            f"--config.file={tmp_path}/am.yml",
            f"--storage.path={tmp_path}",
            "--cluster.listen-address=",
        ) as url:

            def alerts(kind):
                return [alert for alert in json.loads(fetch(f"{url}/api/v2/alerts")) if alert["labels"]["kind"] == kind]

            [big] = wait_for(lambda: alerts("big"), "the big keys' alert")
            assert (big["labels"]["pattern"], big["labels"]["severity"], big["annotations"]["keys"]) == (
                "blob:*",
                "info",
                "50",
            )
            client.pipeline([("GET", "product:1")] * 20)
            [hot] = wait_for(lambda: alerts("hot"), "the hot key's alert")
            assert (hot["labels"]["key"], hot["labels"]["severity"], hot["annotations"]["client"]) == (
                "product:1",
                "warning",
                "127.0.0.1",
            )
            assert "local cache" in hot["annotations"]["advice"]
            client("FLUSHALL")
            wait_for(lambda: not alerts("hot") + alerts("big"), "both to resolve")


def test_each_alertmanager_gets_all_with_a_password_from_the_environment(server, ebpf, sale):
    password = "p@ss, w:rd/%41"
    with stand_in() as first, stand_in() as second, server.client() as client:
        urls = f"http://127.0.0.1:{free_port()},http://me@127.0.0.1:{first.port}/prefix/,{second.url}"
        environment = ["env", f"KEYHEAT_ALERTMANAGER_PASSWORD={password}"]
        with agent(*ebpf, sale, f"--alertmanager={urls}", prefix=environment) as watcher:
            client.pipeline([("GET", "product:1")] * 20)
            wait_for(lambda: min(len(first.requests), len(second.requests)) >= 2, "the start and the end")
            assert password not in Path(f"/proc/{watcher.process.pid}/cmdline").read_text() + watcher.log()
    assert [(each.requests[0].path, each.requests[0].headers.get("Authorization")) for each in (first, second)] == [
        ("/prefix/api/v2/alerts", "Basic " + base64.b64encode(f"me:{password}".encode()).decode()),
        ("/api/v2/alerts", None),
    ]


def test_the_series_that_alerts_go_by(server, ebpf, tmp_path):
    def value(series):
        return re.findall(rf"^keyheat_{series}\S* (\S+)", watcher.get("/metrics"), re.M)

    rules = tmp_path / "rules.yaml"
    rules.write_text('{hot: {qps: 10}, servers: [{match: "*", ignore: [{prefix: "lock:"}]}]}')
    with agent(*ebpf, f"--rules={rules}", "--key-names=hashed") as watcher, server.client() as client:
        client.pipeline([("GET", "lock:1"), ("GET", "other")] * 200)
        wait_for(lambda: len(value("key_misses_per_second")) == 2, "both keys")
        assert value("key_ignored") == value("server_private") == value("capturing") == value("servers") == ["1"]
        assert value('errors_total.*class="OOM"') == ["0"]
        for text, is_ok in (("hot: {qsp: 1}", "0"), ("{}", "1")):
            rules.write_text(text)
            wait_for(lambda: value("rules_file_ok") == [is_ok], "the verdict on the file")
