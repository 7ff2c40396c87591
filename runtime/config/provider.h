// The parsed model of a provider: validated, with defaults applied, and immutable. An omitted optional field
// is NULL or 0. Lists of strings are NULL-terminated.
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "secrets/secrets.h"

typedef enum {
    LIMIT_CLOCK,      // {max, per}
    LIMIT_ROLLING,    // {max, within}
    LIMIT_CREDITS,    // {credits}
    LIMIT_CONCURRENT, // {concurrent}
} LimitKind;

// The `span` of `per: month`, which is also the maximum span.
#define CALENDAR_MONTH (31 * DAY + 1)

// The unit of a reset header.
typedef enum { RESET_AUTO, RESET_SECONDS, RESET_EPOCH, RESET_EPOCH_MS } ResetUnit;

// How to read a limit's usage from the provider: dotted paths in the response of an operation.
typedef struct {
    char *operation;
    char *arguments; // a JSON object
    char *remaining; // this or `used`
    char *used;
    char *max;
} LimitSync;

typedef struct {
    char *name;
    LimitKind kind;
    int64_t max;
    bool is_unknown; // a balance that has no `max` until it is set
    Duration span;   // `per` or `within`
    GTimeZone *zone; // of a clock window; NULL is UTC
    char *distinct;  // an argument's name, or "@machine"
    char *machine;   // the identity of this machine
    char **operation_names;
    bool across_accounts;
    bool is_shared; // with other clients, so less may remain than the ledger records
    bool uses_rate_headers;
    bool counts_all; // also counts unbilled statuses and MCP handshakes
    LimitSync sync;
    ErrorCode code; // the error code of a call that this limit denies
} Limit;

static inline bool limit_has_window(const Limit *limit) {
    return limit->kind == LIMIT_CLOCK || limit->kind == LIMIT_ROLLING;
}

// Whether `limit` is a window that counts every call, regardless of its operation and arguments.
static inline bool limit_counts_every_call(const Limit *limit) {
    return limit_has_window(limit) && !limit->operation_names && !limit->distinct;
}

typedef struct {
    const Limit *limit;
    int64_t amount;
    int64_t required_balance; // must remain for admission; positive, and at least `amount`
} Cost;

// A kind of asynchronous job at the provider, which continues after the request that starts it.
typedef struct {
    char *name;
    char **start; // operations
    char *id;     // a dotted path in their responses
    char **poll;
    char *argument; // the poll argument that takes the id
    char *state;    // a dotted path in start and poll responses
    char **done;
    char **failed;
    Duration max_duration;
} RemoteJob;

// One entry of `errors`. It matches a response that meets every condition that is set.
typedef struct {
    int status;
    char *body;   // text that the body contains
    char *field;  // a dotted path to a value other than null, false, "", [] and {}; `*` is any item
    char *header; // a header that is present
    char *equals; // the text of that field or header
    ErrorCode code;
    char *hint;          // what to do next; must be last in the error message
    Duration pause;      // the delay to use if the response specifies none
    bool is_exponential; // `pause` doubles with each attempt
    const Limit *limit;  // the limit that was exceeded: only the calls that it covers are paused
} ErrorRule;

// A header whose value may contain an unexpanded ${NAME}.
typedef struct {
    char *name;
    char *value;
    char *source_location; // "ration.yaml:7", for errors
} HeaderSetting;

typedef enum { AUTH_NONE, AUTH_BEARER, AUTH_HEADER, AUTH_QUERY, AUTH_BASIC, AUTH_OAUTH } AuthKind;

typedef struct {
    char *client_id; // this and the secret may contain an unexpanded ${NAME}
    char *client_secret;
    char *client_metadata_url;
    char *issuer;
    char **scopes;
    uint16_t callback_port;
} OAuthSettings;

typedef struct {
    AuthKind kind;
    char *name;  // of the header or query parameter
    char *value; // may contain an unexpanded ${NAME}; for basic, "user:password"
    char *source_location;
    OAuthSettings oauth;
} Auth;

typedef enum { FORMAT_AUTO, FORMAT_JSON, FORMAT_TEXT } ResponseFormat;

typedef struct Pages Pages; // config/paging.h
typedef struct Split Split;

typedef struct CachePolicy CachePolicy; // config/cache_policy.h

