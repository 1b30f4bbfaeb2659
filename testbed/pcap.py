"""Writes TCP conversations as capture files, with no privilege."""
import ipaddress
import struct
from pathlib import Path
from typing import Callable, Iterable

Packet = tuple[float, bytes]
Endpoint = tuple[str, int]

RAW_IP = 101
_SYN, _PUSH, _ACK = 2, 8, 16


def ip_packet(source: str, target: str, protocol: int, payload: bytes) -> bytes:
    addresses = ipaddress.ip_address(source).packed + ipaddress.ip_address(target).packed
    if ":" in source:
        return struct.pack("!IHBB", 6 << 28, len(payload), protocol, 64) + addresses + payload
    length = 20 + len(payload)
    return struct.pack("!BBHIBBH", 0x45, 0, length if length < 65536 else 0, 0, 64, protocol, 0) + addresses + payload


class Conversation:
    """Appends its IP packets to `packets`."""

    def __init__(self, packets: list[Packet], client: Endpoint, server: Endpoint, segment_bytes: int = 60000) -> None:
        self._packets = packets
        self._ends = (client, server)
        self._next = [1000, 4_294_967_000]
        self._segment_bytes = segment_bytes

    def open(self, time: float) -> "Conversation":
        for side, flags in enumerate((_SYN, _SYN | _ACK)):
            self._segment(time, side, flags, b"")
            self._next[side] += 1
        return self

    def send(self, time: float, from_client: bool, data: bytes) -> None:
        for at in range(0, len(data), self._segment_bytes):
            self._segment(time, 0 if from_client else 1, _PUSH | _ACK, data[at : at + self._segment_bytes])

    def exchange(self, time: float, request: bytes, reply: bytes, latency: float = 0.00005) -> None:
        self.send(time, True, request)
        self.send(time + latency, False, reply)

    def _segment(self, time: float, side: int, flags: int, data: bytes) -> None:
        (source, source_port), (target, target_port) = self._ends[side], self._ends[1 - side]
        numbers = (self._next[side] % 2**32, self._next[1 - side] % 2**32)
        header = struct.pack("!HHIIBBHI", source_port, target_port, *numbers, 5 << 4, flags, 65535, 0)
        self._packets.append((time, ip_packet(source, target, 6, header + data)))
        self._next[side] += len(data)


def write(
    path: Path,
    packets: Iterable[Packet],
    link_type: int = RAW_IP,
    wrap: Callable[[bytes], bytes] = bytes,
    order: str = "<",
    snap: int = 262144,
) -> Path:
    with path.open("wb") as file:
        file.write(struct.pack(order + "IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, snap, link_type))
        for time, packet in packets:
            frame = wrap(packet)
            stamp = divmod(round(time * 1e6), 1_000_000)
            file.write(struct.pack(order + "IIII", *stamp, min(len(frame), snap), len(frame)) + frame[:snap])
    return path
