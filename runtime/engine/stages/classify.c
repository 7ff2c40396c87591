// Classifies an attempt as a success, a redirect, or an error with one ErrorCode.
#include "engine/mcp/rpc.h"
#include "format/json/path.h"
#include "format/json/scan.h"
#include "net/headers.h"

void attempt_result_clear(AttemptResult *attempt) {
    error_free(attempt->error);
    g_free(attempt->location);
    *attempt = (AttemptResult){0};
}

static ErrorCode map_status_to_code(int status) {
    switch (status) {
    case 401:
    case 407:
        return ERROR_UNAUTHORIZED;
    case 402:
        return ERROR_OUT_OF_CREDITS;
    case 403:
    case 451:
        return ERROR_FORBIDDEN;
    case 404:
    case 410:
        return ERROR_NOT_FOUND;
    case 408:
    case 504:
        return ERROR_TIMEOUT;
    case 413:
        return ERROR_RESULT_TOO_LARGE;
    case 429:
        return ERROR_RATE_LIMITED;
    case 502:
        return ERROR_SOURCE_UNAVAILABLE;
    default:
        return status >= 500   ? ERROR_SERVICE_UNAVAILABLE
               : status >= 400 ? ERROR_INVALID_INPUT
                               : ERROR_BAD_RESPONSE;
    }
}

static ErrorCode map_failure_to_code(const Call *call) {
    const Transfer *transfer = &call->transfer;
    if (transfer->result == TRANSFER_TOO_LARGE)
        return ERROR_RESULT_TOO_LARGE;
    if (transfer->needs_proxy_auth)
        return ERROR_UNAUTHORIZED;
    if (transfer->sent_at && !call->is_idempotent)
        return ERROR_OUTCOME_UNKNOWN;
    return transfer->result == TRANSFER_TIMED_OUT   ? ERROR_TIMEOUT
           : transfer->result == TRANSFER_MALFORMED ? ERROR_BAD_RESPONSE
           : transfer->result == TRANSFER_ABORTED   ? ERROR_CANCELLED
                                                    : ERROR_SERVICE_UNAVAILABLE;
}

static void classify_failure(Call *call) {
    const Transfer *transfer = &call->transfer;
    AttemptResult *attempt = &call->attempt_result;
    attempt->error = error_new(map_failure_to_code(call), "%s", transfer->error_message);
    attempt->is_unprocessed = !transfer->sent_at;
    attempt->is_final = transfer->result == TRANSFER_PERMANENT_FAILURE;
    if (transfer->result == TRANSFER_TOO_LARGE)
        error_append(attempt->error, "; ask for less, or raise the provider's `max_reply_size`");
    else if (transfer->needs_proxy_auth)
        error_append(attempt->error, "; the proxy's URL needs the right name and password");
    else if (attempt->is_final && strstr(transfer->error_message, "certificate"))
        error_append(attempt->error, "; if the provider has a private CA, name its certificate in `ca_file`");
    else if (attempt->is_final && strstr(transfer->error_message, "wrong version number"))
        error_append(attempt->error, "; the server or its proxy does not speak TLS on that port");
}

static bool is_truthy(Slice value) {
    JsonCursor first = json_iterate(value);
    JsonKind kind = json_get_kind(value);
    return kind >= JSON_ARRAY ? json_next(&first) : kind > JSON_FALSE && !json_string_is(value, "");
}

// Finds a value at `path` that `rule` matches. A `*` in the path tries every item, and `item_number` is then
// the 1-based index of the match at the outermost `*`.
static bool find_field(const ErrorRule *rule, Slice value, const char *path, Slice *out,
                       size_t *item_number) {
    const char *wildcard = path_find_wildcard(path);
    if (!wildcard) {
        if (!json_find(value, path, out))
            return false;
        g_autofree char *text = rule->equals ? json_to_text(*out) : NULL;
        return rule->equals ? g_str_equal(text, rule->equals) : is_truthy(*out);
    }
    g_autofree char *prefix = g_strndup(path, wildcard > path ? wildcard - path - 1 : 0);
    Slice items;
    if (!json_find(value, prefix, &items))
        return false;
    size_t number = 1;
    for (JsonCursor item = json_iterate(items); json_next(&item); number++) {
        if (find_field(rule, item.value, wildcard[1] ? wildcard + 2 : "", out, item_number)) {
            *item_number = number;
            return true;
        }
    }
    return false;
}

