// Finds pagination hints: JSON members and headers whose names indicate that a response is one page of
// several, independently of the operation's `pages`. It skips the rows and everything in `pages.ignore`.
#pragma once

#include "request/request.h"

typedef enum {
    HINT_MORE,       // a flag that says that pages remain
    HINT_END,        // a flag that says that none remain
    HINT_NEXT,       // a value that only a next page explains
    HINT_CURSOR,     // a position, which a last page may state too
    HINT_ROW_COUNT,  // of the whole result
    HINT_PAGE_COUNT, // likewise
    HINT_KIND_COUNT,
} HintKind;

typedef struct {
    char *name; // a path or a header's name; NULL if the response has no hint of this kind
    bool is_header;
    int64_t count; // for the count kinds: the largest value in the response
} Hint;

typedef struct {
    Hint by_kind[HINT_KIND_COUNT];
} Hints;

// `rows` is the part of the response body that holds the rows or the text. A cursor that equals one of
// `arguments` is not a hint.
Hints hints_find(const Operation *operation, Slice arguments, const Response *response, Slice rows);

void hints_clear(Hints *hints);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hints, hints_clear)

// Whether `path` refers to a previous page.
bool hints_is_backward(const char *path);
