// Verifies, from the pagination hints of a response, that a page for which `pages` finds no successor is the
// last.
#pragma once

#include "paging/hints.h"
#include "paging/pages.h"

typedef struct {
    const Operation *operation; // need not have `pages`
    Slice arguments;
    const Response *response;
    const Page *page;
    int64_t page_count; // up to this one, without an empty one past the end; may be COUNT_UNKNOWN
    bool is_first;      // of the query

    // Hints of the query's first page, if this is a later one. A count that has grown since then is ignored.
    const Hints *first_hints;
    bool is_single_call; // earlier pages are unknown, so counts and positions are ignored
} LastPage;

// Fails with bad_response, and names the member or header, if the response suggests a further page.
bool last_page_verify(const LastPage *last, Error **error);
