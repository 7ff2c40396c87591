// Serializes the response of a workflow that is served as an MCP tool: one page of its result, or its error.
// Each function appends the members of a `tools/call` result, which contain the payload twice: as structured
// content and as text.
#pragma once

#include "format/json/scan.h"

// Leaves space for the JSON-RPC envelope, so that the complete message is under 40,000 bytes.
enum { MAX_TOOL_RESPONSE_BYTES = 39000 };

// Appends the page of the validated JSON value `result` that starts at `offset`. Fails with invalid_input if
// `offset` is past the end.
bool tool_response_write_page(GString *out, Slice result, int64_t run_id, size_t offset, Error **error);

// `run_id` is 0 if no run was started.
void tool_response_write_failure(GString *out, const Error *failure, int64_t run_id);
