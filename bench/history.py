"""How long a full week of history takes to open."""
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.rig import heading, row
from testbed import drill
from testbed.machine import KEYHEAT, cgroup
from testbed.servers import agent, redis

WEEK_MINUTES = 7 * 24 * 60


def fill_a_week(folder: str) -> None:
    """A real minute of the drill and its findings, repeated."""
    with cgroup() as group, redis(group) as server, agent(f"--cgroup={group}", f"--state-dir={folder}"):
        drill.prepare(server)
        with drill.going_on(server):
            time.sleep(65)
    with closing(sqlite3.connect(f"{folder}/history.db")) as database:
        database.executescript(
            f"""
            CREATE TEMP TABLE ages AS WITH RECURSIVE counted(age) AS (
              SELECT 2 UNION ALL SELECT age + 1 FROM counted WHERE age < {WEEK_MINUTES - 2}) SELECT age FROM counted;
            INSERT INTO minutes SELECT run, minute - age, since - 60 * age, until - 60 * age, importance, peak, view
              FROM ages, (SELECT * FROM minutes ORDER BY until DESC LIMIT 1);
            INSERT INTO episodes SELECT run, random(), first_seen - 60 * age, last_seen - 60 * age,
              last_seen - 60 * age, importance, excess, key, finding, incident FROM ages, episodes WHERE age % 2 = 0;
            """
        )


def week(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill_a_week(folder)
        heading(f"A week of history, in {Path(folder, 'history.db').stat().st_size / 2**20:.0f} MB", "Takes")
        commands = [f"history --since=7d --format={form}" for form in ("table", "json", "html")]
        for command in (*commands, "top --at=3d"):
            times = []
            for _ in range(min(rounds, 5)):
                start = time.monotonic()
                subprocess.check_output([str(KEYHEAT), *command.split(), f"--state-dir={folder}"])
                times.append(time.monotonic() - start)
            row(f"`keyheat {command}`", f"{statistics.median(times):.2f} s")
