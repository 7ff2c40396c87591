// The peer of workflows/calls.lua: node undici.js URL OPERATION COUNT CONCURRENCY
import PQueue from "p-queue";
import pRetry from "p-retry";
import { Pool } from "undici";
import read from "./read.js";

const [url, operation] = process.argv.slice(2);
const [count, concurrency] = process.argv.slice(4).map(Number);

const pool = new Pool(url, { connections: concurrency });
const queue = new PQueue({ concurrency, intervalCap: 1_000_000, interval: 86_400_000 });

async function get(id) {
  const { statusCode, body } = await pool.request({ method: "GET", path: `/${operation}?id=${id}` });
  if (statusCode !== 200) {
    await body.dump();
    throw new Error(`status ${statusCode}`);
  }
  return body.json();
}

let sum = 0;
for (let id = 1; id <= count; id++) {
  // Keeps the queue short, and so the memory small.
  if (queue.size >= 4 * concurrency) await queue.onSizeLessThan(concurrency);
  queue.add(async () => {
    const reply = await pRetry(() => get(id), { retries: 4 });
    sum += read[operation](reply);
  });
}
await queue.onIdle();
process.stdout.write(`${sum}\n`, () => process.exit());
