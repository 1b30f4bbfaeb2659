"""The store's script, called as any member would call it."""
import json
import random
import time
from contextlib import ExitStack

import pytest

from testbed import stores
from testbed.machine import wait_for

RULES = """
hot: {qps: 1000, bytes_per_second: 1MB, misses_per_second: 100}
rules:
  - {name: wide, prefix: "p:", count: 20, window: 100s}
  - {name: narrow, prefix: "p:vip:", count: 5, window: 100s}
  - {name: exact, key: "p:vip:1", count: 50, window: 100s}
  - {name: brief, prefix: "brief:", count: 1, window: 5s, hold: 0}
ignore: [{prefix: "p:lock:"}]
"""


class Fleet:
    def __init__(self, stack, *options, flavour="system", part="all"):
        self.store = stack.enter_context(stores.store(*options, flavour=flavour))
        server = self.store.nodes[self.store.ports[0]]
        self.client = stack.enter_context(server.client())
        self.events = stores.Events(stack.enter_context(server.client()))
        self.store.cli("rules", "-", input=RULES, check=True)
        self.script = stores.Script(self.client, part=part)
        self.script("copy_rules", **stores.Script(self.client)("rules"))
        self.batch = 0

    def report(self, counts=(), sender="a", skew=0, measure="accesses", **fields):
        """Each count is a key, an amount and an age in milliseconds."""
        now = time.monotonic_ns() // 10**6 + skew
        self.batch += 1
        reports = [field for key, amount, age in counts for field in (key, amount, now - age)]
        return self.script("report", **{"sender": sender, "batch": self.batch, "sent": now, measure: reports, **fields})

    def hot(self):
        page = self.script("list")
        assert page["cursor"] == "0"
        return dict(zip(page.get("keys", []), page.get("about", [])))


@pytest.fixture
def fleet():
    with ExitStack() as stack:
        yield Fleet(stack)


def test_verdicts_equal_an_exact_count_whatever_the_senders_clocks(flavour):
    with ExitStack() as stack:
        fleet, draw = Fleet(stack, flavour=flavour), random.Random(8)
        skews = {"a": 0, "b": -(10**12), "c": 10**12}
        totals = dict.fromkeys((f"p:{number}" for number in range(200)), 0)
        for _ in range(60):
            sender = draw.choice(list(skews))
            # Reports come in any order of age, and some are older than the window.
            counts = [
                (key, draw.randint(1, 3), draw.choice([draw.randrange(60_000), draw.randrange(101_000, 200_000)]))
                for key in draw.sample(list(totals), 60)
            ]
            fleet.report(counts, sender, skews[sender])
            for key, amount, age in counts:
                totals[key] += amount * (age < 100_000)
        expected = {key for key, total in totals.items() if total >= 20}
        assert set(fleet.hot()) == expected and 30 < len(expected) < 170 and 19 in totals.values()
        announced = [key for event in iter(lambda: fleet.events.next(0.2), None) for key in event["keys"]]
        assert sorted(announced) == sorted(expected)


def test_a_long_run_is_never_overstated_and_hardly_understated(fleet):
    """The store's clock is stepped through many windows, and so through generations and a wrap of the steps."""
    fleet.store.cli("rules", "-", input="rules: [{prefix: k, count: 60, window: 1000s, hold: 0}]", check=True)
    draw, skew, verdicts = random.Random(3), 0, 0
    rates = {f"k{number}": 0.4 + number / 40 for number in range(24)}
    seen = {key: [] for key in rates}
    now = fleet.report()["now"]
    for turn in range(400):
        skew += -now % 655_360_000 + 652_000_000 if turn == 0 else 20_000
        fleet.client(
            "SET", fleet.script.key, json.dumps({**json.loads(fleet.client("GET", fleet.script.key)), "skew": skew})
        )
        counts = [(key, draw.randint(1, 2), draw.randrange(90_000)) for key in rates if draw.random() < rates[key]]
        now = fleet.report(counts, sender=str(turn))["now"]
        hot = fleet.hot()
        for key, amount, age in counts:
            seen[key].append((now - age, amount))
            least, most = (sum(count for at, count in seen[key] if at > now - span) for span in (950_000, 1_000_050))
            assert least < 60 if key not in hot else least <= hot[key]["value"] <= most, (turn, key)
        verdicts += len(hot)
    assert 1000 < verdicts < 5000 and fleet.client("EXISTS", f"{fleet.script.key}:accesses:1000000:retired")


def test_a_large_batch_of_mixed_rules_finds_its_windows_in_either_generation(fleet):
    keys = [f"p:{'vip:x' * (number % 3 == 0)}{number}" for number in range(500)]
    almost = {key: 4 if "vip" in key else 19 for key in keys}
    fleet.report([(key, almost[key], 0) for key in keys[::2]])
    windows = f"{fleet.script.key}:accesses:100000"
    fleet.client("RENAME", windows, f"{windows}:retired")
    fleet.report([(key, almost[key], 0) for key in keys[1::4]])
    assert not fleet.hot()
    fleet.report([(key, 1, 0) for key in keys])
    assert set(fleet.hot()) == {*keys[::2], *keys[1::4]}


