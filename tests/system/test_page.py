"""The page in Chromium: live, and as the file that `analyze` writes."""
import re
import signal
import time

import pytest
from browsing import shown, until, visit
from helpers import START, keyheat
from incident import AWKWARD, CLIENT, PERSON, ask, board, incident
from selenium.webdriver import ActionChains

from testbed import pcap
from testbed.browser import resize, texts
from testbed.machine import free_port, wait_for
from testbed.resp import bulk, encode
from testbed.servers import agent


def press(browser, keys):
    browser.switch_to.active_element.send_keys(keys)


def assert_names_stay_text(browser):
    assert set(AWKWARD.values()) <= set(shown(browser, "#findings .key", "odd:"))
    assert CLIENT in texts(browser, "#findings .who .name")
    assert browser.execute_script("return document.querySelectorAll('img, b, script').length") == 2
    assert PERSON not in browser.page_source and "hidden-value" not in browser.page_source
    assert browser.get_log("browser") == []


class TestIncident:
    @pytest.fixture(scope="class")
    def live(self):
        with incident() as started:
            yield started

    def test_the_first_screen_names_key_client_and_remedy(self, browser, live):
        visit(browser, live.agent.url)
        cards = shown(browser, "#findings .card", "product:42")
        for words in (("product:42", "checkout", "local cache"), ("coupon:expired", "search", "negative cache")):
            assert any(all(word in card for word in words) for card in cards)
        assert browser.execute_script("return document.querySelector('#findings .do').getBoundingClientRect().y") < 300
        assert "Use a negative cache" in texts(browser, "#findings .do strong")
        assert shown(browser, "#heat .key")[0] == "product:42"
        strip = browser.find_element("css selector", "#heat [data-row] .strip")
        ActionChains(browser).move_to_element_with_offset(strip, strip.size["width"] // 2 - 3, 0).perform()
        assert re.fullmatch(r"[\d:]{8}  [\d,]+/s", shown(browser, "#pointed", "/s")[0])
        assert "user:*:profile" in texts(browser, "#patterns .name")
        assert texts(browser, "#clients .name")[0] == "checkout"
        assert "ebpf, cgroup" in texts(browser, "#health")[0]
        hosts = browser.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert set(hosts) == {f"{live.agent.url}/api/v1/board"}

    def test_awkward_names_stay_text_and_can_be_linked_to(self, browser, live):
        visit(browser, live.agent.url, findings=50)
        assert_names_stay_text(browser)
        links = "return [...document.querySelectorAll('#findings .key')].map((link) => [link.textContent, link.href])"
        addresses = dict(browser.execute_script(links))
        for name in AWKWARD.values():
            browser.get(addresses[name])
            until(browser, "#detail h2 .name", [name])
            assert "Compress or split" in texts(browser, "#detail")[0]

    def test_the_policy_stops_any_other_script(self, browser, live):
        assert "frame-ancestors 'none'" in ask(live.agent, "/").head
        visit(browser, live.agent.url)
        inject = "try { document.body.innerHTML = '<img>' } catch (error) { return error.name }"
        assert browser.execute_script(inject) == "TypeError"
        browser.execute_script("fetch(arguments[0]).catch(() => {})", f"http://127.0.0.1:{live.server.port}/")
        wait_for(lambda: any("connect-src" in line["message"] for line in browser.get_log("browser")), "the refusal")

    def test_by_keyboard(self, browser, live):
        visit(browser, live.agent.url)
        shown(browser, "#findings .key")
        press(browser, "/")
        press(browser, "CHECKOUT\n")
        until(browser, "#findings .key", ["product:42"])
        assert texts(browser, "#patterns .empty") == ["Nothing here matches the filter."]
        press(browser, "j")
        press(browser, "\n")
        assert "threshold 3,000/s" in shown(browser, "#detail figcaption", "Accesses")[0]
        assert "checkout 100%" in texts(browser, "#detail")[0]
        link = browser.current_url
        for selector, expected in (("#detail > *", []), ("#patterns .empty", [])):
            press(browser, "\ue00c")
            until(browser, selector, expected)
        for leader in ("report:daily", "coupon:expired"):
            press(browser, "m")
            wait_for(lambda: texts(browser, "#heat .key")[0] == leader, "the next measure")
        browser.get("about:blank")
        browser.get(link)
        until(browser, "#detail h2 .name", ["product:42"])
        assert browser.find_element("id", "filter").get_attribute("value") == "CHECKOUT"

    def test_sorting_pausing_themes_and_a_phone(self, browser, live):
        visit(browser, live.agent.url, **{"keys-by": "Size"})
        assert shown(browser, "#keys .key")[:2] == ["catalog:all", "report:daily"]
        ground = "return getComputedStyle(document.body).backgroundColor"
        light = browser.execute_script(ground)
        press(browser, "tp")
        wait_for(lambda: browser.execute_script(ground) != light, "the dark theme")
        paused = shown(browser, "#status", "paused")
        asked = "return performance.getEntriesByType('resource').length"
        before = browser.execute_script(asked)
        wait_for(lambda: browser.execute_script(asked) > before + 1, "two more boards")
        assert texts(browser, "#status") == paused
        press(browser, "p")
        assert shown(browser, "#status", "live")[0][4:] != paused[0][6:]
        resize(browser, 380, 800)
        overflow = browser.execute_script("return document.documentElement.scrollWidth - innerWidth")
        resize(browser, 1280, 800)
        assert overflow <= 0

    def test_a_finding_that_ends_moves_to_recently_ended(self, browser, live):
        visit(browser, live.agent.url)
        shown(browser, "#findings .key", "catalog:all")
        with live.server.client() as client:
            client("UNLINK", "catalog:all")
        until(browser, "#ended .key", ["catalog:all"])
        assert "catalog:all" not in texts(browser, "#findings .key")


def test_empty_then_lost_then_back_with_sampling(browser, server, ebpf):
    listen = f"--listen=127.0.0.1:{free_port()}"
    with agent(*ebpf, listen) as watcher:
        visit(browser, watcher.url)
        assert "--side=client" in shown(browser, ".banner", "no Redis server")[-1]
        assert "keyheat doctor" in texts(browser, "#nothing")[0]
    shown(browser, ".banner", "Lost the agent")
    with agent(*ebpf, listen, "--sample=0.5"), server.client() as client:
        wait_for(lambda: client("GET", "sampled") or "sampled" in texts(browser, "#keys .key"), "the key")
        assert texts(browser, ".banner.lost") == []
        assert "sampling 50%" in texts(browser, ".caveat")[0]
        assert all(number.startswith("~") for number in texts(browser, "#clients td.number"))


def test_loss_marks_the_numbers(browser, server, ebpf):
    with agent(*ebpf, "--workers=1") as watcher, server.client() as client:
        client("SET", "flood", "x" * 3000)
        watcher.process.send_signal(signal.SIGSTOP)
        for _ in range(300):
            client.pipeline([("GET", "flood")] * 50)
        watcher.process.send_signal(signal.SIGCONT)
        wait_for(lambda: any(board(watcher)["timeline"]["dropped"]), "the loss")
        visit(browser, watcher.url)
        shown(browser, ".caveat", "traffic was lost")
        assert {number[0] for number in texts(browser, "#clients td.number")} == {"≥"}
        assert texts(browser, "#heat .loss") == ["packets dropped"]
        assert "≥" in keyheat("top", f"--agent={watcher.url}").stdout.splitlines()[-1]


def test_a_slow_command_and_the_servers_time(browser, tmp_path):
    packets = []
    talk = pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379)).open(START)
    talk.exchange(START, encode("CLIENT", "SETNAME", "report-cron"), b"+OK\r\n")
    for step in range(1, 41):
        talk.exchange(START + step / 4, encode("SORT", "<b>feed"), b"*0\r\n", 0.08)
    page = tmp_path / "page.html"
    capture = pcap.write(tmp_path / "in", packets)
    page.write_text(keyheat("analyze", "--format=html", "--key-names=full", capture).stdout)
    visit(browser, page.as_uri())
    assert shown(browser, "#findings .key") == ["SORT <b>feed"]
    assert "80 ms x 4/s, 32% of the server's time" in texts(browser, "#findings .why")[0]
    assert {"SORT", "<b>feed", "10.0.1.7 (report-cron)"} == set(texts(browser, "#time .name"))
    browser.find_element("css selector", "#findings .key").click()
    assert "Stalls" in shown(browser, "#detail", "sorted set")[0] and browser.get_log("browser") == []


