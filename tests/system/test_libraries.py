"""The conformance suite: the C++, Java and Go libraries go through the same scenarios, against real stores."""
import json
import os
import re
import shlex
import signal
import time

import pytest

from testbed import servers, stores
from testbed.machine import ROOT, free_port, wait_for
from tests.conformance.drivers import COMMANDS, LibraryError

pytest_plugins = ["tests.conformance.fixtures"]
slow = pytest.mark.slow
OTHERS = [pytest.param(name, marks=slow) for name in ("go-newest", "java-jedis-8.0.2")]
pytestmark = pytest.mark.parametrize("language", [*COMMANDS, *OTHERS])

# Each is a key and its name in the store.
ODD_NAMES = {
    b"raw\xff\x00\xc3": r"raw\xff\x00\xc3",
    rb"back\slash\x41": r"back\\slash\\x41",
    '商品:"é"/🛒\ufffd'.encode(): '商品:"é"/🛒\ufffd',
    "hidden\u202e\u0890\ufffe\n".encode(): r"hidden\xe2\x80\xae\xe0\xa2\x90\xef\xbf\xbe\x0a",
    b"surrogate\xed\xb2\x80": r"surrogate\xed\xb2\x80",
    b"{tag}x": "{tag}x",
    b"x" * 300 + b"{late}": "x" * 300 + "{late}",
}


def misses(client, key):
    wait_for(lambda: client.get(key) == "miss", f"{key!r} to be dropped")


def test_only_hot_keys_are_cached_until_anyone_writes_them(library, fleet):
    fleet.pin("price", "absent", "other")
    client = library.open(fleet.url).joined()
    assert [client.read("cold", value) for value in "12"] == ["1", "2"]
    assert [client.read("price", value) for value in "12"] == ["1", "1"]
    assert [client.read("absent", value) for value in "-2"] == ["-", "-"]
    with pytest.raises(LibraryError, match="the loader failed"):
        client.read("other", "!")
    assert client.read("other", "abc") == "abc"
    assert client.status()[2:6] == (3, 3, 4, 2)

    fleet.call("report", invalidate=["price"])
    misses(client, "price")
    assert client.read("price", "3") == "3" and client.get("other") == "abc"
    fleet.call("report", flush=True)
    misses(client, "other")
    client.cache("price", "4")
    fleet.store.cli("unpin", "price", check=True)
    misses(client, "price")
    assert not client.is_hot("price")


def test_a_load_that_began_before_a_write_is_refused(library, fleet):
    fleet.pin("price")
    client = library.open(fleet.url).joined()
    assert client.get("cold") == "miss" and client.set("cold", "1") == "0"
    assert client.get("price") == "miss" and client.set("price", "1") == "1" and client.get("price") == "1"
    client.remove("price")
    assert client.get("price") == "miss"
    client.remove("price")
    assert client.set("price", "stale") == "0" and client.get("price") == "miss"


def test_a_crowd_loads_once_and_outlasts_a_slow_load(library, fleet):
    fleet.pin("price")
    assert library.open(fleet.url).joined().crowd("price", 16, 100) == "1 16"
    loads, served = map(int, library.open(fleet.url, doubt=200).joined().crowd("price", 20, 320).split())
    assert served == 20 and 1 < loads < 10


def test_removals_reach_the_others_even_from_a_job_that_ends_at_once(library, fleet):
    fleet.pin("price")
    reader, writer = library.open(fleet.url), library.open(fleet.url).joined()
    reader.cache("price", "1")
    writer.remove("price")
    misses(reader, "price")
    reader.cache("price", "2")
    library.open(fleet.url).remove("price")
    library.close_last()
    misses(reader, "price")


