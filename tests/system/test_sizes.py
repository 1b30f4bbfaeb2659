"""Seeded runs of every write command against a real server: what is said of a key's size must be true of it."""
import random

import pytest
from helpers import START, capture_of, key_findings

from testbed import pcap
from testbed.resp import ReplyError
from testbed.servers import analyze, redis

# K is the key and O another; m is a member or field, n a small number, and v a value.
WRITES = {
    "string": """SET K v|SET K v NX|SET K v XX GET|SET K v IFEQ v GET|SETNX K v|SETEX K 99 v|PSETEX K 99000 v|GETSET K v
        |MSET K v O v|MSETNX K v|MSETEX 1 K v|APPEND K v|SETRANGE K n v|GETDEL K|GETEX K PERSIST|SETBIT K 999 1
        |BITFIELD K SET u8 800 1|BITOP NOT K O|INCR K|DECR K|INCRBY K n|DECRBY K n|INCRBYFLOAT K n|INCREX K|PFADD K m
        |PFMERGE K|DELEX K|DELIFEQ K v|GET K|STRLEN K""",
    "list": """RPUSH K v v|LPUSH K v|RPUSHX K v|LPUSHX K v|LINSERT K BEFORE m v|LSET K 0 v|LPOP K|RPOP K n|LREM K 0 m
        |LTRIM K 0 n|LTRIM K n -1|LTRIM K -n -1|LTRIM K 0 -n|LTRIM K n n|LMPOP 2 O K LEFT COUNT n|LMPOP 1 K RIGHT
        |BLMPOP 0.001 2 K O LEFT COUNT n|BLPOP O K 0.001|BRPOP K 0.001|LMOVE K O LEFT RIGHT|LMOVE K K LEFT RIGHT
        |BLMOVE O K LEFT LEFT 0.001|RPOPLPUSH O K|BRPOPLPUSH K O 0.001|SORT O ALPHA STORE K|LRANGE K n -1|LLEN K""",
    "hash": """HSET K m v|HSET K new v|HSETNX K m v|HMSET K m v|HINCRBY K count n|HINCRBYFLOAT K count n|HDEL K m m
        |HGETDEL K FIELDS 1 m|HEXPIRE K 0 FIELDS 1 m|HPEXPIRE K 0 FIELDS 1 m|HEXPIREAT K 1 FIELDS 1 m
        |HPEXPIREAT K 1 FIELDS 1 m|HGETEX K EXAT 1 FIELDS 1 m|HSETEX K EXAT 1 FIELDS 1 m v|HPERSIST K FIELDS 1 m
        |HLEN K""",
    "set": """SADD K m v|SADD K v|SREM K m m|SPOP K|SPOP K n|SMOVE K O m|SMOVE O K m|SMOVE K K m|SDIFFSTORE K K O
        |SINTERSTORE K K O|SUNIONSTORE K O|SCARD K""",
    "zset": """ZADD K n m|ZADD K n v|ZADD K NX CH n v|ZADD K XX n m|ZADD K INCR n v|ZINCRBY K n v|ZREM K m|ZPOPMIN K n
        |ZPOPMAX K|BZPOPMIN O K 0.001|BZPOPMAX K 0.001|ZMPOP 2 K O MIN COUNT n|BZMPOP 0.001 1 K MAX COUNT n
        |ZREMRANGEBYRANK K 0 n|ZREMRANGEBYSCORE K 0 n|ZREMRANGEBYLEX K - +|ZDIFFSTORE K 2 K O|ZINTERSTORE K 2 K O
        |ZUNIONSTORE K 1 O|ZRANGESTORE K K 0 n|GEOADD K n n v|GEORADIUS O 0 0 1 m STORE K
        |GEORADIUSBYMEMBER O m 1 m STORE K|GEOSEARCHSTORE K O FROMLONLAT 0 0 BYRADIUS 1 m|ZCARD K""",
    "stream": """XADD K * m v|XADD K MAXLEN n * m v|XADD K NOMKSTREAM MAXLEN = n * m v|XADD K MAXLEN ~ n * m v
        |XADD K MINID n * m v|XADD K IDMP p 7 MAXLEN n * m v|XADD K IDMP p 7 * m v|XADD K IDMPAUTO p * m m|XDEL K n
        |XTRIM K MAXLEN n|XACKDEL K g IDS 1 n|XDELEX K IDS 1 n|XACK K g n|XNACK K g SILENT IDS 1 n|XCLAIM K g c 0 n
        |XAUTOCLAIM K g c 0 0|XREADGROUP GROUP g c STREAMS K O > >|XSETID K 99999999999999|XCFGSET K IDMP-MAXSIZE 9
        |XLEN K""",
}
ANY_TYPE = """DEL K|UNLINK K O|RENAME K O|RENAME O K|RENAMENX O K|COPY O K REPLACE|MOVE K 1|EXPIRE K 0|EXPIRE K 999
    |PEXPIRE K -1|EXPIREAT K 1|PEXPIREAT K 1000|PERSIST K|EVAL redis.call('del',KEYS[1]) 1 K
    |EVAL redis.call('del',KEYS[1])error() 1 K"""
