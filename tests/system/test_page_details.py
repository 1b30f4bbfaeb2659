"""The page in Chromium, where it is easy to get wrong: peaks, times, links, history, a phone and paper."""
import base64
import re
import signal
import time

import pytest
from browsing import shown, until, visit
from helpers import START, caught_up, keyheat
from incident import board

from testbed import pcap
from testbed.browser import resize, texts
from testbed.machine import free_port, wait_for
from testbed.resp import bulk, encode
from testbed.servers import agent


def page_of(folder, packets):
    capture = pcap.write(folder / "in", sorted(packets, key=lambda packet: packet[0]))
    (folder / "page.html").write_text(keyheat("analyze", "--format=html", "--key-names=full", capture).stdout)
    return (folder / "page.html").as_uri()


def talk_to(packets, port=6379, name="web"):
    talk = pcap.Conversation(packets, ("10.0.1.7", 30000 + port), ("10.0.0.5", port)).open(START)
    talk.exchange(START, encode("CLIENT", "SETNAME", name), b"+OK\r\n")
    return talk


def burst(talk, key, start, seconds):
    for step in range(int(seconds * 100)):
        talk.exchange(start + step / 100, encode("GET", key) * 40, bulk(b"x") * 40)


@pytest.mark.parametrize("hours, seconds, peak", [(4, 10, "4,000"), (76, 10, "4,000"), (0, 0.5, "2,000")])
def test_a_peak_means_the_same_everywhere(browser, tmp_path, hours, seconds, peak):
    packets = []
    talk = talk_to(packets)
    burst(talk, "sale", START + hours * 1800 + 0.035, seconds)
    talk.exchange(START + hours * 3600 + 0.55, encode("PING"), b"+PONG\r\n")
    visit(browser, page_of(tmp_path, packets), key="sale")
    assert shown(browser, "#heat [data-row] .number") == [f"{peak}/s"]
    assert texts(browser, "#keys td.number")[0] == peak
    assert f"peak {peak}/s" in texts(browser, "#detail figcaption")[0]
    if hours:
        why = texts(browser, "#findings .why")[0]
        assert f"{peak} accesses/s" in why and re.search(r"from \d{4}-\d\d-\d\d [\d:]+Z to [\d:]+Z \(10 s\)", why)
        assert {4: "4.0 h", 76: "3.2 days"}[hours] in texts(browser, "#status")[0]


def test_time_not_followed_is_not_drawn_as_zero(browser, tmp_path):
    packets = []
    talk = talk_to(packets)
    for step in range(300):
        noise = [f"noise:{step}:{each}" for each in range(200 if step < 150 else 0)]
        keys = [*noise * 4, "steady"]
        talk.exchange(START + step / 10, encode("MGET", *keys), b"*%d\r\n" % len(keys) + bulk(b"x") * len(keys))
    burst(talk, "steady", START + 30, 1)
    visit(browser, page_of(tmp_path, packets), filter="steady")
    until(browser, "#heat .key", ["steady"])
    assert len(texts(browser, "#heat [data-row] .unknown")) == 1


@pytest.fixture
def shop(tmp_path):
    """Three servers with one client, twenty big keys, and patterns that hit and miss."""
    packets = []
    for number, port in enumerate((6379, 6380, 6381)):
        talk = talk_to(packets, port)
        for step in range(100):
            key = f"{['cart', 'user', 'item'][number]}:{step}"
            talk.exchange(START + step / 10, encode("GET", key), bulk(b"x") if step % 3 >= number else b"$-1\r\n")
        burst(talk, "catalogue:summer:offers", START + 10, 0.5)
    for number in range(20):
        talk.exchange(START + 11, encode("SET", f"blob:{number}", "x" * 20_000), b"+OK\r\n", 0)
    return page_of(tmp_path, packets)


def test_sorting_filtering_and_choosing_a_server(browser, shop):
    visit(browser, shop, filter=":*", **{"patterns-by": "Hits"})
    browser.find_element("xpath", "//*[@id='patterns']//a[.='Hits']").click()
    wait_for(lambda: texts(browser, "#patterns td:first-child > .name")[0] == "item:*", "the worst hit ratio first")
    assert "Misses/s" in texts(browser, "#patterns th")
    visit(browser, shop, filter="cart:*")
    assert "cart:*" in shown(browser, "#patterns .name") and texts(browser, "#keys .key")[0].startswith("cart:")
    assert len(texts(browser, "#servers tbody tr")) == 3
    visit(browser, shop)
    assert len(shown(browser, "#clients tbody tr", "3 servers")) == 1
    browser.find_element("css selector", "header option[value='10.0.0.5:6380']").click()
    shown(browser, "#clients tbody tr", "10.0.0.5:6380")


