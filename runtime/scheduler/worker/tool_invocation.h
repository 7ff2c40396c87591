// The parsed arguments of one MCP tool call, and the lookup or creation of its run in the store.
#pragma once

#include "base/context.h"
#include "config/workflow_tool.h"
#include "store/runs/runs.h"

typedef struct {
    const WorkflowTool *tool;
    GStrv params;   // the arguments and defaults, as --param takes them
    char *identity; // equal for calls with the same tool and parameters
    size_t offset;
    int64_t run; // the `run` argument, or 0
} ToolInvocation;

// `arguments` must be valid under the tool's schema.
ToolInvocation tool_invocation_parse(const WorkflowTool *tool, Slice arguments);
void tool_invocation_clear(ToolInvocation *invocation);

// Sets `completed_run` to the id of the run whose result is requested. It stays 0 if the workflow must run,
// which never happens with a nonzero `offset`.
bool tool_invocation_find_completed_run(const ToolInvocation *invocation, Store *store,
                                        int64_t *completed_run, Error **error);

// Stores and returns a run for a worker to execute: a new one, or the one that `run` names.
Run *tool_invocation_prepare_run(const ToolInvocation *invocation, Store *store, const Context *context,
                                 Error **error);

// Called in the worker. Adds the tool's `fixed` parameters to `run`; they are not stored earlier because they
// may be secrets.
void tool_invocation_add_fixed_params(const WorkflowTool *tool, Run *run);
