"""Real applications, and small clients that each go wrong in one way."""
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator

from testbed.machine import ROOT, running

_RQ = """
import redis, rq, sys, time
port, role, rate, backlog = int(sys.argv[1]), sys.argv[2], float(sys.argv[3]), int(sys.argv[4])
queue = rq.Queue("reports", connection=redis.Redis(port=port, client_name=f"rq-{role}"))
if role == "worker":
    rq.SimpleWorker([queue], name="worker", connection=queue.connection).work(logging_level="ERROR")
queue.enqueue_many([rq.Queue.prepare_data("time.sleep", (0.1,)) for _ in range(backlog)])
while True:
    queue.enqueue("time.sleep", 0.1 if backlog else 0, result_ttl=0)
    time.sleep(1 / rate)
"""


def bullmq(port: int, jobs_per_second: int) -> ContextManager[Any]:
    return running(["node", Path(ROOT, "tests/clients/jobs.js"), port, jobs_per_second])


@contextmanager
def rq(port: int, jobs_per_second: int, backlog: int = 0) -> Iterator[None]:
    """With a backlog, its jobs are slow too, and its one worker does ten a second."""
    with running([sys.executable, "-c", _RQ, port, "api", jobs_per_second, backlog]):
        with running([sys.executable, "-c", _RQ, port, "worker", 0, 0]):
            yield


@contextmanager
def repeating(step: Callable[[int], object], per_second: float = 20) -> Iterator[None]:
    """Calls `step` with its number, in the background, for twenty minutes at most."""
    over = threading.Event()

    def run() -> None:
        start = time.monotonic()
        for number in count():
            step(number)
            if over.wait(start + number / per_second - time.monotonic()) or time.monotonic() > start + 1200:
                return

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
