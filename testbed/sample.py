"""The capture behind the manual's samples: python3 -m testbed.sample FILE"""
import sys
from pathlib import Path

from testbed import pcap
from testbed.resp import bulk, encode

START = 1_772_334_000  # 2026-03-01 03:00 UTC


def write(path: Path) -> Path:
    """For 20 s, `web` reads profiles. From the fifth on, `checkout` reads one product 4,000 times a second."""
    packets: list[pcap.Packet] = []
    web, checkout = (
        pcap.Conversation(packets, (address, 40000), ("10.0.0.5", 6379)).open(START)
        for address in ("10.0.1.7", "10.0.1.8")
    )
    web.exchange(START, encode("CLIENT", "SETNAME", "web"), b"+OK\r\n")
    checkout.exchange(START + 0.001, encode("CLIENT", "SETNAME", "checkout"), b"+OK\r\n")
    for step in range(1, 2000):
        time = START + step / 100 + 0.005
        profiles = (encode("GET", f"user:{(step * 100 + each) % 1999}:profile") for each in range(100))
        web.exchange(time, b"".join(profiles), bulk(b"x" * 100) * 100)
        if step >= 500:
            checkout.exchange(time + 0.001, encode("GET", "product:42") * 40, bulk(b"x" * 200) * 40)
    return pcap.write(path, packets)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
