"""What the tests of `keyheat scan` share."""
import json
import select
import socket
import socketserver
import threading
from contextlib import contextmanager

from helpers import keyheat


def address(server):
    return f"127.0.0.1:{server.port}"


def scan(url, *flags, **options):
    result = keyheat("scan", url, "--format=json", *flags, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def scan_text(url, *flags):
    """On one line, so that a test need not know where it wraps."""
    return " ".join(keyheat("scan", url, *flags).stdout.split())


def by_pattern(result):
    return {entry["pattern"]: entry for entry in result["patterns"]}


def fill(client, name, count, *options, value="x"):
    client.pipeline([("SET", name.format(number), value, *options) for number in range(count)])


@contextmanager
def recording_proxy(server_port, rewrites={}):
    """Yields its port, and the bytes that came back after each of the client's writes. It can rewrite replies."""
    replies = [0]

    class Proxy(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server_port)) as inner:
                self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while data := (source := select.select([self.request, inner], [], [])[0][0]).recv(1 << 20):
                    replies.append(replies.pop() + len(data) if source is inner else 0)
                    for old, new in rewrites.items():
                        data = data.replace(old, new)
                    (self.request if source is inner else inner).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy.server_address[1], replies
        finally:
            proxy.shutdown()
