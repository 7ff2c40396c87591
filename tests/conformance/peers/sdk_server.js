// A server made with the official SDK: node sdk_server.js stateless|handshake json|sse
// It prints its port, and then the revision of each request.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { McpServer, createMcpHandler, fromJsonSchema } from "@modelcontextprotocol/server";

const [era, replies] = process.argv.slice(2);

function taking(properties) {
  return fromJsonSchema({ type: "object", properties, required: Object.keys(properties) });
}

function makeServer() {
  const server = new McpServer({ name: "peer", version: "1.0.0" });
  server.registerTool("add", { inputSchema: taking({ a: { type: "number" }, b: { type: "number" } }) }, ({ a, b }) => ({
    content: [{ type: "text", text: `${a + b}` }],
    structuredContent: { sum: a + b },
  }));
  server.registerTool(
    "greet",
    { inputSchema: taking({ name: { type: "string", "x-mcp-header": "Name" } }) },
    ({ name }) => ({ content: [{ type: "text", text: `Hello, ${name}` }] }),
  );
  server.registerTool("fail", {}, () => {
    throw new Error("not_found: no such company");
  });
  return server;
}

function withSessions() {
  const sessions = new Map();
  return async (request, response) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        enableJsonResponse: replies === "json",
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: () => console.log("session closed"),
      });
      await makeServer().connect(transport);
    }
    await transport.handleRequest(request, response);
  };
}

const handle =
  era === "stateless"
    ? toNodeHandler(createMcpHandler(makeServer, { legacy: "reject", responseMode: replies }))
    : withSessions();

const listener = createServer((request, response) => {
  console.log(`revision ${request.headers["mcp-protocol-version"]}`);
  handle(request, response);
});
listener.listen(0, "127.0.0.1", () => console.log(`port ${listener.address().port}`));
