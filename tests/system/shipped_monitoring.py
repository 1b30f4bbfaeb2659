"""The shipped rules and dashboards, and a real Prometheus to try them on."""
import json
import os
import re
import urllib.parse
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from stand_in import stand_in
from test_monitoring import service

from scripts import generate_dashboards
from testbed.kubernetes import CHART
from testbed.machine import ROOT, free_port
from testbed.servers import fetch

RULES = CHART / "files/prometheus-rules.yaml"
BOARDS = [json.loads(path.read_text()) for path in sorted(generate_dashboards.FOLDER.iterdir())]
PANELS = [panel for board in BOARDS for panel in board["panels"] if panel["type"] != "row"]


def filled(query, **chosen):
    """As Grafana's `regex` format does it. What is not chosen is "All"."""

    def value(found):
        return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", chosen[found[1]]) if found[1] in chosen else ".*"

    return re.sub(r"\$\{(\w+):regex\}", value, query.replace("$__rate_interval", "1m"))


@contextmanager
def example_alertmanager(folder):
    """The example, with short waits, and a webhook as its receiver."""
    if os.geteuid() != 0:
        pytest.skip("the unpacked Alertmanager needs a mount namespace")
    messages = []
    with stand_in(lambda request: messages.append(json.loads(request.body)) or "") as webhook:
        example = (ROOT / "monitoring/alertmanager.yaml").read_text().replace(":5001", f":{webhook.port}")
        (folder / "am.yml").write_text(re.sub(r"(group_wait|group_interval): \w+", r"\1: 3s", example))
        flags = [f"--config.file={folder}/am.yml", f"--storage.path={folder}", "--cluster.listen-address="]
        with service("prometheus-alertmanager", free_port(), *flags) as url:
            yield SimpleNamespace(url=url, messages=messages)


@contextmanager
def prometheus(folder, agent_url, *alertmanager_urls, period="500ms"):
    """Gives a function that asks its API."""

    def targets(*urls):
        return {"static_configs": [{"targets": [url.removeprefix("http://") for url in urls]}]}

    config = {
        "global": {"scrape_interval": period, "evaluation_interval": period},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "keyheat", **targets(agent_url)}],
        "alerting": {"alertmanagers": [targets(*alertmanager_urls)]},
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    with service("prometheus", free_port(), *flags, "--rules.alert.resend-delay=5s") as url:
        yield lambda path, **query: json.loads(fetch(f"{url}/api/v1/{path}?{urllib.parse.urlencode(query)}"))["data"]
