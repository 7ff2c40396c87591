// Parses the pagination data of one response: its rows, the total row count and the next-page token.
#pragma once

#include "config/paging.h"
#include "request/request.h"

enum { COUNT_UNKNOWN = -1 };

typedef struct {
    Slice content;      // a JSON array, or a JSON string of text
    Slice location;     // the part of the response that holds it, which may be a null
    int64_t row_count;  // text is one row, unless it is empty
    int64_t total;      // may be COUNT_UNKNOWN
    int64_t end_offset; // rows of the query up to the end of this page; may be COUNT_UNKNOWN
} Page;

// The number of rows before the page that `arguments` request, or COUNT_UNKNOWN.
int64_t page_get_start_offset(const Operation *operation, Slice arguments);

// Parses the response to `arguments`, for an operation that has `pages`; `start` rows precede it. Appends to
// `next` as pages_write_next_token does.
bool page_read(const Operation *operation, Slice arguments, const Response *response, int64_t start,
               Page *page, GString *next, Error **error);

// Whether the value at `pages.next` is a next-page token: null, false and "" are not.
bool page_is_token(Slice value);

// Appends the offset or page number that follows `page`. Requires pages_are_counted.
bool page_write_next_position(const Operation *operation, Slice arguments, const Page *page, GString *next,
                              Error **error);

// Fails if a response with null for its rows reports a failure.
bool page_check_null_rows(const Response *response, Error **error);

// Fails if the response matches an entry of `pages.reject`.
bool page_check_reject_rules(const Pages *pages, const Response *response, Error **error);

// Whether pagination is by offset or page number, so that a row added or removed meanwhile shifts the pages.
bool pages_are_counted(const Pages *pages);
