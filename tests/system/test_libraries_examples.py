"""The example shops, which are projects outside the libraries, and the libraries' manual."""
import re
import urllib.request

import pytest

from testbed import servers
from testbed.machine import ROOT, free_port, running, wait_for
from tests.conformance.drivers import BUILT, JAVA

pytest_plugins = ["tests.conformance.fixtures"]


def go_shop(port, server, store):
    return [BUILT / "go/shop", f"-listen=127.0.0.1:{port}", f"-redis=127.0.0.1:{server}", f"-store={store}"], "metrics"


def java_shop(port, server, store):
    settings = [f"--server.port={port}", f"--spring.data.redis.port={server}", f"--keyheat.url={store}"]
    return [*JAVA, "-jar", BUILT / "other/shop.jar", *settings], "actuator/prometheus"


@pytest.mark.parametrize("shop", [go_shop, pytest.param(java_shop, marks=pytest.mark.slow)])
def test_a_shop_caches_its_hot_product_and_exports_the_manuals_metrics(shop, fleet, stack):
    port, server = free_port(), stack.enter_context(servers.redis())
    command, metrics_path = shop(port, server.port, fleet.url)
    stack.enter_context(running(command))
    product = f"http://127.0.0.1:{port}/products/42"

    def set_price(price):
        return servers.fetch(urllib.request.Request(f"{product}/{price}", method="PUT"))

    def metrics():
        text = servers.fetch(f"http://127.0.0.1:{port}/{metrics_path}")
        return {name: float(value) for name, value in re.findall(r'^(keyheat_\w+){fleet="default"} (\S+)', text, re.M)}

    wait_for(lambda: set_price(7), "the shop to open", 120)
    wait_for(lambda: int(servers.fetch(product)) == 7 and metrics()["keyheat_client_hits_total"] > 5, "hits")
    set_price(8)
    assert int(servers.fetch(product)) == 8
    assert set(metrics()) == set(re.findall(r"`(keyheat_client_\w+)`", (ROOT / "docs/libraries.md").read_text()))
