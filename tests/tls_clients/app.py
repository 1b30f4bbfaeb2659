"""An application that speaks TLS from one thread. It prints "done" once it is ready, and after each line of input.

client PORT COUNT: connection N goes to 127.0.1.N+1. For the line "KEY ROUNDS", each sets KEY:N, gets it ROUNDS times
in turn, and gets it N times at once. For the line "reconnect", each is made anew.
proxy PORT UPSTREAM CERTIFICATE: ends TLS in front of a plain Redis.
"""
import asyncio
import ssl
import sys

from redis.asyncio import Redis


async def proxy(port, upstream, certificate):
    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        from_redis, to_redis = await asyncio.open_connection("127.0.0.1", upstream)
        await asyncio.gather(pump(reader, to_redis), pump(from_redis, writer))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, f"{certificate}.key")
    server = await asyncio.start_server(serve, "127.0.0.1", port, ssl=context)
    print("done", flush=True)
    await server.serve_forever()


async def work(client, index, key, rounds):
    name = f"{key}:{index}"
    await client.set(name, "x" * (100_000 if index == 0 else 100))
    for _ in range(rounds):
        await client.get(name)
    pipeline = client.pipeline(transaction=False)
    for _ in range(index):
        pipeline.get(name)
    await pipeline.execute()


async def client(port, count):
    options = {"port": int(port), "ssl": True, "ssl_cert_reqs": "none", "ssl_check_hostname": False}
    clients = [Redis(host=f"127.0.1.{index + 1}", **options) for index in range(int(count))]
    await asyncio.gather(*(each.ping() for each in clients))
    print("done", flush=True)
    for line in sys.stdin:
        key, *rounds = line.split()
        if key == "reconnect":
            await asyncio.gather(*(each.connection_pool.disconnect() for each in clients))
        else:
            await asyncio.gather(*(work(each, index, key, int(rounds[0])) for index, each in enumerate(clients)))
        print("done", flush=True)


asyncio.run({"client": client, "proxy": proxy}[sys.argv[1]](*sys.argv[2:]))
