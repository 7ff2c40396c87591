// Iterates over every page of an operation, through each part of a `split`. It only builds requests and reads
// responses; its user makes the calls:
//
//     while (pager_get_next_request(pager, &request)) {
//         ... call_start(engine, &request, ...) and wait ...
//         if (!pager_accept_response(pager, call_get_response(call), &page, &error)) ...
//     }
#pragma once

#include "request/request.h"

typedef struct Pager Pager;

// `trim` gives the path of the rows (`select`), the `fields` to keep and the total `max_rows`. Copies what it
// needs. An operation without `pages` has one page. `now` is the current time for the date bounds of `split`.
Pager *pager_new(const Operation *operation, Slice arguments, const TrimOptions *trim, Time now,
                 Error **error);
void pager_free(Pager *pager);

// Fills in the next request, which is valid until pager_accept_response. False when there is none.
bool pager_get_next_request(Pager *pager, CallRequest *request);

// Processes the response to the last request. `page` is its rows as a JSON array or, for paginated text, a
// JSON string. It is valid as long as both `response` and the pager's next request. It may be empty although
// more pages follow, or null for a response with neither rows nor text. A failure ends the iteration.
bool pager_accept_response(Pager *pager, const Response *response, Slice *page, Error **error);

// For a single call: appends to `next` the JSON token of the page after `response` (a cursor, an offset, a
// page number or a URL), or nothing if it is the last.
bool pages_write_next_token(const Operation *operation, Slice arguments, const Response *response,
                            GString *next, Error **error);

// The dotted path of the rows in the operation's responses, or NULL if it names none.
const char *pages_get_rows_path(const Operation *operation);

// Fails with invalid_input if a single call with these arguments would exceed a bound of `split`.
bool split_check(const Operation *operation, Slice arguments, Time now, Error **error);