# These write no size that traffic can show, need a second server or a dump, or are the server's own.
UNTRIED = {"restore", "restore-asking", "migrate", "pfdebug", "xidmprecord", "vadd", "vrem", "vsetattr"}
UNTRIED |= {"ardel", "ardelrange", "arinsert", "armset", "arring", "arseek", "arset"}
MEMBERS = [f"member{number}" for number in range(12)]
CREATE = {
    "string": lambda key: [("SET", key, "x" * 40), ("GET", key)],
    "list": lambda key: [("RPUSH", key, *MEMBERS)],
    "hash": lambda key: [("HSET", key, *(word for m in MEMBERS for word in (m, "value"))), ("HGETALL", key)],
    "set": lambda key: [("SADD", key, *MEMBERS), ("SMEMBERS", key)],
    "zset": lambda key: [("ZADD", key, *(word for m in enumerate(MEMBERS) for word in m)), ("ZCARD", key)],
    "stream": lambda key: [*(("XADD", key, n, "f", "v") for n in range(1, 13)), ("XGROUP", "CREATE", key, "g", 0)]
    + [("XREADGROUP", "GROUP", "g", "c", "STREAMS", key, ">"), ("XLEN", key)],
}
LENGTH = {"list": "LLEN", "hash": "HLEN", "set": "SCARD", "zset": "ZCARD", "stream": "XLEN"}
READ_ALL = {"list": ("LRANGE", 0, -1), "hash": ("HGETALL",), "set": ("SMEMBERS",)}


def templates(text):
    return [template.split() for template in text.split("|")]


def fill(template, key, chance):
    def word(name):
        number = chance.randint(1, 14)
        choices = {"K": key, "O": key + ":other", "m": chance.choice(MEMBERS), "n": number, "-n": -number}
        return choices.get(name, chance.randbytes(number).hex() if name == "v" else name)

    return [word(name) for name in template]


def truth(client, key):
    """Its type, elements and bytes. The last is None where the server respells them."""
    kind = client("TYPE", key).decode()
    if kind in ("none", "string"):
        return kind, 0, client("STRLEN", key)
    read = READ_ALL.get(kind)
    return kind, client(LENGTH[kind], key), read and sum(map(len, client(read[0], key, *read[1:])))


def test_every_write_command_is_tried(flavour):
    tried = {template[0].lower() for text in (*WRITES.values(), ANY_TYPE) for template in templates(text)}
    with redis(flavour=flavour) as server, server.client() as client:
        writes = {row[0].decode().lower() for row in client("COMMAND") if b"write" in row[2] and row[8]}
    assert len(writes) > 80 and writes - tried - UNTRIED == set()


@pytest.mark.parametrize("protocol", [2, 3])
def test_what_is_said_of_a_size_is_true(flavour, protocol, tmp_path):
    (tmp_path / "rules").write_text("big: {string_bytes: 1, total_bytes: 1, elements: 1}")
    chance = random.Random(protocol)
    checked = 0
    with redis(flavour=flavour) as server, server.client() as client, server.client() as judge:
        client("HELLO", protocol)
        for kind, text in WRITES.items():
            packets, runs = [], {}
            conversation = pcap.Conversation(packets, ("10.0.1.7", 40000), ("10.0.0.5", 6379)).open(START)
            client.on_bytes = lambda from_client, data: conversation.send(START + len(packets) / 1e5, from_client, data)
            choices = templates(text) * 2 + templates(ANY_TYPE)
            for number, last in enumerate(choices * 3):
                key = f"{kind}:{number}"
                client.pipeline(CREATE[kind](key) + CREATE[kind](key + ":other") * (number % 2))
                run = [fill(each, key, chance) for each in (*chance.choices(choices, k=number % 5), last)]
                runs[key] = [words for words in run if not isinstance(client(*words), ReplyError) or words[0] == "EVAL"]
            report = analyze(pcap.write(tmp_path / "writes.pcap", packets), f"--rules={tmp_path}/rules")
            assert report["warnings"] == [] and report["findings_omitted"] == 0
            for finding in key_findings(report):
                real_kind, elements, size = truth(judge, finding["key"])
                told = str((finding["key"], real_kind, elements, size, runs[finding["key"].removesuffix(":other")]))
                assert finding["type"] == real_kind, told
                assert finding.get("elements", 0) <= elements, told
                assert not finding.get("elements_exact") or finding["elements"] == elements, told
                assert not finding.get("bytes_exact") or size in (None, finding["bytes"]), told
                assert kind != "string" or finding["bytes"] <= size, told
                checked += 1
    assert checked > 1000


@pytest.mark.parametrize("fields", [200, 1000, 70_000])
def test_overwritten_fields_are_not_added_up(fields, tmp_path):
    def hset(first):
        return ("HSET", "k", *(word for field in range(first, first + fields) for word in (f"{field:07}", value)))

    value = "v" * (600_000 // fields - 7)
    new = fields * 3 // 10
    exchanges = [(hset(0), b":%d\r\n" % fields), (hset(new), b":%d\r\n" % new)]
    report = analyze(pcap.write(tmp_path / "writes.pcap", capture_of(exchanges)))
    assert report["servers"][0]["commands"] == 2
    assert "total_bytes" not in {finding["reason"] for finding in report["findings"]}


@pytest.mark.parametrize("milliseconds, ended_by", [(0, ["deleted"]), (900, [])])
def test_a_ttl_under_a_second_is_no_deletion(milliseconds, ended_by, tmp_path):
    exchanges = [(("STRLEN", "k"), b":20000\r\n"), (("PEXPIRE", "k", milliseconds), b":1\r\n")]
    report = analyze(pcap.write(tmp_path / "writes.pcap", capture_of(exchanges)))
    assert len(report["findings"]) == 1 - len(ended_by)
    assert [finding["ended_by"] for finding in report["ended_findings"]] == ended_by