def test_each_key_gets_its_own_rule_or_else_the_thresholds(fleet):
    fleet.report([("p:1", 20, 0), ("p:vip:2", 5, 0), ("p:vip:1", 49, 0), ("p:lock:1", 5000, 0)])
    fleet.report([("q", 1000, 0), ("r", 999, 0)])
    fleet.report([("large", 1 << 20, 0), ("p:lock:1", 1 << 30, 0)], measure="bytes")
    fleet.report([("absent", 100, 0), ("rare", 99, 0)], measure="misses")
    assert {key: (about["reason"], about.get("rule")) for key, about in fleet.hot().items()} == {
        "p:1": ("rule", "wide"),
        "p:vip:2": ("rule", "narrow"),
        "q": ("qps", None),
        "large": ("bandwidth", None),
        "absent": ("misses", None),
    }
    assert sorted(fleet.events.next()["keys"]) == ["p:1", "p:vip:2"]
    fleet.store.cli("rules", "-", input="ignore: [{key: large}]\nhot: {qps: 1000}", check=True)
    assert set(fleet.hot()) == {"q"}


def test_a_batch_that_is_sent_again_counts_once(fleet):
    for _ in range(3):
        fleet.report([("p:1", 19, 0)], batch=7)
    assert not fleet.hot()
    fleet.report([("p:1", 1, 0)], sender="b", batch=7)
    assert fleet.hot()["p:1"]["value"] == 20


def test_a_batch_that_was_held_up_is_not_taken_for_a_fresh_one(fleet):
    fleet.report()
    fleet.report([("p:1", 19, 0)], skew=-200_000)
    fleet.report([("p:1", 19, 0)])
    assert not fleet.hot()


def test_the_stores_clock_may_step_back(fleet):
    ahead = fleet.report()["now"] + 3600_000
    state = json.loads(fleet.client("GET", fleet.script.key))
    fleet.client("SET", fleet.script.key, json.dumps({**state, "clock": ahead}))
    assert fleet.report([("brief:1", 1, 0)], sender="b")["now"] == ahead
    assert fleet.hot()
    wait_for(lambda: fleet.report() and not fleet.hot(), "the key to cool")
    assert fleet.events.until("cold", "brief:1") == [("hot", "brief:1"), ("cold", "brief:1")]


def test_a_pin_outlasts_a_verdict_and_a_verdict_a_pin(fleet):
    fleet.script("pin", keys=["brief:1", "p:1"])
    fleet.script("pin", keys=["timed"], duration=300)
    fleet.report([("brief:1", 1, 0), ("p:1", 20, 0)])
    fleet.script("unpin", keys=["p:1"])
    wait_for(lambda: fleet.report() and "timed" not in fleet.hot(), "the pin to end")
    assert set(fleet.hot()) == {"brief:1", "p:1"}


def test_only_one_side_is_counted(fleet):
    fleet.report([("p:1", 10, 0)], side="server")
    assert fleet.report([("p:1", 10, 0)], sender="b", side="client")["side"] == "server"
    assert not fleet.hot()


def test_a_librarys_own_counts_end_where_the_first_agents_begin(fleet):
    assert not fleet.report([("p:1", 19, 50), ("p:2", 19, 50)], own=True)["watched"]
    assert fleet.report([("p:1", 19, 5000)], sender="agent", side="server")["watched"]
    fleet.report([("p:1", 19, 0)], own=True)
    time.sleep(0.01)
    fleet.report([("p:2", 1, 0)], sender="late", side="server")
    assert set(fleet.hot()) == {"p:2"}


def test_a_fleet_with_no_rules_has_the_limits_of_an_empty_file(fleet):
    fleet.store.cli("rules", "-", input="{}", check=True)
    of_empty_file = json.loads(fleet.script("rules")["limits"])
    fleet.client("FLUSHALL")
    assert json.loads(fleet.script("rules")["limits"]) == of_empty_file
    fleet.report([("waits", 3000, 0)])
    fleet.report([("counts", 3000, 0)], built_in=True)
    assert set(fleet.hot()) == {"counts"}


def test_doubt_follows_the_agents(fleet):
    assert fleet.report()["doubt"], "there is no agent"
    assert not fleet.report(side="server")["doubt"]
    assert fleet.report(side="server", lost=True)["doubt"]
    wait_for(lambda: not fleet.report(side="server")["doubt"], "the loss to pass")
    assert not fleet.report(sender="b", side="server")["doubt"]
    wait_for(lambda: fleet.report(side="server")["doubt"], "the silence of b to be noticed")


def test_a_full_store_counts_nothing_but_still_invalidates(flavour):
    with ExitStack() as stack:
        fleet = Fleet(stack, flavour=flavour)
        fleet.client("CONFIG", "SET", "maxmemory", 1)
        keys = fleet.client("DBSIZE")
        status = fleet.report([("p:1", 20, 0)], invalidate=["p:2"])
        assert status["full"] and status["doubt"] and fleet.client("DBSIZE") == keys
        assert fleet.events.next() == {"event": "invalidate", "keys": ["p:2"]}


def test_windows_and_hot_keys_have_bounds_and_windows_expire():
    with ExitStack() as stack:
        fleet = Fleet(stack, part="3")
        batches = [[(f"p:{batch}:{number}", 20, 0) for number in range(2000)] for batch in range(20)]
        dropped = sum(fleet.report(counts)["dropped"] for counts in batches)
        windows = fleet.client("KEYS", "*:accesses:*")
        assert fleet.client("HLEN", f"{fleet.script.key}:hot") == 8192 and dropped > 40_000 - 8192
        assert all(fleet.client("HLEN", name) < 16384 + 2000 and fleet.client("TTL", name) > 0 for name in windows)
        assert fleet.report([(f"x{number}", 1, 0) for number in range(2500)])["dropped"] == 500


def test_another_format_is_refused(fleet):
    assert fleet.script("list", format=2).startswith("FORMAT")
    fleet.client("HSET", f"{fleet.script.key}:rules", "format", 2)
    result = fleet.store.cli("list")
    assert result.returncode == 1 and "has format 2, not 1" in result.stderr
