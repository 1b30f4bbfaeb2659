// A healthy BullMQ application: node jobs.js PORT JOBS_PER_SECOND
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { Queue, Worker } from "bullmq";

const [port, rate] = process.argv.slice(2).map(Number);
const named = (connectionName) => ({ connection: { host: "127.0.0.1", port, connectionName } });
const queue = new Queue("mail", named("mail-api"));
let waiting = 0;
new Worker("mail", async () => void waiting--, { ...named("mail-worker"), concurrency: 50 });

for (let next = Date.now(); ; await setTimeout(Math.max((next += 20) - Date.now(), 0))) {
  // On a slow machine the producer waits for the worker, so that no backlog builds up.
  if (waiting > 500) continue;
  for (let job = 0; job < rate / 50; job++, waiting++) queue.add("send", { to: job }, { removeOnComplete: true });
}
