"""The command table against COMMAND GETKEYS, over calls made up from each server's own COMMAND DOCS."""
import itertools
import random
from collections import Counter

from helpers import by_key, capture_of, commands

from testbed import pcap
from testbed.servers import analyze, redis

# Their "keys" are channels, patterns or a cursor.
NOT_KEYS = {"spublish", "ssubscribe", "sunsubscribe", "clusterscan"}
COUNTS = {"numkeys", "num-keys"}


def as_map(flat):
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2])}


def words_of(arguments, chance, fresh, repeats):
    words = []
    for argument in map(as_map, arguments):
        flags, kind = argument.get("flags", []), argument["type"]
        if b"optional" in flags and kind != b"key" and chance.random() < 0.5:
            continue
        for copy in range(repeats if b"multiple" in flags else 1):
            if "token" in argument and (copy == 0 or b"multiple_token" in flags):
                words.append(b"" if argument["token"] == b'""' else argument["token"])
            if kind in (b"oneof", b"block"):
                inner = argument["arguments"]
                words += words_of([chance.choice(inner)] if kind == b"oneof" else inner, chance, fresh, repeats)
            elif argument["name"].decode() in COUNTS:
                words.append(repeats)
            elif kind != b"pure-token":
                words.append(f"{kind.decode()}{next(fresh)}")
    return words


def calls(client):
    chance, fresh = random.Random(3), itertools.count()
    for name, flat in as_map(client("COMMAND", "DOCS")).items():
        docs = as_map(flat)
        forms = {full: as_map(sub) for full, sub in as_map(docs.get("subcommands", [])).items()} or {name: docs}
        for (full, form), repeats in itertools.product(forms.items(), (1, 2, 3, 3)):
            yield [*full.split("|"), *words_of(form.get("arguments", []), chance, fresh, repeats)]


def test_every_command(flavour, tmp_path):
    with redis(flavour=flavour) as server, server.client() as client:
        sent = [call for call in calls(client) if call[0].lower() not in NOT_KEYS]
        answers = client.pipeline([("COMMAND", "GETKEYS", *call) for call in sent])
    # A call that the server finds malformed says nothing of key positions.
    checked = [
        (call, answer) for call, answer in zip(sent, answers) if isinstance(answer, list) or "no key arg" in answer
    ]
    packets = [
        packet
        for number, (call, _) in enumerate(checked)
        for packet in capture_of([(call, b"-ERR\r\n")], client=("10.0.1.7", 10000 + number), pause=0)
    ]
    report = analyze("--top=100000", pcap.write(tmp_path / "all.pcap", packets))
    expected = Counter(key.decode() for _, keys in checked if isinstance(keys, list) for key in keys if key)
    wrong = set((by_key(report) - expected) + (expected - by_key(report)))
    assert not wrong, [call for call, _ in checked if wrong & set(call)]
    assert len({call[0] for call, keys in checked if isinstance(keys, list)}) > 175
    assert "other" not in commands(report)
