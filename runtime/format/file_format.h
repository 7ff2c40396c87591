// Maps file extensions to formats, so that no writer produces a file whose extension names another format.
#pragma once

#include "base/error.h"

// Returns "csv", "tsv", "json" or "jsonl"; or the extension of a document such as "html", or of a format that
// Ration does not write, such as "xlsx". NULL for an unknown extension.
const char *file_format_from_path(const char *path);

// Fails with `code` if the extension of `path` implies a format other than `format`. If `format` is NULL,
// fails only for a format that Ration does not write.
bool file_format_check(const char *path, const char *format, ErrorCode code, Error **error);
