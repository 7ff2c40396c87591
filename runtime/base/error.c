#include "base/error.h"

#include "base/text.h"

enum { MAX_LISTED_CHOICES = 12 };

static const struct {
    const char *name;
    bool retryable;
    bool quota;
} CODES[ERROR_CODE_COUNT] = {
    [ERROR_RATE_LIMITED] = {"rate_limited", .retryable = true, .quota = true},
    [ERROR_SOURCE_RATE_LIMITED] = {"source_rate_limited", .retryable = true, .quota = true},
    [ERROR_DAILY_ALLOWANCE_USED] = {"daily_allowance_used", .quota = true},
    [ERROR_OUT_OF_CREDITS] = {"out_of_credits", .quota = true},
    [ERROR_BUDGET_EXCEEDED] = {"budget_exceeded", .quota = true},
    [ERROR_SERVICE_UNAVAILABLE] = {"service_unavailable", .retryable = true},
    [ERROR_SOURCE_UNAVAILABLE] = {"source_unavailable", .retryable = true},
    [ERROR_TIMEOUT] = {"timeout", .retryable = true},
    [ERROR_INVALID_INPUT] = {.name = "invalid_input"},
    [ERROR_AMBIGUOUS] = {.name = "ambiguous"},
    [ERROR_NOT_FOUND] = {.name = "not_found"},
    [ERROR_NOT_SAVED] = {.name = "not_saved"},
    [ERROR_UNAUTHORIZED] = {.name = "unauthorized"},
    [ERROR_ACCESS_REVOKED] = {.name = "access_revoked"},
    [ERROR_FORBIDDEN] = {.name = "forbidden"},
    [ERROR_RESULT_TOO_LARGE] = {.name = "result_too_large"},
    [ERROR_BAD_RESPONSE] = {.name = "bad_response"},
    [ERROR_OUTCOME_UNKNOWN] = {.name = "outcome_unknown"},
    [ERROR_CANCELLED] = {.name = "cancelled"},
    [ERROR_NOT_RECORDED] = {.name = "not_recorded"},
    [ERROR_RESUME_DIVERGED] = {.name = "resume_diverged"},
    [ERROR_INVALID_CONFIG] = {.name = "invalid_config"},
    [ERROR_STORE_FAILED] = {.name = "store_failed"},
    [ERROR_SCRIPT_FAILED] = {.name = "script_failed"},
};

Error *error_new(ErrorCode code, const char *format, ...) {
    Error *error = g_new0(Error, 1);
    va_list args;
    va_start(args, format);
    error->code = code;
    error->message = g_strdup_vprintf(format, args);
    va_end(args);
    return error;
}

Error *error_copy(const Error *error) {
    Error *copy = g_memdup2(error, sizeof *error);
    copy->message = g_strdup(error->message);
    copy->provider = g_strdup(error->provider);
    copy->operation = g_strdup(error->operation);
    copy->provider_code = g_strdup(error->provider_code);
    copy->limit = g_strdup(error->limit);
    copy->details = g_strdup(error->details);
    return copy;
}

void error_free(Error *error) {
    if (!error)
        return;
    g_free(error->message);
    g_free(error->provider);
    g_free(error->operation);
    g_free(error->provider_code);
    g_free(error->limit);
    g_free(error->details);
    g_free(error);
}

GPtrArray *error_list_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)error_free);
}

G_GNUC_PRINTF(3, 0)
static void extend_message(Error *error, bool is_prefix, const char *format, va_list args) {
    if (!error)
        return;
    g_autofree char *old = error->message;
    g_autofree char *added = g_strdup_vprintf(format, args);
    error->message = is_prefix ? g_strconcat(added, old, NULL) : g_strconcat(old, added, NULL);
}

void error_prefix(Error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    extend_message(error, true, format, args);
    va_end(args);
}

void error_append(Error *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    extend_message(error, false, format, args);
    va_end(args);
}

Error *error_append_suggestion(Error *error, const char *input, const char *const *names) {
    const char *closest = text_find_closest(input, names);
    if (closest) {
        error_append(error, "; did you mean `%s`?", closest);
        return error;
    }
    size_t count = 0;
    for (; names[count] && count < MAX_LISTED_CHOICES; count++)
        error_append(error, "%s%s", count ? ", " : "; choose from ", names[count]);
    if (names[count])
        error_append(error, ", …");
    return error;
}

void error_set_operation(Error *error, const char *provider, const char *operation) {
    if (error->provider)
        return;
    error->provider = g_strdup(provider);
    error->operation = g_strdup(operation);
    error_prefix(error, "%s.%s: ", provider, operation);
}

const char *error_code_get_name(ErrorCode code) {
    return CODES[code].name;
}

bool error_code_parse(const char *name, ErrorCode *out) {
    for (ErrorCode code = 0; code < ERROR_CODE_COUNT; code++) {
        if (g_ascii_strcasecmp(CODES[code].name, name) == 0) {
            *out = code;
            return true;
        }
    }
    return false;
}

bool error_code_is_retryable(ErrorCode code) {
    return CODES[code].retryable;
}

bool error_code_is_quota(ErrorCode code) {
    return CODES[code].quota;
}