def test_nothing_is_cut_on_a_phone_or_beside_a_detail(browser, shop):
    cut = "return [...document.querySelectorAll(arguments[0])].filter((each) => each.scrollWidth > each.clientWidth)"
    try:
        resize(browser, 390, 800)
        visit(browser, shop)
        shown(browser, "#heat .key", "catalogue")
        assert browser.execute_script(cut, "html, .scroll, #heat .key, .heat-row .number") == []
    finally:
        resize(browser, 1280, 800)
    visit(browser, shop, key="blob:7")
    assert "Compress or split" in shown(browser, "#detail", "blob:7")[0]
    assert browser.execute_script(cut, "html, .scroll") == []


def test_paper_has_every_finding_in_dark_ink(browser, shop):
    visit(browser, shop, key="blob:7", theme="dark")
    count = "printed = document.querySelectorAll('#findings .key').length"
    browser.execute_script(f"addEventListener('beforeprint', () => {{ {count} }})")
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")
    assert browser.execute_script("return printed") == 23 > len(texts(browser, "#findings .key"))
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    looks = "return [getComputedStyle(document.body).color, getComputedStyle(document.querySelector('aside')).position]"
    try:
        assert browser.execute_script(looks) == ["rgb(28, 30, 34)", "static"]
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def test_ended_findings_keep_what_they_were(browser, server, ebpf, tmp_path):
    (tmp_path / "rules.yaml").write_text("{hold: 0s, hot: {share: off}, slow: {stall: off}}")
    with agent(*ebpf, f"--rules={tmp_path}/rules.yaml") as watcher, server.client() as client:
        client.pipeline([("SET", "both", "x" * 20_000), ("SET", "gone", "x" * 20_000)])
        client.pipeline([("STRLEN", "both")] * 8000)
        client("DEL", "gone")
        visit(browser, watcher.url)
        wait_for(lambda: sorted(texts(browser, "#ended .key")) == ["both", "gone"], "both to end")
        for key, words in (("gone", ["string", "Compress"]), ("both", ["accesses/s", "ended: cooled"])):
            browser.find_element("xpath", f"//*[@id='ended']//a[.='{key}']").send_keys("\n")
            text = shown(browser, "#detail", key)[0]
            assert [word for word in words if word not in text] == [], text
        client("FLUSHALL")
        wait_for(lambda: not any(key["size"] for key in board(watcher)["keys"]), "the sizes to go")


def test_a_stopped_agent_a_restart_and_an_alerts_link(browser, server, ebpf, tmp_path):
    flags = [*ebpf, f"--listen=127.0.0.1:{free_port()}", f"--state-dir={tmp_path}"]
    with agent(*flags) as watcher, server.client() as client:
        client("CLIENT", "SETNAME", "stale")
        client.pipeline([("NOPE",)] * 300)
        then = caught_up(watcher)["capture"]["to"]
        visit(browser, watcher.url, key="ERR from 127.0.0.1 (stale)")
        shown(browser, "#status", "live")
        wait_for(lambda: "STORM" in keyheat("history", f"--state-dir={tmp_path}").stdout, "history")
        watcher.process.send_signal(signal.SIGSTOP)
        shown(browser, ".banner.lost", "slow to answer")
        assert browser.execute_script("return getComputedStyle(document.querySelector('aside')).opacity") == "1"
    with agent(*flags) as watcher:
        shown(browser, ".banner", "restarted at")
        visit(browser, watcher.url, on=f"127.0.0.1:{server.port}", key="127.0.0.1 (stale)", at=round(then))
        assert "errors/s" in shown(browser, "#detail", "ERR from")[0] and "history" in texts(browser, "#status")[0]
        picker = browser.find_element("id", "at")
        assert picker.get_attribute("value") == time.strftime("%FT%H:%M", time.gmtime(round(then)))
        pick = "arguments[0].value = '2020-01-01T03:00'; arguments[0].dispatchEvent(new Event('change'))"
        browser.execute_script(pick, picker)
        shown(browser, "#nothing", "Nothing was recorded")
        browser.find_element("link text", "Go to the live view").click()
        shown(browser, "#status", "live")

    (tmp_path / "page.html").write_text(keyheat("history", f"--state-dir={tmp_path}", "--format=html").stdout)
    visit(browser, (tmp_path / "page.html").as_uri())
    assert "ERR from 127.0.0.1 (stale)" in shown(browser, "#findings .key") and browser.get_log("browser") == []
