"""Looking at the page in a browser."""
from urllib.parse import urlencode

from testbed.browser import texts
from testbed.machine import wait_for


def visit(browser, url, **choices):
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(f"{url}#?{urlencode(choices)}")


def shown(browser, selector, text=""):
    """The texts of the elements, once one of them has `text`."""
    return wait_for(lambda: any(text in one for one in texts(browser, selector)) and texts(browser, selector), selector)


def until(browser, selector, expected):
    wait_for(lambda: texts(browser, selector) == expected, f"{selector} to be {expected}")
