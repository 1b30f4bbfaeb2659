"""The manual's samples are real output, and its links lead somewhere."""
import json
import re

import pytest
from helpers import keyheat, settled
from stand_in import stand_in
from test_watch import at, watching

from testbed import sample
from testbed.machine import ROOT, wait_for
from testbed.servers import agent

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]


def block(page, start):
    """The one code block of a page that starts so."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    [found] = [each for each in blocks if each.startswith(start)]
    return found


def shape(text):
    """Without what differs from run to run."""
    return re.sub(r"[\d.,:]*\d+(e[+-]\d+)?( [KM]?B\b)?", "9", " ".join(text.split()))


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return sample.write(tmp_path_factory.mktemp("sample") / "incident.pcap")


def test_the_samples_of_analyze(capture):
    text = keyheat("analyze", "--top=2", capture).stdout
    assert block("docs/usage.md", "$ keyheat analyze").partition("\n")[2] == text
    assert block("README.md", "HOT ") in text
    [finding] = json.loads(keyheat("analyze", "--format=json", capture).stdout)["findings"]
    assert json.loads(block("docs/outputs.md", '{\n  "kind"')) == finding | {"history": finding["history"][:2]}


def test_the_samples_of_a_live_agent(server, ebpf):
    posts = []
    with stand_in(lambda request: posts.extend(json.loads(request.body)) or "") as alertmanager:
        with agent(*ebpf, f"--alertmanager=http://127.0.0.1:{alertmanager.port}") as watcher:
            with server.client() as client, watching(*at(watcher), "--prefix=product:", "--format=table") as answer:
                client.pipeline([("CLIENT", "SETNAME", "checkout"), ("SET", "product:42", "x" * 200)])
                client.pipeline([("GET", "product:42")] * 8000)
                table = block("docs/investigating.md", "$ sudo keyheat watch").partition("\n")[2]
                assert shape(answer(bytes.decode)) == shape(table)
            settled(watcher, lambda report: report["findings"])
            lines = {shape(line) for line in watcher.get("/metrics").splitlines()}
            assert {shape(line) for line in block("docs/outputs.md", "keyheat_").splitlines()} <= lines
            alert = wait_for(lambda: [each for each in posts if each["labels"].get("reason") == "qps"], "the alert")[0]
    shown = json.loads(block("docs/outputs.md", '{\n  "labels"'))
    alert["labels"].update(instance=shown["labels"]["instance"], severity=shown["labels"]["severity"])
    assert shape(json.dumps(alert)) == shape(json.dumps(shown))


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {"", *(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)}

    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())]
    broken = []
    for page, link in links:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert len(links) > 100 and broken == []
