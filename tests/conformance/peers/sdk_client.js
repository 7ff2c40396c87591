// Calls the tool `rows` of `ration mcp` through the official SDK, and prints what it saw.
//   node sdk_client.js handshake|stateless RATION
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [era, command] = process.argv.slice(2);
const options = era === "stateless" ? { versionNegotiation: { mode: "auto" } } : {};
const client = new Client({ name: "check", version: "1" }, options);
const problems = [];
client.onerror = (error) => problems.push(error.message);
await client.connect(new StdioClientTransport({ command, args: ["mcp"], env: process.env }));

const call = (args, more) => client.callTool({ name: "rows", arguments: args }, more);
const { tools } = await client.listTools();
const ids = [];
let pages = 0;
for (let offset = 0; offset != null; pages++) {
  const { data, page } = (await call({ count: 3000, offset })).structuredContent;
  ids.push(...data.map((row) => row.id));
  offset = page.nextOffset;
}
const patience = new AbortController();
const onprogress = ({ progress }) => progress > 1 && patience.abort();
const cancelled = await call({ count: -1 }, { signal: patience.signal, onprogress }).then(() => false, () => patience.signal.aborted);
const { isError, structuredContent: failure } = await call({ count: 1 });
const revision = client.getNegotiatedProtocolVersion();
await client.close();
console.log(JSON.stringify({ revision, tools: tools.map((tool) => tool.name), ids, pages, cancelled, isError, failure, problems }));
