// Sends the commands on standard input, first one by one, then pipelined, then in a transaction.
// Arguments: ioredis or node-redis, the RESP version, the port.
import { readFileSync } from "node:fs";
import { argv } from "node:process";
import Redis from "ioredis";
import { createClient } from "redis";

const [library, version, port] = argv.slice(2);
const commands = JSON.parse(readFileSync(0, "utf8"));

const client =
  library === "ioredis"
    ? new Redis(Number(port), "127.0.0.1", { connectionName: "replay" })
    : await createClient({ url: `redis://127.0.0.1:${port}`, RESP: Number(version), name: "replay" }).connect();
const send = (words) => (library === "ioredis" ? client.call(...words) : client.sendCommand(words));

for (const words of commands) await send(words);
await Promise.all(commands.map(send));
await Promise.all([["MULTI"], ...commands, ["EXEC"]].map(send));
await client.quit();
