"""Headless Chromium, which asks nothing of any host but the pages that it is given."""
import os
from contextlib import contextmanager
from typing import Any, Iterator

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from testbed.machine import program

_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync
--disable-component-update --disable-dev-shm-usage --no-proxy-server --hide-scrollbars"""


@contextmanager
def chromium(width: int = 1280, height: int = 800) -> Iterator[Any]:
    options: Any = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in [*_FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(service=Service(program("chromedriver")), options=options) as browser:
        resize(browser, width, height)
        yield browser


def resize(browser: Any, width: int, height: int) -> None:
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def texts(browser: Any, selector: str) -> list[str]:
    script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
    return list(browser.execute_script(script, selector))
