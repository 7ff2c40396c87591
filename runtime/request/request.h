// The request and the response of a call, as plain data. engine/call.h turns one into the other.
#pragma once

#include "config/provider.h"
#include "format/json/trim.h"
#include "store/runs/unreplayed_calls.h"

// U+FFFC. In a call's arguments it is a placeholder for a value from a response that was not fetched.
#define PLACEHOLDER_MARKER "\xef\xbf\xbc"

// call_start copies what it needs, so the request need not outlive it.
typedef struct {
    // With `operation` alone, the request is built from `arguments`. With `url` too (a next page), it goes to
    // that URL under the operation's policy. With `url` alone, it is charged to whatever the URL matches.
    const Operation *operation;
    const char *url;
    Slice arguments; // a JSON object with sorted keys, or empty; with `url` alone, added to its query

    // With `url` alone:
    const char *method;         // NULL is GET
    const char *const *headers; // "Name: value", NULL-terminated
    // Sent instead of `headers`, with numbers as plain decimals; the journal key still uses `headers`. May be
    // NULL.
    const char *const *sent_headers;
    Slice body;
    bool is_idempotent; // may be repeated, whatever its method

    Duration timeout; // for each attempt; 0 is the operation's
    bool refresh;     // sends the request even if the cache entry is fresh
    TrimOptions trim;
    const char *download; // path of the file for the response body; see engine/stages/download.h
    bool may_lack_file;   // a resume replays the download even if `download` does not exist

    TaskId task;        // that makes the call
    TaskId parent_task; // that waits for it in ration.with_timeout, or else `task`
} CallRequest;

// Valid until its call is freed.
typedef struct {
    int status;
    Slice headers;       // see net/headers.h
    const char *url;     // final URL after redirects, without the credential
    bool is_json;        // else `body` and `data` are text. An empty body is the JSON null.
    Slice body;          // untrimmed; validated if it is JSON
    Slice data;          // `body` after `trim`. Both point into NUL-terminated strings.
    bool is_placeholder; // in a plan: a placeholder for a response that was not fetched
    bool is_trimmed;
    size_t next_offset;
    const char *source; // "network", "cache", "revalidated", "joined", "file" or "stale"
    Duration age;
    int attempts;
    int64_t journal_entry; // entry number, the same in every execution; 0 without a journal
} Response;