def test_a_capture_as_one_file(browser, tmp_path):
    packets = []
    talk = pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379)).open(START)
    talk.exchange(START + 1, encode("CLIENT", "SETNAME", CLIENT), b"+OK\r\n")
    for key in [*AWKWARD, PERSON]:
        talk.exchange(START + 2, encode("SET", key, "hidden-value" * 1000), b"+OK\r\n", 0)
    for key, start in (("early", START + 10), ("late", START + 3590)):
        for step in range(100):
            talk.exchange(start + step / 100, encode("GET", key) * 40, bulk(b"x") * 40)
    arguments = [
        "analyze",
        "--format=html",
        f"--key-secret-file={tmp_path}/secret",
        pcap.write(tmp_path / "in", packets),
    ]
    page = tmp_path / "page.html"
    page.write_text(keyheat(*arguments).stdout)
    visit(browser, page.as_uri(), findings=50)
    assert_names_stay_text(browser)
    assert time.strftime("%F %T UTC, 60 min", time.gmtime(START)) in texts(browser, "#status")[0]
    places = """return Object.fromEntries([...document.querySelectorAll('#heat [data-row]')].map((row) => [
        row.querySelector('.key').textContent,
        row.querySelector('path').getBBox().x / row.querySelector('svg').viewBox.baseVal.width]))"""
    place = browser.execute_script(places)
    assert place["early"] < 0.03 and place["late"] > 0.97
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert PERSON in keyheat(*arguments, "--key-names=full").stdout

    page.write_text(keyheat(*arguments[:-1], pcap.write(tmp_path / "empty", [])).stdout)
    visit(browser, page.as_uri())
    assert "no Redis traffic" in shown(browser, ".banner")[0] and browser.get_log("browser") == []
