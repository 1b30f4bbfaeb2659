"""As replay.js, with redis-py. Arguments: the RESP version, the port."""
import json
import sys

import redis

version, port = map(int, sys.argv[1:])
commands = json.load(sys.stdin)
client = redis.Redis("127.0.0.1", port, client_name="replay", **({"protocol": 3} if version == 3 else {}))
client.response_callbacks.clear()

for words in commands:
    client.execute_command(*words)
for transaction in (False, True):
    pipeline = client.pipeline(transaction)
    for words in commands:
        pipeline.execute_command(*words)
    pipeline.execute()
