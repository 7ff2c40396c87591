// Converts the pages of one paginated call to its output: the selected rows, deduplicated, projected to
// `fields` and limited to `max_rows`; or chunks of text, ready to be concatenated.
#pragma once

#include "request/request.h"

typedef struct RowCollector RowCollector;

// Copies `trim`. `key` is the dotted path of a row's unique key, or NULL; it must outlive the RowCollector.
RowCollector *row_collector_new(const TrimOptions *trim, const char *key);
void row_collector_free(RowCollector *collector);

// The number of rows left before `max_rows`; SIZE_MAX if that is not set.
size_t row_collector_get_remaining(const RowCollector *collector);

// Starts a query. A row that an earlier query returned is dropped too, but is not counted as a duplicate.
void row_collector_start_query(RowCollector *collector);

// How many rows were dropped because an earlier page of this query had them.
int64_t row_collector_get_duplicate_count(const RowCollector *collector);

// `content` is the rows or text at the operation's configured path; a `select` replaces it. `out` is valid as
// long as `response`, and until the next call. If `content` is the JSON null, so is `out`.
bool row_collector_add_page(RowCollector *collector, const Response *response, Slice *content, bool is_last,
                            Slice *out, Error **error);
