"""The shipped rules and dashboards, and a real Prometheus to try them on."""
import json
import re
import urllib.parse
from contextlib import contextmanager

from test_monitoring import service

from scripts import generate_dashboards
from testbed.kubernetes import CHART
from testbed.machine import free_port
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
