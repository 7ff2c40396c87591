// Formats an error response as a one-line Error that quotes the provider's message, if there is one.
#include "base/text.h"
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "format/json/scan.h"

enum { MAX_QUOTE_COLUMNS = 300, MAX_DETAILS_BYTES = 16 * 1024 };

static bool find_scalar(Slice value, const char *const *paths, Slice *out) {
    for (; value.length && *paths; paths++)
        if (json_find(value, *paths, out) &&
            (json_get_kind(*out) == JSON_STRING || json_get_kind(*out) == JSON_NUMBER))
            return true;
    return false;
}

static void append_json_message(GString *provider_message, Slice value) {
    static const char *const paths[] = {"message", "error.message",    "error_message", "error_description",
                                        "detail",  "errors.1.message", "error",         "title",
                                        NULL};
    Slice message;
    if (find_scalar(value, paths, &message))
        json_append_text(provider_message, message);
    else if (json_get_kind(value) != JSON_NULL)
        json_append_text(provider_message, value);
}

// Appends the title of an HTML page, or else the whole text.
static void append_text_message(GString *provider_message, const GString *text) {
    const char *title = strcasestr(text->str, "<title>");
    const char *start = title ? title + strlen("<title>") : text->str;
    slice_append(provider_message, (Slice){start, title ? strcspn(start, "<") : strlen(start)});
}

// Masks secrets before truncating, since a truncated secret would not be matched.
static void append_quote(Error *error, GString *provider_message, const Log *log) {
    log_mask(log, provider_message);
    g_strstrip(g_strdelimit(provider_message->str, "\r\n\t", ' '));
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, (Slice){provider_message->str,
                                             strnlen(provider_message->str, (size_t)4 * MAX_QUOTE_COLUMNS)});
    Slice quote = text_truncate_to_width(slice_from_buffer(printable), MAX_QUOTE_COLUMNS);
    if (quote.length)
        error_append(error, ": %.*s%s", SLICE_ARGS(quote), quote.length < printable->len ? "..." : "");
}

static char *copy_masked_details(Slice body, const Log *log) {
    if (json_get_kind(body) < JSON_ARRAY || body.length > MAX_DETAILS_BYTES)
        return NULL;
    g_autoptr(GString) details = text_copy(body);
    Slice checked;
    if (log_mask(log, details) && !json_check(slice_from_buffer(details), &checked, NULL))
        return NULL;
    return g_strdup(details->str);
}

Error *response_error_new(const Call *call, ErrorCode code, Slice error_field) {
    static const char *const code_paths[] = {"code", "error.code", "error_code", "error.type", NULL};
    const Response *response = &call->response;
    const Log *log = call->engine->context->log;
    sanitize_scan_error_body(call);
    Error *error = call->rpc && response->status == 200 ? error_new(code, "the server says")
                                                        : error_new(code, "HTTP %d", response->status);
    g_autoptr(GString) provider_message = g_string_new(NULL);
    if (response->is_json) {
        Slice provider_code;
        bool has_field_message = error_field.length && json_get_kind(error_field) >= JSON_STRING &&
                                 !call->attempt_result.rule->equals;
        append_json_message(provider_message, has_field_message ? error_field : response->body);
        if (find_scalar(error_field, code_paths, &provider_code) ||
            find_scalar(response->body, code_paths, &provider_code))
            error->provider_code = json_to_text(provider_code);
        error->details = copy_masked_details(response->body, log);
    } else {
        append_text_message(provider_message, call->transfer.body);
    }
    append_quote(error, provider_message, log);
    return error;
}
