"""A small RESP client that can pipeline, choose its source address, and record what it sends and gets."""
import socket
import ssl
from typing import Any, Callable, Optional, Sequence, Union

Word = Union[str, bytes, int]


class ReplyError(str):
    """An error reply."""


def encode(*words: Word) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(bulk(part) for part in parts)


def bulk(value: bytes) -> bytes:
    return b"$%d\r\n%s\r\n" % (len(value), value)


class Client:
    def __init__(self, port: int, host: str = "127.0.0.1", source: Optional[str] = None, tls: bool = False) -> None:
        self.socket = socket.create_connection((host, port), 30, (source, 0) if source else None)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self.socket = context.wrap_socket(self.socket)
        self.on_bytes: Callable[[bool, bytes], None] = lambda from_client, data: None
        self._buffer = b""
        self._at = 0

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def __call__(self, *words: Word) -> Any:
        return self.pipeline([words])[0]

    def pipeline(self, commands: Sequence[Sequence[Word]]) -> list[Any]:
        self.send(b"".join(encode(*words) for words in commands))
        return [self.receive() for _ in commands]

    def send(self, data: bytes) -> None:
        self.on_bytes(True, data)
        self.socket.sendall(data)

    def receive(self) -> Any:
        while (end := self._buffer.find(b"\r\n", self._at)) < 0:
            self._fill()
        line = self._take(end - self._at)
        kind, text = line[:1], line[1:]
        if kind in b"$=!":
            return None if int(text) < 0 else self._take(int(text))
        if kind in b"*~>%":
            return None if int(text) < 0 else [self.receive() for _ in range(int(text) * (2 if kind == b"%" else 1))]
        if kind == b":":
            return int(text)
        return {b"_": None, b"-": ReplyError(text.decode(errors="replace"))}.get(kind, text)

    def _take(self, count: int) -> bytes:
        while len(self._buffer) - self._at < count + 2:
            self._fill()
        self._at += count + 2
        return self._buffer[self._at - count - 2 : self._at - 2]

    def _fill(self) -> None:
        data = self.socket.recv(1 << 20)
        if not data:
            raise ConnectionError("the server closed the connection")
        self.on_bytes(False, data)
        self._buffer = self._buffer[self._at :] + data
        self._at = 0
