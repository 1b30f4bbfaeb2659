// As app.py, with ioredis or node-redis in place of "client".
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { argv, exit, stdin, stdout } from "node:process";
import { createInterface } from "node:readline";
import { createServer } from "node:tls";
import Redis from "ioredis";
import { createClient } from "redis";

const [mode, port, ...rest] = argv.slice(2);

function proxy(upstream, certificate) {
  const files = { cert: readFileSync(certificate), key: readFileSync(`${certificate}.key`) };
  createServer(files, (socket) => socket.pipe(connect(Number(upstream), "127.0.0.1")).pipe(socket)).listen(
    Number(port),
    "127.0.0.1",
    () => stdout.write("done\n"),
  );
}

async function open(index) {
  const place = { host: `127.0.1.${index + 1}`, port: Number(port) };
  const client =
    mode === "ioredis"
      ? new Redis({ ...place, tls: { rejectUnauthorized: false }, lazyConnect: true })
      : createClient({ socket: { ...place, tls: true, rejectUnauthorized: false } });
  await client.connect();
  return client;
}

async function work(client, index, key, rounds) {
  await client.set(`${key}:${index}`, "x".repeat(index === 0 ? 100_000 : 100));
  for (let round = 0; round < rounds; round++) await client.get(`${key}:${index}`);
  await Promise.all(Array.from({ length: index }, () => client.get(`${key}:${index}`)));
}

async function clients(count) {
  const openAll = () => Promise.all(Array.from({ length: Number(count) }, (_, index) => open(index)));
  let all = await openAll();
  stdout.write("done\n");
  for await (const line of createInterface({ input: stdin })) {
    const [key, rounds] = line.split(" ");
    if (key === "reconnect") {
      await Promise.all(all.map((client) => client.quit()));
      all = await openAll();
    } else {
      await Promise.all(all.map((client, index) => work(client, index, key, Number(rounds))));
    }
    stdout.write("done\n");
  }
  exit();
}

await (mode === "proxy" ? proxy : clients)(...rest);