@pytest.mark.parametrize("shards", [1, pytest.param(3, marks=slow)])
def test_counts_add_up_exactly_under_the_stores_own_names(library, new_fleet, shards):
    fleet = new_fleet(shards=shards)
    fleet.set_rules()
    first, second = library.open(fleet.url), library.open(fleet.url)
    first.count("product:under", 10)
    second.count("product:under", 9)
    keys = [b"product:" + key for key in ODD_NAMES]
    for key in [*keys, "product:" + "x" * 1024]:
        first.count(key, 10)
        second.count(key, 10)
    wait_for(lambda: all(first.is_hot(key) and second.is_hot(key) for key in keys), "the verdicts")
    assert set(fleet.listed()) == {f"product:{name}" for name in ODD_NAMES.values()}
    assert first.status().dropped == 1
    # `keyheat fleet` works out each key's shard by itself.
    fleet.pin(*fleet.listed())
    hashes = [(port, name) for port in fleet.store.ports for name in fleet.store.ask(port, "KEYS", "*:hot")]
    assert sum(fleet.store.ask(port, "HLEN", name) for port, name in hashes) == len(keys)
    for key in keys:
        first.cache(key, "1")
        second.remove(key)
        misses(first, key)


def test_with_no_agent_it_counts_its_own_reads_but_keeps_sensitive_names(library, fleet):
    client = library.open(fleet.url).joined()
    secrets = [
        "user:ann@example.com",
        "session:123e4567-e89b-12d3-a456-426614174000",
        "otp:493021",
        "sms:+4915112345678",
        "sess:q8Zr2LmX0vTn4KpW7yHd",
    ]
    for key, reads in {"product:under": 19, "quiet": 1, **dict.fromkeys([*secrets, "product:lock:1"], 30)}.items():
        for _ in range(reads):
            client.read(key, "1")
    busy = "productDetailsCache::7"
    wait_for(lambda: [client.read(busy, "1") for _ in range(9)] and busy in fleet.counted(), "a report")
    for _ in range(20):
        client.read("product:ann@example.com", "1")
    wait_for(lambda: client.is_hot("product:ann@example.com"), "the verdict")
    assert fleet.counted() == {"product:under", "product:ann@example.com", busy}
    assert not client.is_hot("product:under")


def test_with_no_rules_either_the_built_in_limits_apply(library, new_fleet):
    fleet = new_fleet()
    client = library.open(fleet.url).joined()
    wait_for(lambda: client.is_hot("banner") or not client.read("banner", "x" * (10 << 20)), "a verdict")
    assert fleet.listed()["banner"]["threshold"] == 10 << 20


def test_with_an_agent_it_counts_only_what_the_agent_cannot_see(library, fleet):
    fleet.pin("product:cached")
    with fleet.agent():
        client = library.open(fleet.url)
        for _ in range(30):
            client.read("product:early", "1")
        client.joined().cache("product:cached", "1")
        for key in ("product:cold", "product:cached") * 30:
            client.read(key, "1")
        client.count("product:mark", 20)
        wait_for(lambda: fleet.counted() >= {"product:cached", "product:mark"}, "the counts")
        time.sleep(0.2)
        assert fleet.counted() == {"product:cached", "product:mark"}


@slow
def test_a_real_agent_and_the_library_count_each_read_once(group, library, fleet, stack):
    server = stack.enter_context(servers.redis(group))
    client, redis = library.open(fleet.url).joined(), stack.enter_context(server.client())
    stack.enter_context(servers.agent(f"--cgroup={group}", f"--fleet={fleet.url}", "--fleet-servers=*"))
    # The agent joins the fleet only once it has seen these.
    for _ in range(19):
        redis("GET", "product:1")
        client.read("product:1", "1")
    wait_for(lambda: not client.status().in_doubt, "the agent to be trusted")
    assert not client.is_hot("product:1")
    redis.pipeline([("GET", "product:1")] * 20)
    client.cache("product:1", "1")
    redis("SET", "product:1", "2")
    misses(client, "product:1")


