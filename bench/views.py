"""What the page costs the browser and the agent, with 100 servers and 1,000 findings."""
import ctypes
import statistics
import time
from contextlib import ExitStack
from typing import Any

from bench.rig import heading, row
from testbed.browser import chromium, texts
from testbed.machine import cgroup, wait_for
from testbed.resp import Client
from testbed.servers import Agent, agent, redis

SERVERS = 100
PAGES = 10
SECONDS = 20

_AFTER_PAINT = "requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)))"
# From the start of navigation, as seen by a script that runs before the page's own.
_ON_LOAD = f"""new PerformanceObserver((list, observer) => {{
  observer.disconnect();
  const [start, done] = [0, (time) => (window.drawnAfter = time)];
  {_AFTER_PAINT};
}}).observe({{type: "measure"}});"""
_REDRAW = f"""const [fragment, done] = arguments, start = performance.now();
addEventListener("hashchange", () => {_AFTER_PAINT}, {{once: true}});
location.hash = fragment;"""


def load(clients: list[Client], seconds: float) -> None:
    """Each second, each server gets 10 big keys and 100 others."""
    for _ in range(int(seconds)):
        start = time.monotonic()
        for client in clients:
            client.pipeline(
                [("STRLEN", f"blob:{number}") for number in range(10)]
                + [("GET", f"user:{number}:profile") for number in range(100)]
            )
        time.sleep(max(0.0, start + 1 - time.monotonic()))


def cpu_seconds(pid: int) -> float:
    """With that of threads that have ended, as each reader's does."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def agent_share(watcher: Agent, clients: list[Client]) -> float:
    before, start = cpu_seconds(watcher.process.pid), time.monotonic()
    load(clients, SECONDS)
    return (cpu_seconds(watcher.process.pid) - before) / (time.monotonic() - start)


def first_draw(browser: Any, url: str) -> float:
    browser.get("about:blank")
    browser.get(url)
    return wait_for(lambda: float(browser.execute_script("return window.drawnAfter ?? 0")), "the page")


def views(rounds: int) -> None:
    heading("100 servers, 1,000 findings", "Result")
    with cgroup() as group, agent(f"--cgroup={group}") as watcher, ExitStack() as stack:
        clients = [stack.enter_context(stack.enter_context(redis(group)).client()) for _ in range(SERVERS)]
        for client in clients:
            client.pipeline([("SET", f"blob:{number}", "x" * 20_000) for number in range(10)])
        load(clients, 120)
        report = watcher.report(0)
        assert (len(report["servers"]), len(report["findings"])) == (SERVERS, 1000)
        alone = agent_share(watcher, clients)
        browser = stack.enter_context(chromium())
        browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _ON_LOAD})
        draws = [first_draw(browser, watcher.url) for _ in range(rounds)]
        row("From opening the page to its first paint", f"{statistics.median(draws):.0f} ms, at worst {max(draws):.0f}")
        steps = [browser.execute_async_script(_REDRAW, f"?filter=blob:{number % 10}") for number in range(rounds)]
        row("From a change of filter to its paint", f"{statistics.median(steps):.0f} ms, at worst {max(steps):.0f}")
        for _ in range(PAGES - 1):
            browser.switch_to.new_window("window")
            browser.get(watcher.url)
        watched = agent_share(watcher, clients)
        for window in browser.window_handles:
            browser.switch_to.window(window)
            assert browser.execute_script("return performance.getEntriesByType('resource').length") > SECONDS / 2
            assert texts(browser, "#findings .key")
        row("Ten open pages add to the agent", f"{watched - alone:.1%} of a core")
