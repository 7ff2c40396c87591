// Parses the `tools` section of the configuration: the workflows that are served as MCP tools.
#pragma once

#include "config/config.h"

// The paging arguments that every tool accepts in addition to its own.
#define WORKFLOW_TOOL_OFFSET_ARGUMENT "offset"
#define WORKFLOW_TOOL_RUN_ARGUMENT "run"
bool workflow_tool_is_paging_argument(const char *argument);

typedef struct {
    char *name;
    char *description;
    char *script;            // this and the next two are absolute paths
    char *file;              // the configuration file that defines the tool
    char *working_directory; // the directory of `file`
    char *source_location;   // "ration.yaml:7"
    char *schema;            // the JSON Schema of its arguments, with their defaults
    GStrv fixed_params;      // parameters that the client cannot set, in the format of --param
    Duration timeout;
    size_t memory_limit_bytes;
    Duration max_wait;
    int64_t max_calls; // -1 for no limit
    bool is_read_only;
} WorkflowTool;

// Returns an array of WorkflowTool, sorted by name. An invalid tool is omitted, and its errors are added to
// `errors`.
GPtrArray *workflow_tools_read(const Config *config, GPtrArray *errors);

// NULL if there is none of that name.
const WorkflowTool *workflow_tools_find(const GPtrArray *tools, const char *name);
