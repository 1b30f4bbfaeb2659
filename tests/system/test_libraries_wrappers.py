"""The rest of the conformance suite: the go-redis hook and the Jedis wrappers go through the same scenarios."""
import re
from contextlib import ExitStack

import pytest

from testbed import servers, stores
from testbed.machine import ROOT, wait_for
from tests.conformance.drivers import OTHER_VERSIONS, LibraryError

pytest_plugins = ["tests.conformance.fixtures"]
QUICK = [("go", "single"), ("java", "unified"), ("java", "pool")]
CLIENTS = {"go": ["single", "cluster", "ring"], "java": ["unified", "pool", "cluster", "resp3"]}
KINDS = [
    pytest.param(name, kind, marks=[] if (name, kind) in QUICK else pytest.mark.slow)
    for name in [*CLIENTS, *OTHER_VERSIONS]
    for kind in CLIENTS[name.split("-")[0]]
]
EACH_KIND = pytest.mark.parametrize("language, kind", KINDS)
KEY = "{k}price"


class Shop:
    """A wrapped client, and its server as other clients see it."""

    def __init__(self, library, fleet, data, kind):
        self.library, self.fleet, self.data, self.kind = library, fleet, data, kind
        self.marks = 0
        data.ask_all("FLUSHALL")
        # The keys here all have one hash tag.
        self.port = next(port for port in data.ports if data.ask(port, "GET", KEY) is None)
        self.member = library.open(fleet.url).joined()
        self.client = self.connect()

    def connect(self, member=None, database=0):
        return self.library.connect(member or self.member, self.kind, self.port, database)

    def redis(self, *words):
        return self.data.ask(self.port, *words)

    def pin(self, *keys):
        self.fleet.pin(*keys)
        wait_for(lambda: all(map(self.member.is_hot, keys)), "the pins")

    def gets(self, action):
        self.redis("CONFIG", "RESETSTAT")
        action()
        return sum(map(int, re.findall(rb"cmdstat_get:calls=(\d+)", self.redis("INFO", "commandstats"))))

    def cache(self, value, client=None):
        """It outlasts the invalidations that earlier writes have sent."""
        self.marks += 1
        self.member.count(f"product:mark:{self.marks}", 20)
        wait_for(lambda: self.member.is_hot(f"product:mark:{self.marks}"), "the mark")
        client = client or self.client
        wait_for(lambda: client.do("GET", KEY) == value and not self.gets(lambda: client.do("GET", KEY)), "a hit")


@pytest.fixture(scope="module")
def data():
    with ExitStack() as stack:
        started = {}
        yield lambda shards: started.get(shards) or started.setdefault(
            shards, stack.enter_context(stores.store(shards=shards))
        )


@pytest.fixture
def shop(library, fleet, data, kind):
    return Shop(library, fleet, data(3 if kind == "cluster" else 1), kind)


@EACH_KIND
def test_plain_reads_of_covered_keys_are_cached_and_cannot_be_spoiled(shop):
    shop.redis("SET", KEY, "one")
    shop.redis("HSET", "{k}hash", "a", "1", "b", "1")
    shop.redis("HSET", "{k}hash2", "a", "1", "b", "2")
    shop.redis("RPUSH", "{k}list", "x", "y")
    shop.pin(KEY, "{k}hash", "{k}hash2", "{k}list", "{k}absent")
    reads = {
        ("GET", KEY): "one",
        ("STRLEN", KEY): "3",
        ("GET", "{k}absent"): "-",
        ("HGETALL", "{k}hash"): "1 1",
        ("HGET", "{k}hash2", "a"): "1",
        ("HGET", "{k}hash2", "b"): "2",
        ("HMGET", "{k}hash2", "b", "a"): "2 1",
        ("LRANGE", "{k}list", 0, -1): "x y",
        ("LRANGE", "{k}list", 1, 1): "y",
    }
    for _ in range(3):
        assert {words: shop.client.do(*words) for words in reads} == reads
        with pytest.raises(LibraryError, match="WRONGTYPE"):
            shop.client.do("GET", "{k}list")
        assert shop.client.do("TTL", KEY) in ("-1", "-2")
        # Nothing announces this, so only the cache can still give those replies.
        shop.redis("DEL", KEY, "{k}hash", "{k}hash2")
        shop.redis("LSET", "{k}list", 1, "z")
    assert shop.client.do("TTL", KEY) == "-2"
    shop.fleet.call("report", invalidate=["{k}hash2"])
    wait_for(lambda: shop.client.do("HGET", "{k}hash2", "a") == "-", "the invalidation")
    assert shop.client.do("HGET", "{k}hash2", "b") == "-"


