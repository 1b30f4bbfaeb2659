"""What the tests of the views share: the drill under a live agent, with awkward names among its keys."""
import json
import os
import socket
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from testbed import drill
from testbed.machine import cgroup, wait_for
from testbed.servers import agent, redis

NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
PERSON = "cart:ada.lovelace@example.com"
CLIENT = "<b>me</b>&amp;"
# Each name on the wire, and as it must be shown.
AWKWARD = {
    "odd:<img src=x onerror=alert(1)>": "odd:<img src=x onerror=alert(1)>",
    "odd:</script><!--<script>@SCRIPT@": "odd:</script><!--<script>@SCRIPT@",
    "odd:\x1b[2J\x1b]0;x\x07\r\n": r"odd:\x1b[2J\x1b]0;x\x07\x0d\x0a",
    "odd:\u202egnp.exe": r"odd:\xe2\x80\xaegnp.exe",
    "odd:商品:热门": "odd:商品:热门",
    b"odd:\xff\x9b\\": r"odd:\xff\x9b\\",
    'odd:#?a=1&b=%2 "%n"': 'odd:#?a=1&b=%2 "%n"',
}


def write_awkward_keys(client):
    """Each is big, and so a finding."""
    client("CLIENT", "SETNAME", CLIENT)
    for key in [*AWKWARD, PERSON]:
        client("SET", key, "hidden-value" * 1000)


def board(watcher):
    return json.loads(watcher.get("/api/v1/board"))


@contextmanager
def incident():
    if os.geteuid() != 0:
        pytest.skip("live capture needs root")
    with cgroup() as group, redis(group) as server, tempfile.NamedTemporaryFile("w") as rules:
        print("slow: {stall: off}  # A busy machine can stall any server.", file=rules, flush=True)
        drill.prepare(server)
        with agent(f"--cgroup={group}", f"--rules={rules.name}") as watcher, drill.going_on(server):
            with server.client("127.0.0.20") as client:
                write_awkward_keys(client)
            keys = len({key for key, _ in drill.VERDICTS}) + len(AWKWARD) + 1
            wait_for(lambda: len(board(watcher)["findings"]) == keys, "the findings", 60)
            yield SimpleNamespace(server=server, agent=watcher, group=group, keys=keys)


def connect(watcher, address="127.0.0.1"):
    return socket.create_connection((address, int(watcher.url.rsplit(":", 1)[1])), 30)


def ask(watcher, path, address="127.0.0.1", **headers):
    """The status and the body, for a request with exactly these headers."""
    lines = [f"GET {path} HTTP/1.0", *(f"{name.replace('_', '-')}: {value}" for name, value in headers.items())]
    with connect(watcher, address) as link:
        link.sendall("\r\n".join([*lines, "", ""]).encode())
        head, _, body = link.makefile("rb").read().decode().partition("\r\n\r\n")
    return SimpleNamespace(status=int(head.split()[1]), head=head, body=body)
