// The official SDK as the peer of workflows/calls.lua: node mcp_client.js URL TOOL COUNT CONCURRENCY
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import read from "./read.js";

const [url, name] = process.argv.slice(2);
const [count, concurrency] = process.argv.slice(4).map(Number);

const client = new Client({ name: "peer", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

let sum = 0;
let started = 0;
async function work() {
  while (started < count) {
    const result = await client.callTool({ name, arguments: { id: ++started } });
    sum += read[name](result.structuredContent);
  }
}
await Promise.all(Array.from({ length: concurrency }, work));
process.stdout.write(`${sum}\n`, () => process.exit());
