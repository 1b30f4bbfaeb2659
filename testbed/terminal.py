"""A command in a real terminal: a tmux server of its own."""
import os
import shlex
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Iterator

from testbed.machine import program, wait_for


@dataclass
class Terminal:
    socket: str

    def tmux(self, *words: Any) -> str:
        command = [program("tmux"), "-u", "-f", os.devnull, "-S", self.socket, *map(str, words)]
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout.decode()

    def screen(self, *flags: str) -> str:
        return self.tmux("capture-pane", "-p", *flags)

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def resize(self, width: int, height: int) -> None:
        self.tmux("resize-window", "-x", width, "-y", height)

    def wait_until(self, holds: Callable[[str], Any]) -> str:
        try:
            return wait_for(lambda: screen if holds(screen := self.screen()) else None, "the screen", 30)
        except TimeoutError:
            raise AssertionError(f"the screen stayed at:\n{self.screen()}") from None

    def wait_for(self, *texts: str) -> str:
        return self.wait_until(lambda screen: all(text in screen for text in texts))


@contextmanager
def terminal(*command: Any, width: int = 80, height: int = 24) -> Iterator[Terminal]:
    """When the command ends, the screen says "exit" and its status."""
    with tempfile.TemporaryDirectory() as folder:
        started = Terminal(f"{folder}/socket")
        line = f"trap : INT; {shlex.join(map(str, command))}; echo exit $?; exec cat"
        started.tmux("new-session", "-d", "-x", width, "-y", height, line, ";", "set", "status", "off")
        try:
            started.resize(width, height)
            yield started
        finally:
            started.tmux("kill-server")
