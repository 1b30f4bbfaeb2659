"""`keyheat watch` and `keyheat unmask`, with a real server and agent."""
import json
import shlex
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest
from helpers import caught_up, keyheat
from incident import ask

from testbed import drill
from testbed.machine import KEYHEAT, running
from testbed.servers import agent, redis
from testbed.terminal import terminal

TOKEN = "session:a8f3k2j9x1q7"


def at(watcher):
    return [f"--agent={watcher.url}", f"--key-secret-file={watcher.folder}/secret"]


@contextmanager
def watching(*flags, seconds=3):
    """Yields once the watch is open. Its value, when called, waits for the answer."""
    command = [KEYHEAT, "watch", "--format=json", f"--for={seconds}s", *flags]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert b"watching for" in (line := child.stderr.readline()), line
        yield lambda parse=json.loads: parse(child.stdout.read())


def calls(answer):
    return {(row["name"], row["command"], row["key"]): row["calls"] for row in answer["rows"]}


@pytest.fixture
def masked(group):
    with agent(f"--cgroup={group}") as watcher:
        yield watcher


def test_it_agrees_with_monitor_on_a_quiet_client_of_a_busy_server(server, masked):
    drill.prepare(server)
    with ExitStack() as stack:
        stack.enter_context(drill.going_on(server))
        client = stack.enter_context(server.client("127.0.0.30"))
        client("CLIENT", "SETNAME", "quiet")
        monitor = stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        monitor.sendall(b"MONITOR\r\n")
        lines = monitor.makefile("rb")
        lines.readline()
        answer = stack.enter_context(watching(*at(masked), "--client=quiet"))
        client.pipeline([("SET", TOKEN, "hidden-value"), ("GET", TOKEN), ("GET", TOKEN), ("PING",), ("INCR", TOKEN)])
        client.pipeline([("MULTI",), ("MGET", "a", "b"), ("DBSIZE",), ("EXEC",), ("ECHO", "done")])
        seen = Counter()
        while ("quiet", "echo", "") not in seen:
            if b"127.0.0.30" in (line := lines.readline()):
                name, *words = shlex.split(line.decode().partition("] ")[2])
                keys = {"MGET": words, "ECHO": [""]}.get(name, words[:1] or [""])
                seen.update(("quiet", name.lower(), key) for key in keys)
        found = answer()
    assert calls(found) == seen and found["done"] and not found["cut"]
    rows = {row["command"]: row for row in found["rows"]}
    assert (rows["incr"]["errors"], rows["get"]["bytes_out"], rows["ping"]["bytes_in"]) == (1, 38, 14)
    assert rows["get"]["mean_latency_seconds"] > 0 and "hidden-value" not in json.dumps(found)


def test_filters_combine_and_take_masked_names(server, masked):
    with server.client() as client, ExitStack() as stack:
        client.pipeline([("CLIENT", "SETNAME", "web"), ("GET", TOKEN)])
        [shown] = [key["key"] for key in caught_up(masked)["servers"][0]["keys"]]
        get, put, other = ("web", "get", TOKEN), ("web", "set", TOKEN), ("web", "get", "sessions")
        wanted = {
            (f"--key={TOKEN}",): [get, put],
            (f"--key={shown}",): [get, put],
            ("--prefix=session", "--command=GET"): [get, other],
            ("--pattern=session:*", "--client=127.0.0.1"): [get, put],
            ("--command=dbsize",): [("web", "dbsize", "")],
            ("--client=nobody",): [],
        }
        answers = {flags: stack.enter_context(watching(*at(masked), *flags, seconds=5)) for flags in wanted}
        client.pipeline([("GET", TOKEN), ("SET", TOKEN, 1), ("GET", "sessions"), ("DBSIZE",)])
        assert {flags: set(calls(answer())) for flags, answer in answers.items()} == {
            flags: set(rows) for flags, rows in wanted.items()
        }
    assert shown != TOKEN and TOKEN not in masked.log() + masked.output()


def test_questions_are_bounded_and_need_the_secret(server, group, tmp_path):
    (tmp_path / "other").write_text("another secret")
    with agent(f"--cgroup={group}", "--key-names=full") as watcher, server.client() as client, ExitStack() as stack:
        refused = keyheat("watch", "--key=k", f"--agent={watcher.url}", f"--key-secret-file={tmp_path}/other")
        assert refused.returncode == 1 and "not the agent's" in refused.stderr
        assert ask(watcher, "/api/v1/ask", Host="localhost").status == 403
        assert keyheat("watch", *at(watcher)).returncode == 2
        assert "knows no command" in keyheat("watch", *at(watcher), "--command=nope").stderr
        for _ in range(7):
            stack.enter_context(watching(*at(watcher), "--key=k", seconds=60))
        answer = stack.enter_context(watching(*at(watcher), "--prefix=k", seconds=4))
        assert "8 watches are open" in keyheat("watch", *at(watcher), "--key=k").stderr
        client.pipeline([("GET", f"k{number}") for number in range(10_500)])
        found = answer()
    assert (len(found["rows"]), found["cut"], found["omitted_calls"]) == (10_000, True, 500)
    assert "cut at 10,000 rows" in found["warnings"][0]


def test_with_no_agent_it_captures_by_itself(server, group):
    with server.client() as client, watching(f"--cgroup={group}", "--key=k", seconds=2) as answer:
        client.pipeline([("GET", "k")] * 3)
        assert calls(answer()) == {("", "get", "k"): 3}


def test_enter_on_a_client_in_top_watches_it(server, masked):
    drill.prepare(server)
    with drill.going_on(server), terminal(KEYHEAT, "top", *at(masked)) as screen:
        screen.wait_for("product:42")
        screen.press("4", "/", "checkout", "Enter")
        screen.wait_for("CLIENT", "Filter: checkout")
        screen.press("Enter")
        text = screen.wait_for("By command: GET")
    assert "Watching checkout" in text and "product:42" in text


@pytest.mark.parametrize("mode", ["masked", "hashed"])
def test_unmask_asks_the_agent_and_then_a_server(group, tmp_path, mode):
    secret = f"--key-secret-file={tmp_path}/secret"
    with redis(group) as server, server.client() as client:
        url = f"redis://127.0.0.1:{server.port}"
        with agent(f"--cgroup={group}", f"--key-names={mode}", secret) as watcher:
            client.pipeline([("SELECT", 3), ("SET", TOKEN, 1)])
            [shown] = [key["key"] for key in caught_up(watcher)["servers"][0]["keys"]]
            assert keyheat("unmask", shown, f"--agent={watcher.url}", secret).stdout == f"{TOKEN}\n"
        with agent(f"--cgroup={group}", f"--key-names={mode}", secret) as watcher:
            forgotten = keyheat("unmask", shown, f"--agent={watcher.url}", secret)
            assert forgotten.returncode == 1 and "redis://" in forgotten.stderr
        assert keyheat("unmask", shown, url, secret).stdout == f"{TOKEN}\n"
        client("DEL", TOKEN)
        gone = keyheat("unmask", shown, url, secret)
        assert (gone.returncode, gone.stdout) == (1, "") and "no key" in gone.stderr