@slow
def test_hits_keep_a_key_hot(library, fleet):
    client = library.open(fleet.url)
    keys = ("brief:idle", "brief:read")
    wait_for(lambda: [client.count(key, 3) for key in keys] and all(map(client.is_hot, keys)), "the verdicts")
    client.cache("brief:read", "1")
    wait_for(lambda: client.read("brief:read", "2") and not client.is_hot("brief:idle"), "the idle key to cool")
    assert client.get("brief:read") == "1"


def test_values_end_sooner_in_doubt(library, fleet):
    fleet.pin("price")
    client = library.open(fleet.url, doubt=200).joined()
    assert client.status().in_doubt and client.read("price", "1") == "1"
    time.sleep(0.25)
    assert client.get("price") == "miss"
    with fleet.agent():
        short = library.open(fleet.url, lifetime=200)

        def outlives_the_short_lifetime():
            client.read("price", "2")
            time.sleep(0.25)
            return client.get("price") == "2"

        wait_for(outlives_the_short_lifetime, "trust")
        short.joined().read("price", "1")
        time.sleep(0.25)
        assert short.get("price") == "miss"
        fleet.call("report", lost=True)
        misses(client, "price")


def test_memory_is_bounded(library, fleet):
    keys = [f"key:{number}" for number in range(40)]
    fleet.pin(*keys)
    few, small = library.open(fleet.url, entries=10).joined(), library.open(fleet.url, size=1000).joined()
    for key in keys:
        assert few.read(key, "1") == "1" and small.read(key, "x" * 300) == "x" * 300
    assert 0 < few.status().entries <= 10 and 0 < small.status().bytes <= 1000
    wait_for(lambda: sum(few.get(key) != "miss" for key in keys) <= 10, "the evicted values to go")
    small.remove(keys[0])
    assert small.read(keys[0], "x" * 1001) == "x" * 1001 and small.get(keys[0]) == "miss"


def test_a_restarted_store_gets_back_its_rules_and_pins_and_the_writes_that_it_missed(library, fleet):
    fleet.pin("price", "other")
    reader, writer = library.open(fleet.url).joined(), library.open(fleet.url).joined()
    reader.cache("price", "1")
    fleet.store.stop()
    wait_for(lambda: reader.status().trouble and writer.status().trouble, "them to notice")
    assert reader.get("price") == "1" and reader.status().in_doubt and reader.read("cold", "2") == "2"
    writer.count("product:1", 20)
    fleet.store.start()
    reader.joined()
    wait_for(lambda: set(fleet.listed()) == {"price", "other", "product:1"}, "the hot set")
    assert json.loads(fleet.store.cli("rules", "--format=json").stdout)["version"] == 1
    writer.joined().remove("price")
    misses(reader, "price")


@slow
def test_a_stalled_store_holds_up_no_call_and_counts_nothing_twice(library, fleet):
    fleet.pin("price")
    with fleet.agent():
        client, reader = library.open(fleet.url, doubt=500).joined(), library.open(fleet.url).joined()
        client.count("product:1", 1)
        wait_for(lambda: fleet.counted() and not client.status().in_doubt, "trust")
        reader.cache("price", "1")
        client.cache("price", "1")
        store_pid = fleet.store.nodes[fleet.port].pid
        os.kill(store_pid, signal.SIGSTOP)
        try:
            client.count("product:1", 18)
            misses(client, "price")
            wait_for(lambda: client.read("cold", "1") and client.status().trouble, "a timeout")
            client.remove("price")
        finally:
            os.kill(store_pid, signal.SIGCONT)
    misses(reader, "price")
    client.count("product:mark", 20)
    wait_for(lambda: client.is_hot("product:mark"), "the mark")
    assert not client.is_hot("product:1")
    client.count("product:1", 1)
    wait_for(lambda: client.is_hot("product:1"), "the verdict")


