"""Traffic that is not Redis, with both ends in this process. Prints the CPU seconds that it took."""
import socket
import sys
import time

with socket.create_server(("127.0.0.1", 0)) as listener:
    start = time.process_time()
    connections, writes, block = (
        (1, 40_000, bytes(32_768)) if sys.argv[1] == "bulk" else (10_000, 1, b"GET / HTTP/1.1\r\n\r\n")
    )
    room = bytearray(len(block))
    for _ in range(connections):
        with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as server:
            for _ in range(writes):
                client.sendall(block)
                server.recv_into(room, len(room), socket.MSG_WAITALL)
            server.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            client.recv(100)
    print(time.process_time() - start)
