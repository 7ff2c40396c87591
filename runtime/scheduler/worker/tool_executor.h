// Executes the MCP tool calls of a client. Each call either starts a run in a worker process (see
// scheduler/worker/worker_process.h), or returns a page of the result that an earlier run stored.
#pragma once

#include "base/context.h"
#include "db/store.h"
#include "mcp/server/mcp_service.h"
#include "net/loop.h"

// The run attribute (see store/runs/run_attributes.h) in which a tool's run stores its result.
#define RESULT_ATTRIBUTE "result"

// Like workflow_tools_read, but also appends to `errors` for an unreadable script, and for a default value
// that its parameter's schema rejects.
GPtrArray *tool_executor_validate_tools(const Config *config, GPtrArray *errors);

typedef struct ToolExecutor ToolExecutor;

// All four arguments must outlive the executor.
ToolExecutor *tool_executor_new(const Context *context, Loop *loop, Store *store, const Config *config);

// The executor must be idle.
void tool_executor_free(ToolExecutor *executor);

// The callbacks of an McpServiceHost.
void tool_executor_submit(void *executor, McpRequest *request, const WorkflowTool *tool, Slice arguments);
void tool_executor_cancel(void *executor, McpRequest *request);

// Call after each loop iteration. Responds to the finished calls, and starts queued calls in the free slots.
void tool_executor_poll(ToolExecutor *executor);

// Stops every call. Each fails with `cancelled` unless it completes first.
void tool_executor_cancel_all(ToolExecutor *executor);

bool tool_executor_is_idle(const ToolExecutor *executor);
