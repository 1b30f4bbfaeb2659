"""Writes the fuzz targets' first inputs into the folder that is its argument."""
import subprocess
import sys
from pathlib import Path

from testbed import pcap
from testbed.resp import encode

TALKS = """GET k>$1|x;SET k v EX 1 GET>_;MGET a b>*2|$-1|$1|x
MULTI>+OK;MGET a b>+QUEUED;SELECT 1>+QUEUED;EXEC>*2|*2|_|_|+OK
HELLO 3 AUTH u p SETNAME n>%1|+a|:1;CLIENT SETINFO lib-name l>+OK;CLIENT REPLY SKIP>;DEL a>;RESET>+RESET;FLUSHDB>+OK
SUBSCRIBE c>*3|$9|subscribe|$1|c|:1|*3|$7|message|$1|c|$1|x;UNSUBSCRIBE>*3|$11|unsubscribe|$1|c|:0;REPLCONF ACK 1>
EVAL s 1 k>*?|$?|;1|a|;0|,1.5|.;HSCAN h 0>*2|$1|0|*2|$1|a|$1|b;ZRANGE z 0 -1 WITHSCORES>~1|#t;RENAME a b>!3|OOM
XREAD STREAMS a b 0 0>*-1;MIGRATE h 1 k 0 1 AUTH p KEYS a>+OK;MSET a 1 b 2>-ERR x;LTRIM l 0 9>+OK
BLPOP l 0>*-1;PSYNC ? -1>+FULLRESYNC"""

for number, talk in enumerate(TALKS.replace("|;", "|\0").splitlines()):
    packets = []
    conversation = pcap.Conversation(packets, ("10.0.0.1", 40000), ("10.0.0.2", 6379)).open(0)
    segments = b""
    for request, reply in (turn.split(">") for turn in talk.split(";")):
        sent = encode(*request.split()), (reply + "|").lstrip("|").replace("|", "\r\n").replace("\0", ";").encode()
        conversation.exchange(0, *sent)
        segments += b"\x00%s\xff\x01%s\xff" % sent
    inputs = {
        "frames": b"\0" + b"".join(bytes([len(packet), 0]) + packet for _, packet in packets),
        "resp": b"\1" + segments,
    }
    for target, data in inputs.items():
        Path(sys.argv[1], target).mkdir(parents=True, exist_ok=True)
        Path(sys.argv[1], target, f"seed{number}").write_bytes(data)

RULES = b"""hot: {qps: 3k, share: 30%, bytes_per_second: 10MB}
hold: 1m30s
rules: [{name: a, prefix: "p:", count: 20, window: 2s}]
servers: [{match: "*:6379", ignore: [{key: k}], patterns: ["u:*"]}]"""
# The wrapper that the TLS probes look through, in the smallest object that has the two symbols.
WRAPPER = """.globl SSL_read, SSL_write; .type SSL_read, @function; .type SSL_write, @function
SSL_read: SSL_write:
.byte 0x48, 0x83, 0xec, 0x18, 0x48, 0x89, 0xe1, 0x48, 0x63, 0xd2, 0xe8, 2, 0, 0, 0, 0x85, 0xc0, 0x55
"""
folder = Path(sys.argv[1], "text")
folder.mkdir(exist_ok=True)
subprocess.run(["as", "-o", folder / "object"], input=WRAPPER.encode(), check=True)
name = "u:{a@b.co}:+1 555 010 9999:0f8c2b1e-55aa-4b6e-9d53-1c2d3e4f5a6b:eyJhbGci.eyJzdWIi.c2ln:é".encode()
for kind, data in enumerate((name, b"1,500.5 KiB", RULES, (folder / "object").read_bytes())):
    (folder / f"seed{kind}").write_bytes(bytes([kind]) + data)