static bool rule_matches(const ErrorRule *rule, const Response *response, Slice *field, size_t *item_number) {
    if (rule->status && rule->status != response->status)
        return false;
    if (rule->body && !memmem(response->body.data, response->body.length, rule->body, strlen(rule->body)))
        return false;
    Slice header = rule->header ? headers_find(response->headers, rule->header) : (Slice){0};
    if (rule->header &&
        (!header.data || (rule->equals && !rule->field && !slice_equal_string(header, rule->equals))))
        return false;
    return !rule->field ||
           (response->is_json && find_field(rule, response->body, rule->field, field, item_number));
}

// The Content-Type in lower case, without its parameters.
static char *get_media_type(const Response *response) {
    Slice field = headers_find(response->headers, "Content-Type");
    char *type = g_ascii_strdown(field.length ? field.data : "", (gssize)field.length);
    *strchrnul(type, ';') = '\0';
    return type;
}

// The charset that the Content-Type declares for a kind of text, in lower case; NULL if there is none.
static char *find_charset(const Response *response) {
    Slice field = headers_find(response->headers, "Content-Type");
    g_autofree char *text = g_ascii_strdown(field.length ? field.data : "", (gssize)field.length);
    char *name = strstr(text, "charset=");
    if (!name)
        return NULL;
    *strchrnul(text, ';') = '\0';
    // Servers also put a charset on binary types.
    bool is_text = g_str_has_prefix(text, "text/") || strstr(text, "json") || strstr(text, "/xml") ||
                   strstr(text, "+xml") || strstr(text, "csv") || strstr(text, "javascript");
    name += strlen("charset=");
    name += *name == '"';
    size_t length = strcspn(name, "\";, \t/");
    return is_text && length ? g_strndup(name, length) : NULL;
}

// Converts the body to UTF-8. A download and a byte range are not converted, and a charset that iconv does
// not know is ignored.
static Error *convert_body(Call *call, Response *response) {
    g_autofree char *charset = find_charset(response);
    if (!charset || g_str_equal(charset, "utf-8") || g_str_equal(charset, "utf8") || call->download ||
        credentials_have_header(call->request.credentials, "Range"))
        return NULL;
    // JSON is UTF-8 whatever its label says (RFC 8259, section 11), so a body that is valid JSON stays as it
    // is.
    Slice value;
    if (json_check(response->body, &value, NULL))
        return NULL;
    g_autoptr(GError) conversion_error = NULL;
    gsize length;
    g_autofree char *text = g_convert(response->body.data, (gssize)response->body.length, "UTF-8", charset,
                                      NULL, &length, &conversion_error);
    if (text) {
        slice_append(g_string_truncate(call->transfer.body, 0), (Slice){text, length});
        response->body = slice_from_buffer(call->transfer.body);
    } else if (conversion_error->code == G_CONVERT_ERROR_ILLEGAL_SEQUENCE ||
               conversion_error->code == G_CONVERT_ERROR_PARTIAL_INPUT) {
        return error_new(ERROR_BAD_RESPONSE, "the reply is not valid %s, which its Content-Type declares",
                         charset);
    }
    return NULL;
}

// Detects whether the body is JSON or text. Returns the error to report if the response is otherwise
// successful, or NULL.
static Error *read_body(Call *call, Response *response) {
    ResponseFormat format = call->operation->format;
    Error *error = convert_body(call, response);
    if (error || format == FORMAT_TEXT)
        return error;
    g_autofree char *type = get_media_type(response);
    // "+json" and "/json", but not "ndjson" or "jsonl".
    bool must_be_json = format == FORMAT_JSON || ((strstr(type, "/json") || strstr(type, "+json")) &&
                                                  !strstr(type, "/jsonl") && !strstr(type, "json-seq"));
    if (!response->body.length) {
        bool is_expected =
            response->status != 200 || !g_str_equal(call->request.method, "GET") || !must_be_json;
        response->is_json = true;
        response->body = slice_from_string("null");
        return is_expected ? NULL : error_new(ERROR_BAD_RESPONSE, "the reply should be JSON, but is empty");
    }
    Slice value;
    bool is_complete =
        call->transfer.sink_byte_count <= response->body.length; // a long download keeps only a prefix here
    // Servers mislabel their JSON, but a text that happens to be one number is still text.
    if (is_complete && json_check(response->body, &value, must_be_json ? &error : NULL) &&
        (must_be_json || json_get_kind(value) >= JSON_ARRAY)) {
        response->is_json = true;
        response->body = value;
    } else if (!must_be_json && !call->is_raw && strstr(type, "html")) {
        error = response_error_new(call, ERROR_BAD_RESPONSE, (Slice){0});
        error_append(error, "; that is a web page, not data (if it is what you want, set `format: text`)");
    }
    return error;
}