@slow
def test_a_cluster_fails_over(library, new_fleet):
    fleet = new_fleet("--cluster-node-timeout", 1000, shards=3, replicas=1)
    fleet.set_rules()
    fleet.pin("price")
    replica = fleet.store.ports[3]
    wait_for(lambda: str(replica) in str(fleet.store.ask(fleet.port, "CLUSTER", "SLOTS")), "the replica", 40)
    reader, writer = library.open(fleet.url).joined(), library.open(fleet.url).joined()
    reader.cache("price", "1")
    fleet.store.stop(fleet.port)
    wait_for(lambda: fleet.store.ask(replica, "ROLE")[0] == b"master", "the failover", 60)
    keys = [f"product:{number}" for number in range(40)]
    for key in keys:
        writer.count(key, 20)
    wait_for(lambda: all(map(reader.is_hot, keys)), "the verdicts", 40)
    reader.joined()
    writer.remove("price")
    misses(reader, "price")


def test_a_full_store_still_carries_invalidations(library, fleet):
    fleet.pin("price")
    reader, writer = library.open(fleet.url).joined(), library.open(fleet.url).joined()
    reader.cache("price", "1")
    fleet.store.ask(fleet.port, "CONFIG", "SET", "maxmemory", 1)
    wait_for(lambda: "out of memory" in writer.status().trouble, "it to notice")
    writer.remove("price")
    misses(reader, "price")


def test_lost_and_foreign_messages_do_no_harm(library, fleet):
    fleet.pin("price")
    client = library.open(fleet.url).joined()
    client.cache("price", "1")
    for message in ("not json", "", "[]", '{"event": 1}', '{"event": "flush", "db": 1}', '{"event": "hot"}'):
        fleet.store.ask(fleet.port, "PUBLISH", "keyheat:default:events", message)
    unheard = stores.SCRIPT.replace("':events'", "':nowhere'")
    pin = json.dumps({"format": 1, "op": "pin", "keys": ["missed"]})
    fleet.store.ask(fleet.port, "EVAL", unheard, 1, "keyheat:default:{all}", pin)
    wait_for(lambda: client.is_hot("missed"), "a new listing")
    assert client.get("price") == "1"


def test_the_manuals_acl_user_joins_over_tls_in_another_database(library, certificate, stack):
    manual = (ROOT / "docs/fleet.md").read_text()
    acl = shlex.split(re.search(r"ACL SETUSER .*?(?=\n```)", manual, re.S)[0].replace("\\\n", ""))
    port = free_port()
    server = stack.enter_context(servers.redis(None, "--tls-port", port, *certificate.server_options))
    redis = stack.enter_context(server.client())
    assert redis(*(word.replace("PASSWORD", "p@ss+/") for word in acl)) == b"OK"
    redis("SELECT", 2)
    stores.Script(redis, "shop")("pin", keys=["price"], db=2)

    def join(password, ca_file):
        return library.open(f"rediss://keyheat:{password}@127.0.0.1:{port}/2", "shop", ca_file=ca_file)

    reader, writer = (join("p%40ss+%2F", certificate.path).joined() for _ in range(2))
    reader.cache("price", "1")
    writer.remove("price")
    misses(reader, "price")
    assert redis("ACL", "LOG") == []
    for refused in (join("planted", certificate.path), join("p%40ss+%2F", "")):
        assert "planted" not in wait_for(lambda: refused.status().trouble, "an error") and not refused.is_hot("price")


def test_a_store_need_not_have_the_client_command(library, new_fleet):
    fleet = new_fleet("--rename-command", "CLIENT", "")
    fleet.pin("price")
    library.open(fleet.url).cache("price", "1")


def test_bad_options_are_refused_without_quoting_the_password(library):
    for url in ("http://:planted@127.0.0.1:1", "redis://:planted@127.0.0.1:1/x", ":planted@127.0.0.1:1", ""):
        with pytest.raises(LibraryError, match="must look like redis://") as error:
            library.open(url)
        assert "planted" not in str(error.value)
    with pytest.raises(LibraryError, match="a fleet's name must be"):
        library.open("redis://127.0.0.1:1", "a b")