// A name that the provider has not published.
typedef struct {
    char *key;
    char *name;
} AssumedName;

typedef struct Provider Provider;

typedef struct {
    const Provider *provider;
    char *name;
    char *description;
    char *tool;         // the server's name for an MCP tool, which is a POST to `mcp` with an empty path
    const char *method; // "GET", "POST", "PUT", "PATCH", "DELETE" or "HEAD"
    const char *base;   // the provider's `url` or the chosen host, without a final slash
    char *path; // starts with /; may contain {name}, {name:010} (zero-padded) or {+name} (keeps slashes)
    bool is_path_unknown; // `path` is then "/NAME", which is sent only to a mock provider
    char *defaults;       // a JSON object of default arguments, including the provider's
    GArray *headers;      // of HeaderSetting, the provider's included
    GArray *costs;        // of Cost: every limit that a call is charged to
    bool is_free;         // `cost: 0`
    bool refund_failure;
    const RemoteJob *started_job;
    const RemoteJob *polled_job;
    bool is_idempotent;
    bool is_idempotent_if_annotated; // a tool without `safe`: the server's annotations decide
    ResponseFormat format;
    Duration timeout;
    const CachePolicy *cache;
    Pages *pages;
    Split *split;
} Operation;

struct Provider {
    char *name;
    char *description;
    char *url;    // the main URL, without a final slash; with the name, it identifies the provider's counters
    char *mcp;    // the URL of its MCP server, as written. Without a `url`, the main URL is made from it.
    char **bases; // `url`, every host, and `mcp`
    char **origins; // those of `bases`, as from url_get_origin; the credential is sent only to these
    char *account;
    AssumedName *assumed; // terminated by an entry with a NULL key
    Auth auth;
    Secrets *secrets; // in its URLs, paths and defaults
    char *ca_file;
    char *proxy;
    size_t max_response_bytes;
    int max_attempts;
    Duration retry_base;
    ResetUnit reset_unit;
    GArray *unbilled_statuses; // of int
    GPtrArray *limits;         // of Limit, in the order written
    GPtrArray *remote_jobs;    // of RemoteJob
    GArray *error_rules;       // of ErrorRule
    GPtrArray *cache_policies;
    Pages *pages;          // the default for operations without `pages`
    GPtrArray *operations; // of Operation, in the order written
    // The operation for a URL under one of `bases` that matches no other: a GET named "http" with the path
    // "/", charged to the limits that have no `only`.
    Operation *fallback_operation;

    // With `mcp`:
    bool is_mcp_unknown; // `mcp` is then a placeholder URL, and is not in `bases`
    bool tools_are_idempotent, tools_are_non_idempotent; // from the provider's `safe`
    Operation *tool_list;       // free; returns the array of tools, and handshakes are attributed to it
    GHashTable *implicit_tools; // by name: the operations that provider_get_tool has created
};

// Each returns NULL if there is none named `name`. The last also sets `error`.
const Operation *provider_get_operation(const Provider *provider, const char *name);
const Limit *provider_get_limit(const Provider *provider, const char *name);
const Limit *provider_require_limit(const Provider *provider, const char *name, Error **error);

// Returns the amount that one call of `operation` is charged to `limit`.
int64_t operation_get_cost(const Operation *operation, const Limit *limit);

// Whether `operation` is an MCP tool or `tools/list`.
static inline bool operation_is_mcp(const Operation *operation) {
    return operation->tool || operation == operation->provider->tool_list;
}

// Returns the operation for the MCP tool that the server calls `name`, creating a default one if none is
// configured. The server need not have that tool. NULL if the provider has no `mcp`.
const Operation *provider_get_tool(const Provider *provider, const char *name);

// Whether `tool` is idempotent, according to its configuration and its `definition` in the server's list.
bool tool_is_idempotent(const Operation *tool, Slice definition);

// Whether `annotation`, such as "readOnlyHint", is true in `definition`.
bool tool_has_annotation(Slice definition, const char *annotation);

// Returns the entry `name` of `operations`, or else the tool `name`. NULL if there is no such entry and no
// `mcp`.
const Operation *provider_get_operation_or_tool(const Provider *provider, const char *name);

// Returns a new error for the unknown operation `name`, which suggests the most similar name.
Error *provider_create_unknown_operation_error(const Provider *provider, const char *name, ErrorCode code);