static bool is_redirect(int status) {
    return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

static bool is_expected_304(const Call *call) {
    return call->response.status == 304 &&
           (call->reuse.conditional_headers || credentials_have_condition(call->request.credentials));
}

// Whether this is a 206 with an incomplete byte range that was not requested. Some APIs use 206 for a page of
// rows, with another range unit.
static bool is_unrequested_partial(const Call *call) {
    if (call->response.status != 206 || credentials_have_header(call->request.credentials, "Range"))
        return false;
    Slice range = headers_find(call->response.headers, "Content-Range");
    g_autofree char *text = g_ascii_strdown(range.length ? range.data : "", (gssize)range.length);
    const char *slash = strchr(text, '/');
    guint64 size = slash ? g_ascii_strtoull(slash + 1, NULL, 10) : 0;
    g_autofree char *full_range = g_strdup_printf("bytes 0-%" G_GUINT64_FORMAT "/", size - 1);
    return g_str_has_prefix(text, "bytes ") && !g_str_has_prefix(text, full_range);
}

static Error *find_error(Call *call) {
    const Response *response = &call->response;
    const GArray *rules = call->request.operation->provider->error_rules;
    for (guint i = 0; i < rules->len; i++) {
        Slice field = {0};
        size_t item_number = 0;
        const ErrorRule *rule = &g_array_index(rules, ErrorRule, i);
        if ((!call->rpc || rpc_rule_applies(call, rule)) &&
            rule_matches(rule, response, &field, &item_number)) {
            call->attempt_result.rule = rule;
            Error *error = response_error_new(call, rule->code, field);
            if (item_number)
                error_append(error, " (in item %zu of `%s`)", item_number, rule->field);
            return error;
        }
    }
    ErrorCode code;
    if (rpc_get_error_code(call, &code))
        return response_error_new(call, code, (Slice){0});
    if (is_unrequested_partial(call))
        return error_new(ERROR_BAD_RESPONSE,
                         "HTTP 206: the server sent only a part, though no `Range` asked for one");
    Slice location = is_redirect(response->status) ? headers_find(response->headers, "Location") : (Slice){0};
    if (location.length)
        call->attempt_result.location = g_strndup(location.data, location.length);
    if (location.length || (response->status >= 200 && response->status < 300) || is_expected_304(call))
        return NULL;
    // From a gateway, these mean that the request was forwarded and its response was lost.
    bool is_lost = !call->is_idempotent && (response->status == 502 || response->status == 504);
    return response_error_new(call, is_lost ? ERROR_OUTCOME_UNKNOWN : map_status_to_code(response->status),
                              (Slice){0});
}

static void classify_response(Call *call, Time now) {
    const Transfer *transfer = &call->transfer;
    AttemptResult *attempt = &call->attempt_result;
    Response *response = &call->response;
    *response = (Response){
        .status = transfer->status,
        .headers = slice_from_buffer(transfer->headers),
        .url = call->request.url->str,
        .body = slice_from_buffer(transfer->body),
        .source = "network",
    };
    g_autoptr(Error) body_error = call->rpc ? rpc_unwrap(call) : read_body(call, response);
    attempt->error = find_error(call);
    if (!attempt->error && !attempt->location)
        attempt->error = g_steal_pointer(&body_error);
    if (!attempt->error)
        return;

    attempt->error->status = response->status;
    // The server does not support the method or the HTTP version, so a retry cannot succeed.
    attempt->is_final = (response->status == 501 || response->status == 505) && !attempt->rule;
    if (!attempt->rate_headers.retry_after && response->is_json)
        attempt->rate_headers.retry_after = rate_limit_parse_body_delay(
            response->body, attempt->rate_headers.date ? attempt->rate_headers.date : now);
    // A 503 without Retry-After may come from a proxy that had already forwarded the request.
    attempt->is_unprocessed =
        attempt->error->code == ERROR_RATE_LIMITED || response->status == 401 ||
        (response->status == 503 && headers_find(response->headers, "Retry-After").data);
}

void classify_attempt(Call *call) {
    const Transfer *transfer = &call->transfer;
    Time now = clock_now(call->engine->context->clock);
    attempt_result_clear(&call->attempt_result);
    if (call->engine->options.plan)
        return;
    if (transfer->status)
        call->attempt_result.rate_headers = rate_limit_headers_parse(
            slice_from_buffer(transfer->headers), call->request.operation->provider->reset_unit, now);
    // An error status is classified even if the body is truncated.
    if (transfer->result == TRANSFER_COMPLETE || transfer->status >= 400)
        classify_response(call, now);
    else
        classify_failure(call);
    if (call->rpc)
        rpc_on_classified(call);
    if (call->download)
        download_finish_attempt(call);
}
