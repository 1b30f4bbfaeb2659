"""Traffic that pushes one thing far: each function gives the packets for `count` of it, within half a second."""
import ipaddress
from typing import Callable, Iterable

from testbed.pcap import Conversation, Packet
from testbed.resp import bulk, encode

START = 1_700_000_000
SERVER = ("10.0.0.5", 6379)
NIL = b"$-1\r\n"


def address(number: int) -> str:
    return str(ipaddress.IPv4Address("11.0.0.0") + number)


def talk(exchanges: Iterable[tuple[bytes, bytes]], count: int = 1) -> list[Packet]:
    packets: list[Packet] = []
    conversation = Conversation(packets, ("10.0.1.7", 40000), SERVER).open(START)
    for number, (request, reply) in enumerate(exchanges):
        conversation.exchange(START + number / count / 2, request, reply, 0)
    return packets


def each_alone(count: int, ends: Callable[[int], tuple[tuple[str, int], tuple[str, int]]]) -> list[Packet]:
    packets: list[Packet] = []
    for number in range(count):
        time = START + number / count / 2
        Conversation(packets, *ends(number)).open(time).exchange(time, encode("PING"), b"+PONG\r\n", 0)
    return packets


def connections(count: int) -> list[Packet]:
    return each_alone(count, lambda number: ((address(number // 50_000), 10_000 + number % 50_000), SERVER))


def clients(count: int) -> list[Packet]:
    return each_alone(count, lambda number: ((address(number), 40000), SERVER))


def servers(count: int) -> list[Packet]:
    return each_alone(count, lambda number: (("10.0.1.7", 40000), (address(number), 6379)))


def gets(count: int, name: Callable[[int], str], reply: bytes = NIL) -> list[Packet]:
    batches = (range(first, min(first + 100, count)) for first in range(0, count, 100))
    exchanges = ((b"".join(encode("GET", name(number)) for number in batch), reply * len(batch)) for batch in batches)
    return talk(exchanges, count // 100 + 1)


def keys(count: int) -> list[Packet]:
    return gets(count, lambda number: f"item:{number}")


def commands(count: int) -> list[Packet]:
    return gets(count, lambda number: f"item:{number % 5000}", bulk(b"value"))


def patterns(count: int) -> list[Packet]:
    return gets(count, lambda number: ":".join(f"{'ghijklmnop'[int(digit)]}ost" for digit in str(number)))


def hot_keys(count: int) -> list[Packet]:
    """Each has 600 misses."""
    return talk(((encode("MGET", *[f"hot:{number}"] * 600), b"*600\r\n" + NIL * 600) for number in range(count)), count)


def big_keys(count: int) -> list[Packet]:
    return talk(((encode("STRLEN", f"big:{number}"), b":5000000\r\n") for number in range(count)), count)


def flushes(count: int) -> list[Packet]:
    """Of another database, on a server with many big keys."""
    big = [(encode("STRLEN", f"big:{number}"), b":5000000\r\n") for number in range(15_000)]
    flush = (encode("FLUSHDB") * 100, b"+OK\r\n" * 100)
    return talk([*big, (encode("SELECT", 1), b"+OK\r\n"), *[flush] * (count // 100)], 15_001 + count // 100)


def key_bytes(count: int) -> list[Packet]:
    return talk([(encode("GET", "k" * count), NIL)])


def nesting(count: int) -> list[Packet]:
    return talk([(encode("EVAL", "deep", 0), b"*1\r\n" * count + b":1\r\n"), (encode("GET", "after"), NIL)], 2)


def arguments(count: int) -> list[Packet]:
    return talk([(encode("MGET", *(f"item:{number}" for number in range(count))), b"*%d\r\n" % count + NIL * count)])


def unanswered(count: int) -> list[Packet]:
    return talk([(encode("GET", "waiting") * count, NIL * count)])


def reordered_bytes(count: int) -> list[Packet]:
    """All wait behind a second segment that comes last."""
    packets = talk([(encode("SET", "late", b"x" * count), b"")])
    return [*packets[:3], *packets[4:], packets[3]]


def declared_bytes(count: int) -> list[Packet]:
    return talk([(encode("PING"), b"+PONG\r\n"), (b"*%d\r\n$3\r\nSET\r\n$%d\r\n" % (count, count), b"")], 2)
