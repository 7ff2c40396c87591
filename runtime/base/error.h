// The one error type. A function that can fail takes `Error **error` last and returns false or NULL;
// the caller then owns the error. Passing NULL discards it.
#pragma once

#include <stdbool.h>

#include "base/time.h"

typedef enum {
    ERROR_RATE_LIMITED,
    ERROR_SOURCE_RATE_LIMITED,
    ERROR_DAILY_ALLOWANCE_USED,
    ERROR_OUT_OF_CREDITS,
    ERROR_BUDGET_EXCEEDED,
    ERROR_SERVICE_UNAVAILABLE,
    ERROR_SOURCE_UNAVAILABLE,
    ERROR_TIMEOUT,
    ERROR_INVALID_INPUT,
    ERROR_AMBIGUOUS,
    ERROR_NOT_FOUND,
    ERROR_NOT_SAVED,
    ERROR_UNAUTHORIZED,
    ERROR_ACCESS_REVOKED,
    ERROR_FORBIDDEN,
    ERROR_RESULT_TOO_LARGE,
    ERROR_BAD_RESPONSE,
    ERROR_OUTCOME_UNKNOWN,
    ERROR_CANCELLED,
    ERROR_NOT_RECORDED,
    ERROR_RESUME_DIVERGED,
    ERROR_INVALID_CONFIG, // the configuration, the environment or the command line
    ERROR_STORE_FAILED,
    ERROR_SCRIPT_FAILED, // only in the record of a run: a Lua error without a code
    ERROR_CODE_COUNT
} ErrorCode;

// Owns its strings. Unknown fields are NULL or 0.
typedef struct {
    ErrorCode code;
    char *message; // one line: the cause, and what to do next
    char *provider;
    char *operation;
    char *provider_code;
    char *limit;
    char *details; // JSON text
    int status;
    int attempts;
    bool charged;
    Duration retry_after;
} Error;

Error *error_new(ErrorCode code, const char *format, ...) G_GNUC_PRINTF(2, 3);
Error *error_copy(const Error *error);
void error_free(Error *error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Error, error_free)

// Creates an array that owns its errors, for a parser that continues after each error.
GPtrArray *error_list_new(void);

// Moves `error` to `*out`, or frees it if `out` is NULL. Always returns false.
static inline bool error_propagate(Error **out, Error *error) {
    if (out)
        *out = error;
    else
        error_free(error);
    return false;
}

// `return fail(error, CODE, "format", ...)` from a function that returns bool.
#define fail(out, ...) error_propagate(out, error_new(__VA_ARGS__))

// Prepend or append to the message. Both accept a NULL `error`.
void error_prefix(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);
void error_append(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

// Appends to the message the entry of `names` that is closest to `input`, or a list of `names` if none is
// close. Returns `error`.
Error *error_append_suggestion(Error *error, const char *input, const char *const *names);

// Sets `provider` and `operation` and prefixes the message with them, unless `error` already has a provider.
void error_set_operation(Error *error, const char *provider, const char *operation);

const char *error_code_get_name(ErrorCode code); // "rate_limited"
bool error_code_parse(const char *name, ErrorCode *out);

// Whether the same call may succeed if it is retried later.
bool error_code_is_retryable(ErrorCode code);

// Whether `code` means that a quota is exhausted: the run exits with status 75, and `map` never collects the
// error.
bool error_code_is_quota(ErrorCode code);
