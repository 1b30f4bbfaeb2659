"""History on a real disk: over restarts and kills, beside another agent, and when the disk fails."""
import json
import sqlite3
from contextlib import closing

import pytest
from helpers import caught_up, keyheat, settled

from testbed.machine import ROOT, cgroup, wait_for
from testbed.servers import agent, redis

TOKEN = "session:a8f3k2j9x1q7"


def past(folder, *flags):
    result = keyheat("history", f"--state-dir={folder}", "--format=json", *flags)
    assert result.returncode == 0, result.stderr
    return [each for each in json.loads(result.stdout)["findings"] if each["kind"] != "slow"]


def heat(server, key=TOKEN):
    with server.client() as client:
        client.pipeline([("CLIENT", "SETNAME", "web"), ("SET", key, "hidden-value")])
        client.pipeline([("GET", key)] * 8000)


def test_an_open_episode_outlives_a_kill_and_no_real_name_is_stored(server, group, tmp_path):
    state = [f"--state-dir={tmp_path}/state", f"--key-secret-file={tmp_path}/secret"]
    with agent(f"--cgroup={group}", *state) as watcher:
        heat(server)
        [live] = [each for each in caught_up(watcher)["findings"] if each["reason"] == "qps"]
        wait_for(lambda: past(tmp_path / "state"), "the episode to be written")
    moment = f"--at={live['last_seen']}"
    [stored] = [each for each in past(tmp_path / "state") if each["reason"] == "qps"]
    assert (stored["key"], stored["clients"][0]["name"]) == (live["key"], "web")
    on_disk = b"".join(file.read_bytes() for file in (tmp_path / "state").iterdir())
    assert live["key"].encode() in on_disk and TOKEN.encode() not in on_disk and b"hidden-value" not in on_disk
    assert {file.stat().st_mode & 0o777 for file in (tmp_path / "state").iterdir()} == {0o600}
    assert len(past(tmp_path / "state", f"--key={TOKEN}", state[1])) > 0 == len(past(tmp_path / "state", "--key=other"))
    assert past(tmp_path / "state", "--since=3d", "--until=1h") == []
    assert live["key"] in keyheat("top", moment, state[0]).stdout
    assert live["key"] in keyheat("history", state[0]).stdout

    with agent(f"--cgroup={group}", *state) as watcher:
        screen = keyheat("top", moment, f"--agent={watcher.url}").stdout
        assert f"HOT {live['key']}" in screen and "web" in screen
        assert "Nothing was recorded" in keyheat("top", "--at=2h", f"--agent={watcher.url}").stdout


def test_two_agents_share_a_folder_and_patterns_outlive_a_restart(server, group, tmp_path):
    state = [f"--state-dir={tmp_path}", "--key-names=full"]
    with cgroup() as other_group, redis(other_group) as other:
        with agent(f"--cgroup={group}", *state) as first, agent(f"--cgroup={other_group}", *state):
            heat(server, "a:1")
            heat(other, "b:1")
            wait_for(lambda: {each["key"] for each in past(tmp_path)} == {"a:1", "b:1"}, "both agents' episodes")
            assert first.report()["warnings"] == []
            first.process.terminate()
            assert first.process.wait(10) == 0
    with agent(f"--cgroup={group}", *state) as watcher:
        heat(server, "a:2")
        caught_up(watcher)
        [row] = json.loads(watcher.get("/api/v1/patterns"))["patterns"]
    assert (row["pattern"], row["reads"], row["writes"]) == ("a:*", 16_000, 2)


@pytest.mark.parametrize("fault", ["ro", "size=16k", "damaged", "locked"])
def test_a_bad_disk_is_warned_of_and_never_touches_capture(server, group, tmp_path, fault):
    prefix = []
    if fault == "damaged":
        (tmp_path / "history.db").write_bytes(b"not a database" * 1000)
    elif fault != "locked":
        prefix = ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o {fault} none {tmp_path} && exec "$0" "$@"']
    with closing(sqlite3.connect(tmp_path / "history.db" if fault == "locked" else ":memory:")) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with agent(f"--cgroup={group}", f"--state-dir={tmp_path}", prefix=prefix) as watcher:
            heat(server)
            report = settled(watcher, lambda report: report["findings"] and report["warnings"])
            assert report["findings"] and "history" in report["warnings"][0]
            assert f"keyheat_history_ok {int(fault == 'damaged')}" in watcher.get("/metrics")
            holder.rollback()
            if fault in ("damaged", "locked"):
                wait_for(lambda: keyheat("history", f"--state-dir={tmp_path}").stdout.count("HOT "), "what was held")
            watcher.process.terminate()
            assert watcher.process.wait(10) == 0
    assert (tmp_path / "history.db.damaged").exists() == (fault == "damaged")


def test_format_1_still_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history.db")) as database:
        database.executescript((ROOT / "tests/history/format_1.sql").read_text())
    assert {each["reason"] for each in past(tmp_path, "--since=2020-01-01")} == {"qps", "share"}
    text = keyheat("history", f"--state-dir={tmp_path}", "--since=2020-01-01").stdout
    assert "HOT product:42" in text and "checkout" in text and "local cache" in text and "PEAK/s" in text


def test_with_no_history_it_says_where_it_looked(tmp_path):
    result = keyheat("history", f"--state-dir={tmp_path}")
    assert result.returncode == 1 and f"{tmp_path}/history.db" in result.stderr and not list(tmp_path.iterdir())
