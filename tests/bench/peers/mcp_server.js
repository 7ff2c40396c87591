// The least that an MCP server can do, so that the clients set the pace: node mcp_server.js QUOTE_FILE FACTS_FILE
// It prints its port, and answers in JSON at /json and with an event stream at /sse.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const [quote, facts] = process.argv.slice(2).map((file) => readFileSync(file, "utf8"));
const inputSchema = { type: "object", properties: { id: { type: "integer" } }, required: ["id"] };
const tools = ["quote", "facts"].map((name) => ({ name, inputSchema, annotations: { readOnlyHint: true } }));

const results = {
  initialize: ({ protocolVersion }) =>
    JSON.stringify({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "bench", version: "1" } }),
  "tools/list": () => JSON.stringify({ tools }),
  "tools/call": ({ name, arguments: { id } }) =>
    `{"content":[],"structuredContent":${name === "quote" ? quote.replace("$arg_id", id) : facts}}`,
};

function answer(request, response, body) {
  const { id, method, params } = JSON.parse(body);
  if (!results[method]) return response.writeHead(id === undefined ? 202 : 400).end();
  const message = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${results[method](params)}}`;
  const streams = request.url === "/sse";
  response.setHeader("Content-Type", streams ? "text/event-stream" : "application/json");
  response.end(streams ? `event: message\ndata: ${message}\n\n` : message);
}

const server = createServer((request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  let body = "";
  request.on("data", (bytes) => (body += bytes)).on("end", () => answer(request, response, body));
});
server.listen(0, "127.0.0.1", () => console.log(`port ${server.address().port}`));
