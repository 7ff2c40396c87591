// Extracts the data or the error from the result of a `tools/call`.
#pragma once

#include "format/json/scan.h"

// The members of a result. Absent members are empty.
typedef struct {
    Slice json, type, content, structured;
    bool is_error;
} ToolResult;

ToolResult tool_result_parse(Slice value);

// Sets `*data` to the data of a successful result: a slice of `result`, or of `buffer` if it has to be
// assembled. Returns true if the data is JSON, false if it is text.
bool tool_result_extract_data(const ToolResult *result, GString *buffer, Slice *data);

// Each appends a failure object: one JSON object that merges all error details of a failed result or of a
// JSON-RPC `error`.
void tool_result_write_failure(GString *out, const ToolResult *result);
void tool_result_write_rpc_failure(GString *out, Slice error);

// Map a failure object to an ErrorCode: the first by the name of a code that it contains (false if there is
// none), the second by its numeric JSON-RPC code.
bool tool_failure_parse_code(Slice failure, ErrorCode *out);
ErrorCode tool_failure_map_rpc_code(Slice failure);

// Appends `failure` with a `candidates` member that lists the CIKs in its message. An existing `candidates`
// member is preserved.
void tool_failure_write_with_candidates(GString *out, Slice failure);
