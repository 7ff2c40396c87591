// The server side of MCP over newline-delimited JSON-RPC, for both the handshake and the stateless protocol
// versions. An McpServiceHost performs the I/O and executes the tools.
#pragma once

#include "config/workflow_tool.h"
#include "format/json/scan.h"

typedef struct McpService McpService;

// A pending `tools/call` request. mcp_service_respond and mcp_service_fail_request free it.
typedef struct McpRequest McpRequest;

typedef struct {
    // `arguments` match the schema of `tool`. The host must call mcp_service_respond or
    // mcp_service_fail_request, either before it returns or later.
    void (*call)(void *data, McpRequest *request, const WorkflowTool *tool, Slice arguments);
    // The client has cancelled `request`. The host must still respond, and the response is discarded.
    void (*cancel)(void *data, McpRequest *request);
    void (*send)(void *data, Slice line);
    void *data;
} McpServiceHost;

// `tools`, an array of WorkflowTool, must outlive the service.
McpService *mcp_service_new(const GPtrArray *tools, McpServiceHost host);

// No request may be pending.
void mcp_service_free(McpService *service);

// Processes input from the client, in chunks of any size.
void mcp_service_feed(McpService *service, Slice bytes);

// Whether `request` has a progress token and is not cancelled. This is a precondition of
// mcp_service_report_progress.
bool mcp_service_is_progress_requested(const McpRequest *request);
void mcp_service_report_progress(McpRequest *request, const char *message);

// Each sends the response and frees `request`. `members` is the output of mcp/server/tool_response.h.
void mcp_service_respond(McpRequest *request, Slice members);
void mcp_service_fail_request(McpRequest *request, const Error *failure, int64_t run_id);
