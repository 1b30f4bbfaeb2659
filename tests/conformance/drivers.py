"""Drives a library in a process of its own, so that one suite can test all three.

A command is a line of base64 words: its name, the id of a fleet client or of a wrapped Redis client, and its
arguments. The reply is a line that begins with + or, for an error, with !. As a value, - stands for an absent key and
! for a loader that fails.

    open ID URL FLEET LIFETIME_MS DOUBT_MS ENTRIES BYTES CA_FILE    close ID    status ID
    read ID KEY VALUE            get_or_load, with a loader that gives VALUE
    crowd ID KEY CALLERS MS      the same from many threads at once; replies with the loads and the callers served
    get ID KEY    set ID KEY VALUE    the two steps; `set` uses the ticket of the last `get`
    hot ID KEY    remove ID KEY    count ID KEY N

Java and Go also have these:

    connect ID FLEET_ID KIND PORT DB    disconnect ID
    do ID WORD...                one command
    pipeline ID LINE...    multi ID LINE...    reply with the last command's reply
    watch ID KEY VALUE           reads the key thrice under WATCH, sets it, and replies with what it read
    select ID DB KEY             reads the key on one connection, before and after SELECT
    nested ID KEY                get_or_load, with a loader that reads through this client
    subscribe ID CHANNEL         only in Java: subscribes, and unsubscribes at once
"""
import base64
import itertools
import subprocess
from collections import namedtuple
from contextlib import contextmanager

from testbed.machine import ROOT, running, wait_for

BUILT = ROOT / "build/libraries"  # By scripts/libraries.sh.
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
COMMANDS = {
    "cpp": [ROOT / "build/conformance_driver"],
    "go": [BUILT / "go/driver"],
    "java": [*JAVA, "-cp", f"{BUILT}/java/*", "Driver"],
}
# scripts/libraries.sh --full builds these. The Go driver has the race detector.
OTHER_VERSIONS = {
    "go-newest": ["env", "GORACE=halt_on_error=1", BUILT / "other/go/driver"],
    **{
        f"java-jedis-{version}": [*JAVA, "-cp", f"{BUILT}/other/jedis-{version}/*", "Driver"]
        for version in ("5.2.0", "7.5.3", "8.0.2")
    },
}
HOUR_MS = 3_600_000

Status = namedtuple("Status", "joined in_doubt hot_keys entries bytes hits dropped trouble")


class LibraryError(Exception):
    pass


class Handle:
    """A fleet client or a wrapped Redis client. Each of its methods is a command."""

    def __init__(self, driver, name):
        self.driver, self.name = driver, name

    def __getattr__(self, command):
        return lambda *arguments: self.driver.ask(command, self.name, *arguments)

    def status(self):
        *numbers, trouble = self.driver.ask("status", self.name).split(" ", 7)
        return Status(*map(int, numbers), trouble)

    def is_hot(self, key):
        return self.hot(key) == "1"

    def joined(self):
        wait_for(lambda: self.status().joined, "the client to join", 40)
        return self

    def cache(self, key, value):
        wait_for(lambda: self.read(key, value) == value == self.get(key), f"{key!r} to be cached")


class Driver:
    def __init__(self, language, process):
        self.language, self.process = language, process
        self.ids, self.closing = itertools.count(), []

    def ask(self, *words):
        encoded = (base64.b64encode(word if isinstance(word, bytes) else str(word).encode()) for word in words)
        self.process.stdin.write(b" ".join(encoded) + b"\n")
        self.process.stdin.flush()
        reply = self.process.stdout.readline().decode().removesuffix("\n")
        if not reply.startswith("+"):
            raise LibraryError(reply[1:] or "the driver has ended")
        return reply[1:]

    def _handle(self, command, ending, *arguments):
        handle = Handle(self, str(next(self.ids)))
        self.ask(command, handle.name, *arguments)
        self.closing.append((ending, handle.name))
        return handle

    def open(self, url, fleet="default", lifetime=HOUR_MS, doubt=HOUR_MS, entries=50_000, size=64 << 20, ca_file=""):
        """By default a value lives so long that only an invalidation can end it."""
        return self._handle("open", "close", url, fleet, lifetime, doubt, entries, size, ca_file)

    def connect(self, fleet, kind, port, database=0):
        return self._handle("connect", "disconnect", fleet.name, kind, port, database)

    def close_last(self):
        self.ask(*self.closing.pop())

    def close_all(self):
        while self.closing:
            self.close_last()


@contextmanager
def driver(name):
    with running((COMMANDS | OTHER_VERSIONS)[name], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Driver(name.split("-")[0], process)
