"""A stand-in for a mesh sidecar: takes redirected connections on a port, and connects onward from an address."""
import socket
import sys
import threading

port, source, target_host, target_port = int(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4])


def pump(reader, writer):
    while data := reader.recv(65536):
        writer.sendall(data)
    writer.shutdown(socket.SHUT_WR)


with socket.create_server(("0.0.0.0", port)) as listener:
    print("up", flush=True)
    while True:
        inner = listener.accept()[0]
        outer = socket.create_connection((target_host, target_port), source_address=(source, 0))
        for ends in ((inner, outer), (outer, inner)):
            threading.Thread(target=pump, args=ends, daemon=True).start()
