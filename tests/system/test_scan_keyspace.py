"""What `keyheat scan` says of a whole keyspace, in each format."""
import json
import os
import re
import signal
import subprocess
import time

import pytest
from helpers import command_stats, keyheat, sh, verdicts
from scanning import address, by_pattern, fill, scan, scan_text

from bench.scan import peak_mib
from testbed.browser import chromium, texts
from testbed.machine import KEYHEAT, ROOT, program, running, wait_for
from testbed.servers import redis
from testbed.stores import store
from testbed.terminal import terminal

HOSTILE = '<img src=x onerror=alert()>"\\\n'


def word(number):
    return "w" + "".join(chr(ord("g") + int(digit)) for digit in str(number))


@pytest.mark.parametrize("rate", [0, 100_000])
def test_patterns_have_the_servers_own_memory(flavour, rate):
    writes = {
        "user:*:profile": [("SET", f"user:{n}:profile", "x" * (n % 700)) for n in range(3000)],
        "page:*": [("SET", f"page:{word(n)}", n, "EX", (30, 600, 7200, 200_000, 10**7)[n % 5]) for n in range(500)],
        "cart:*": [("HSET", f"cart:{n}", *range(2 + n // 2 * 2), "note", "x" * 9000) for n in range(0, 900, 30)],
        "feed:*": [("ZADD", f"feed:{n}", *range(2 * n)) for n in range(1, 900, 30)],
        "tags:*": [("SADD", f"tags:{n}", *map(word, range(n))) for n in range(1, 400, 20)],
    }
    with redis(flavour=flavour) as server, server.client() as client:
        for commands in writes.values():
            client.pipeline(commands)
        patterns = by_pattern(result := scan(address(server), f"--rate={rate}"))
        for pattern, commands in writes.items():
            exact = sum(client.pipeline([("MEMORY", "USAGE", command[1], "SAMPLES", 0) for command in commands]))
            assert (patterns[pattern]["keys"], patterns[pattern]["estimated"]) == (len(commands), False)
            assert patterns[pattern]["memory_bytes"] == pytest.approx(exact, rel=0.02)
    assert len(patterns) == 5 and list(patterns) == sorted(patterns, key=lambda name: -patterns[name]["memory_bytes"])
    assert [patterns[name]["keys_without_ttl"] for name in ("user:*:profile", "page:*")] == [3000, 0]
    assert list(patterns["page:*"]["keys_by_ttl"].values()) == [100] * 5
    assert [(remark["kind"], remark["pattern"]) for remark in result["remarks"]] == [("no_ttl", "user:*:profile")]


def test_the_rules_files_patterns_come_first(tmp_path):
    (tmp_path / "rules.yaml").write_text("patterns: ['user:*']")
    with redis() as server, server.client() as client:
        client.pipeline([("SET", key, "x" * 20_000) for key in ("user:1:a", "user:2:b:c", "order:1")])
        result = scan(address(server), f"--rules={tmp_path}/rules.yaml")
    assert {name: entry["keys"] for name, entry in by_pattern(result).items()} == {"user:*": 2, "order:*": 1}
    assert {finding["pattern"] for finding in result["findings"]} == {"user:*", "order:*"}


def test_the_largest_keys_are_in_order():
    with redis() as server, server.client() as client:
        fill(client, "small:{}", 300)
        for key, members in (("ten", 110_000), ("seventeen", 170_000)):
            client("SADD", key, *(f"member-{number}" for number in range(members)))
        client.pipeline([("SET", "blob", "x" * 3000), ("SELECT", 2), ("SET", "far", "x" * 5000), ("SELECT", 0)])
        exact = [client("MEMORY", "USAGE", key, "SAMPLES", 0) for key in ("seventeen", "ten")]
        result = scan(address(server), "--top=4", "--rate=0")
        assert scan(address(server), "--top=0", "--rate=0")["largest"] == []
    assert [(key["key"], key["type"], key["db"], key["estimated"]) for key in result["largest"]] == [
        ("seventeen", "set", 0, True),
        ("ten", "set", 0, True),
        ("far", "string", 2, False),
        ("blob", "string", 0, False),
    ]
    assert [key["memory_bytes"] for key in result["largest"][:2]] == pytest.approx(exact, rel=0.1)
    assert [entry["largest"]["key"] for entry in result["types"]] == ["seventeen", "far"]
    sizes = verdicts(result)
    assert 1_700_000 < sizes["seventeen", "total_bytes"]["value"] < sum(len(f"member-{n}") for n in range(170_000))
    assert result["findings"][0]["key"] == "seventeen" and by_pattern(result)["ten"]["estimated"]


def test_keys_that_expire_together_get_a_warning():
    with redis() as server, server.client() as client:
        at = int(time.time()) + 3600
        client.pipeline([("SET", f"batch:{n}", 1, "EXAT", at + n % 40) for n in range(2000)])
        client.pipeline([("SET", f"steady:{n}", 1, "EX", 30 + n % 200) for n in range(6000)])
        result, text = scan(address(server), "--rate=0"), scan_text(address(server), "--rate=0")
    assert [remark["pattern"] for remark in result["remarks"]] == ["batch:*"] and result["warnings"] == []
    assert by_pattern(result)["batch:*"]["expiry_burst"] == {"from": pytest.approx(at, abs=20), "keys": 2000}
    assert "warning: 2,000 keys of batch:* expire in the same minute" in text


def test_shards_and_a_heavy_slot(tmp_path):
    with store(shards=2) as cluster:
        for port in cluster.ports:
            with cluster.nodes[port].client() as client:
                fill(client, "user:{}", 2000, value="x" * 1000)
                fill(client, "{{4155550123}}:order:{}", 1500, value="x" * 1000)
        sizes = {f"127.0.0.1:{port}": cluster.ask(port, "DBSIZE") for port in cluster.ports}
        slot = cluster.ask(cluster.ports[0], "CLUSTER", "KEYSLOT", "4155550123")
        result = scan(cluster.url, "--rate=0")
        masked = scan(cluster.url, "--rate=0", "--key-names=masked", f"--key-secret-file={tmp_path}/secret")
        assert re.search(rf"Heavy slots .* 1,500 {slot} ", scan_text(cluster.url, "--rate=0"))
        assert "not allowed in cluster mode" in keyheat("scan", f"{cluster.url}/1").stderr
        cluster.ask_all("ACL", "SETUSER", "default", "-@dangerous", "+acl")
        assert scan(cluster.url, "--rate=0")["shards"] == result["shards"]
        cluster.ask_all("ACL", "SETUSER", "default", "-cluster")
        one_node = keyheat("scan", cluster.url, "--rate=0")
    assert {shard["server"]: shard["keys"] for shard in result["shards"]} == sizes
    assert sum(shard["keys"] for shard in by_pattern(result)["user:*"]["shards"]) == 2000
    assert [(heavy["slot"], heavy["keys"]) for heavy in result["heavy_slots"]] == [(slot, 1500)]
    assert masked["heavy_slots"][0]["slot"] is None and "4155550123" not in json.dumps(masked)
    assert one_node.returncode == 1 and "refused CLUSTER SLOTS" in one_node.stderr and "partial" in one_node.stdout


@pytest.fixture(scope="module")
def shop():
    with redis() as server, server.client() as client:
        fill(client, "user:{}:profile", 1200, value="x" * 600)
        fill(client, "user:{}:cart", 1200, "EX", 9000, value="x" * 150)
        fill(client, "page:{}", 300, value="x" * 900)
        client.pipeline([("SET", key, "x" * 50_000) for key in (HOSTILE, b"\xff", "token:s3cr3t9x8y7z6w5v4")])
        yield address(server)


def test_prometheus(shop, tmp_path):
    flags = ["--format=prometheus", f"--key-secret-file={tmp_path}/secret", "--rate=0"]
    for names in ([], ["--key-names=full"], ["--key-names=hashed"]):
        text = keyheat("scan", shop, *flags, *names, "--top=3").stdout
        subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
        series = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
        keys = [float(value) for name, value in series.items() if name.startswith("keyheat_scan_pattern_keys{")]
        assert (len(keys), sum(keys)) == (4, 2703)
        assert ("s3cr3t9x" in text) == (names == ["--key-names=full"])
        assert names or series[f'keyheat_scan_pattern_keys_without_ttl{{target="{shop}",pattern="page:*"}}'] == "300"


def test_the_manual_has_every_metric():
    names = re.findall(r'Definition k\w+{\s*"(\w+)"', (ROOT / "scan/metrics.cc").read_text())
    manual = (ROOT / "docs/scan.md").read_text()
    assert len(names) > 10 and [name for name in names if f"`keyheat_scan_{name}`" not in manual] == []


def test_the_page(shop, tmp_path):
    flags = ["--format=html", f"--key-secret-file={tmp_path}/secret", "--rate=0"]
    assert "s3cr3t9x" not in keyheat("scan", shop, *flags).stdout
    try:
        program("chromedriver")
    except FileNotFoundError:
        pytest.skip("needs Chromium")
    (tmp_path / "scan.html").write_text(keyheat("scan", shop, *flags, "--key-names=full").stdout)
    memory = {name: entry["memory_bytes"] for name, entry in by_pattern(scan(shop, "--rate=0")).items()}
    with chromium() as browser:
        browser.get(f"file://{tmp_path}/scan.html")
        names = [title.split("\n")[0] for title in texts(browser, "rect")]
        tiles = dict(zip(names, browser.find_elements("css selector", "rect")))
        area = {name: tile.rect["width"] * tile.rect["height"] for name, tile in tiles.items()}
        profile, page = (area[name] / memory[name] for name in ("user:*:profile", "page:*"))
        assert profile == pytest.approx(page, rel=0.1)
        assert any(name.startswith("user:*: ") for name in tiles)
        tiles["user:*:cart"].click()
        assert texts(browser, "tr:target td")[-1] == "user:*:cart"
        assert r'<img src=x onerror=alert()>"\\\x0a' in texts(browser, "td")
        assert texts(browser, "img, script") == [] and browser.get_log("browser") == []


def test_progress_shows_and_ctrl_c_prints_what_was_found(shop):
    with terminal(KEYHEAT, "scan", shop, "--rate=100", height=70, width=100) as window:
        window.wait_until(lambda screen: re.search(r"% +\d\d+ of 2,703", screen))
        window.press("C-c")
        screen = window.wait_for("This scan is partial: it was interrupted", "user:*:", "exit 130")
    assert "No findings" not in screen and "of 2,703" not in screen


def test_a_signal_ends_the_wait_for_a_stuck_server():
    with redis() as server, server.client() as client:
        fill(client, "key:{}", 3000)
        command = [KEYHEAT, "scan", address(server), "--rate=100", "--format=json"]
        with running(command, stdout=subprocess.PIPE) as process:
            wait_for(lambda: command_stats(client)["type"] > 10, "the scan to start")
            os.kill(server.pid, signal.SIGSTOP)
            time.sleep(0.2)
            process.terminate()
            result = json.loads(process.communicate(timeout=20)[0])
    assert (process.returncode, result["partial"], result["warnings"]) == (143, True, ["it was interrupted"])
    assert 0 < by_pattern(result)["key:*"]["keys"] < 3000


def test_long_names_make_short_pages():
    with redis() as server, server.client() as client:
        fill(client, "{}:" + "n" * 100_000, 200)
        before = command_stats(client)["scan"]
        assert scan(address(server), "--rate=0")["keys_scanned"] == 200
        assert command_stats(client)["scan"] - before > 25


@pytest.mark.slow
def test_ten_million_keys_take_little_memory():
    with redis(None, "--enable-debug-command", "yes") as server, server.client() as client:
        sh(f"redis-cli -p {server.port} debug populate 9000000")
        # As many patterns as are kept, each with more times of expiry than are kept.
        script = "for n = 1, 1000 do redis.call('SET', ARGV[1] .. n, 1, 'EX', 9000 + math.random(9000000)) end"
        for first in range(40):
            client.pipeline([("EVAL", script, 0, f"{word(first)}:{word(second)}:") for second in range(25)])
        assert 5 < peak_mib(server) < 64
        assert command_stats(client)["type"] >= 10_000_000