@EACH_KIND
def test_a_hot_key_under_no_rule_is_left_alone_and_a_rule_needs_no_agent(shop):
    shop.member.count("{k}lock", 5000)
    wait_for(lambda: shop.member.is_hot("{k}lock"), "the verdict")
    assert shop.gets(lambda: [shop.client.do("GET", "{k}lock") for _ in range(5)]) == 5
    assert shop.gets(lambda: [shop.client.nested("product:{k}under") for _ in range(19)]) == 19
    assert shop.gets(lambda: [shop.client.do("GET", "product:{k}") for _ in range(20)]) == 20
    wait_for(lambda: shop.member.is_hot("product:{k}"), "the verdict")
    assert shop.gets(lambda: [shop.client.do("GET", "product:{k}") for _ in range(5)]) == 1
    assert not shop.member.is_hot("product:{k}under")


@EACH_KIND
def test_a_program_reads_its_own_writes_and_announces_them(shop):
    shop.pin(KEY)
    client, other = shop.client, shop.connect(shop.library.open(shop.fleet.url).joined())
    shop.redis("SET", "{k}source", "renamed")
    writes = [
        ("set", lambda: client.do("SET", KEY, "set")),
        ("mset", lambda: client.do("MSET", "{k}other", "x", KEY, "mset")),
        ("renamed", lambda: client.do("RENAME", "{k}source", KEY)),
        ("script", lambda: client.do("EVAL", "return redis.call('SET', KEYS[2], 'script')", 2, "{k}other", KEY)),
        ("-", lambda: client.do("DEL", "{k}other", KEY)),
        ("piped", lambda: client.pipeline("SET {k}other 1", f"SET {KEY} piped")),
    ]
    if (shop.library.language, shop.kind) != ("java", "cluster"):
        writes += [
            ("queued", lambda: client.multi(f"SET {KEY} queued")),
            ("watched", lambda: client.watch(KEY, "watched")),
        ]
    if shop.kind not in ("cluster", "ring"):
        writes.append(("-", lambda: client.do("FLUSHDB")))
    before = "-"
    for after, write in writes:
        shop.cache(before)
        wait_for(lambda: other.do("GET", KEY) == before, "the other program's read")
        write()
        assert client.do("GET", KEY) == after
        wait_for(lambda: other.do("GET", KEY) == after, f"the other program to read {after}")
        before = after


@EACH_KIND
def test_pipelines_transactions_and_scripts_read_from_redis(shop):
    shop.redis("SET", KEY, "old")
    shop.pin(KEY)
    shop.cache("old")
    shop.redis("SET", KEY, "new")
    assert shop.client.pipeline(f"GET {KEY}") == "new"
    shop.client.do("LPUSH", "{k}recent", KEY)
    assert shop.client.do("GET", KEY) == "old", "a value that equals a key's name is no write of it"
    if (shop.library.language, shop.kind) != ("java", "cluster"):
        assert shop.client.multi(f"GET {KEY}") == "new"
        seen = []
        assert shop.gets(lambda: seen.append(shop.client.watch(KEY, "new"))) == 3 and seen == ["new new new"]
        shop.cache("new")
    shop.redis("SET", KEY, "newer")
    assert shop.client.do("EVAL", "return redis.call('GET', KEYS[1])", 1, KEY) == "newer"
    if shop.library.language == "java":
        assert shop.client.subscribe("news") == "news"


@pytest.mark.parametrize("language, kind", [each for each in KINDS if each.values[1] in ("single", "unified", "pool")])
def test_databases_and_servers_never_share_an_entry(shop, stack):
    elsewhere = stack.enter_context(servers.redis())
    clients = [shop.client, shop.connect(database=1), shop.library.connect(shop.member, shop.kind, elsewhere.port)]
    for number, client in enumerate(clients):
        client.do("SET", KEY, number)
    shop.pin(KEY)
    for _ in range(2):
        assert [client.do("GET", KEY) for client in clients] == ["0", "1", "2"]
        if shop.kind != "unified":
            assert shop.client.select(1, KEY) == "0 1"
    shop.cache("0")


def test_the_table_of_commands_agrees_with_the_server(flavour):
    lines = map(str.split, (ROOT / "clients/go/internal/shared/commands.txt").read_text().splitlines())
    kinds = {name: words[0] for words in lines if words and words[0] != "#" for name in words[1:]}
    with servers.redis(flavour=flavour) as server, server.client() as client:
        commands = client("COMMAND")
    assert len(commands) > 200
    for name, _, flags, first, last, _, _, tips, *_ in commands:
        kind = kinds.get(name.decode().lower(), "write")
        if b"readonly" in flags:
            assert kind in ("cached", "read", "read_all", "other"), name
        if b"write" in flags and (first or b"movablekeys" in flags):
            assert kind.startswith("write"), name
        if b"write" in flags and kind == "write":
            # These write only their first key, and read the rest.
            assert (first, last) == (1, 1) or re.search(rb"store$|merge$", name), name
        if kind == "cached":
            assert b"readonly" in flags and (first, last) == (1, 1) and b"nondeterministic_output" not in tips, name
