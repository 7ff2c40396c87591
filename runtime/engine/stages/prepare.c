// The prepare stage: builds a request that can be charged and sent, from a CallRequest or a redirect.
#include "base/text.h"
#include "base/url.h"
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "mcp/mcp_message.h"
#include "paging/pager.h"
#include "request/url_template.h"

enum { MAX_REDIRECTS = 10 };

void http_request_clear(HttpRequest *http_request) {
    if (http_request->url)
        g_string_free(http_request->url, true);
    if (http_request->body)
        g_string_free(http_request->body, true);
    g_clear_pointer(&http_request->charge, charge_free);
    g_clear_pointer(&http_request->own_credentials, credentials_free);
    g_strfreev(http_request->caller_headers);
    g_free(http_request->method);
}

static bool method_has_body(const char *method) {
    return g_str_equal(method, "POST") || g_str_equal(method, "PUT") || g_str_equal(method, "PATCH");
}

static bool is_read_method(const char *method) {
    return g_str_equal(method, "GET") || g_str_equal(method, "HEAD");
}

// A POST that is marked `safe` is treated as a query.
static bool is_write_method(const char *method) {
    return g_str_equal(method, "PUT") || g_str_equal(method, "PATCH") || g_str_equal(method, "DELETE");
}

static bool check_sandbox(const Call *call, Error **error) {
    const EngineOptions *options = &call->engine->options;
    const Provider *provider = call->request.operation->provider;
    if (!options->sandbox_url || g_strv_contains(options->mock_providers, provider->name))
        return true;
    return fail(error, ERROR_INVALID_CONFIG,
                "the sandbox has no stand-in for %s (%s), and sends nothing to the real one", provider->name,
                provider->url);
}

bool attach_credentials(Call *call, Error **error) {
    Engine *engine = call->engine;
    HttpRequest *http_request = &call->request;
    const Operation *source =
        http_request->is_cross_origin || engine->options.sandbox_url ? NULL : call->operation;
    // An operation's body is JSON, unless its headers say otherwise.
    bool is_json = http_request->body && !call->is_raw;
    bool is_shareable = source && !http_request->caller_headers && !http_request->is_body_dropped &&
                        is_json == method_has_body(source->method);
    if (is_shareable && (http_request->credentials = g_hash_table_lookup(engine->credentials, source)))
        return true;

    Credentials *credentials = credentials_new(source, (const char *const *)http_request->caller_headers,
                                               engine->context->secrets, error);
    if (!credentials)
        return false;
    credentials->oauth_session = source ? oauth_session_get(engine, source->provider, credentials) : NULL;
    if (http_request->is_body_dropped)
        credentials_remove_body_headers(credentials);
    if (is_json)
        credentials_add_default_header(credentials, "Content-Type", "application/json");
    g_clear_pointer(&http_request->own_credentials, credentials_free);
    if (is_shareable)
        g_hash_table_insert(engine->credentials, (void *)source, credentials);
    else
        http_request->own_credentials = credentials;
    http_request->credentials = credentials;
    return true;
}

static bool complete_request(Call *call, Slice arguments, Error **error) {
    g_clear_pointer(&call->request.charge, charge_free);
    call->request.charge = charge_new(call->request.operation, arguments);
    if (!check_sandbox(call, error) || !attach_credentials(call, error))
        return false;
    sanitize_charge(call->engine, call->request.charge);
    return true;
}

// Sets the URL of `http_request` to `reference`, resolved against its current URL. Returns the new origin, or
// NULL after failing with `error_code`.
static char *resolve_url(HttpRequest *http_request, const char *reference, ErrorCode error_code,
                         Error **error) {
    g_autofree char *url =
        g_uri_resolve_relative(http_request->url->len ? http_request->url->str : NULL, reference,
                               G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED, NULL);
    char *origin = url ? url_get_origin(url) : NULL;
    if (origin)
        slice_append(g_string_truncate(http_request->url, 0), (Slice){url, strcspn(url, "#")});
    else
        fail(error, error_code, "\"%s\" is not an http or https URL", reference);
    return origin;
}

static void remove_origin_bound_headers(HttpRequest *http_request) {
    char **kept = http_request->caller_headers;
    for (char **header = kept; header && *header; header++) {
        char *line = g_steal_pointer(header);
        if (header_is_cross_origin_safe(line))
            *kept++ = line;
        else
            g_free(line);
    }
}

// Points the call at a URL from its provider: a redirect or a next page. With `keeps_operation`, a URL on the
// provider's own origins is not routed again.
static bool follow_url(Call *call, const char *reference, bool keeps_operation, Error **error) {
    HttpRequest *http_request = &call->request;
    const Provider *provider = call->operation->provider;
    bool had_userinfo = url_has_userinfo(http_request->url->str);
    g_autofree char *origin = resolve_url(http_request, reference, ERROR_BAD_RESPONSE, error);
    if (!origin)
        return false;
    if (!had_userinfo && url_has_userinfo(http_request->url->str))
        return fail(error, ERROR_BAD_RESPONSE,
                    "it leads to %s by a URL with a name or password before the host", origin);
    if (provider->auth.kind == AUTH_QUERY)
        url_template_remove_parameter(http_request->url, provider->auth.name);

    bool is_trusted_origin = g_strv_contains((const char *const *)provider->origins, origin);
    if (!is_trusted_origin) {
        http_request->is_cross_origin = true;
        remove_origin_bound_headers(http_request);
        const Secrets *secrets = call->engine->context->secrets;
        if (secrets_has_credential(secrets, slice_from_buffer(http_request->url)) ||
            (http_request->body && secrets_has_credential(secrets, slice_from_buffer(http_request->body))))
            return fail(error, ERROR_BAD_RESPONSE,
                        "it leads to %s, which would carry a credential to another origin",
                        http_request->url->str);
    }
    if (is_trusted_origin && keeps_operation && http_request->operation->provider == provider)
        return true;
    http_request->operation = router_find(call->engine->router, http_request->method, http_request->url->str,
                                          origin, provider, error);
    return http_request->operation;
}

// Distinct limits count the values that the URL holds.
static bool complete_from_url(Call *call, Error **error) {
    g_autoptr(GString) arguments = g_string_new(NULL);
    if (call->request.operation->costs->len)
        url_template_match(call->request.operation, call->request.url->str, arguments);
    return complete_request(call, slice_from_buffer(arguments), error);
}

static void drop_body(HttpRequest *http_request) {
    if (http_request->body)
        g_string_free(g_steal_pointer(&http_request->body), true);
    http_request->is_body_dropped = true;
}

bool prepare_redirect(Call *call, Error **error) {
    HttpRequest *http_request = &call->request;
    if (++call->redirect_count > MAX_REDIRECTS)
        return fail(error, ERROR_BAD_RESPONSE, "redirected more than %d times", MAX_REDIRECTS);
    // 303 means that the request was executed, and 307 and 308 that it must be repeated at another URL. 301
    // and 302 are ambiguous, so a non-idempotent request can be neither repeated nor treated as executed.
    int status = call->transfer.status;
    bool becomes_get = status == 303 && (http_request->body || !g_str_equal(http_request->method, "GET")) &&
                       !g_str_equal(http_request->method, "HEAD");
    if (status < 303 && !call->is_idempotent)
        return fail(error, ERROR_OUTCOME_UNKNOWN,
                    "the server answered the %s with a %d to %s, which does not say whether it ran",
                    http_request->method, status, call->attempt_result.location);
    if (becomes_get) {
        g_free(http_request->method);
        http_request->method = g_strdup("GET");
        drop_body(http_request);
        call->is_idempotent = true;
    }
    const Operation *previous_operation = http_request->operation;
    if (!follow_url(call, call->attempt_result.location, !becomes_get, error))
        return false;
    return http_request->operation == previous_operation ? attach_credentials(call, error)
                                                         : complete_from_url(call, error);
}

static bool prepare_operation(Call *call, const CallRequest *request, Error **error) {
    HttpRequest *http_request = &call->request;
    const Operation *operation = call->operation = http_request->operation = request->operation;
    call->is_idempotent = operation->is_idempotent;
    http_request->method = g_strdup(operation->method);
    http_request->body = method_has_body(http_request->method) ? g_string_new(NULL) : NULL;

    g_autoptr(GString) merged = g_string_new(NULL);
    url_template_merge_defaults(merged, operation, request->arguments);
    Slice arguments = slice_from_buffer(merged);
    if (call->engine->options.plan && plan_has_placeholder(request)) {
        g_string_printf(http_request->url, "%s/%s/%.*s", operation->base, operation->name,
                        SLICE_ARGS(arguments));
        return check_endpoint_configured(call, error) && complete_request(call, arguments, error);
    }
    return split_check(operation, arguments, clock_now(call->engine->context->clock), error) &&
           check_endpoint_configured(call, error) &&
           url_template_expand(operation, arguments, http_request->url, http_request->body, error) &&
           (!request->url || follow_url(call, request->url, true, error)) &&
           complete_request(call, arguments, error);
}

// A tools/call request that a script sends by URL is still charged to the tool's limits.
static const Operation *find_called_tool(const HttpRequest *http_request, Slice *arguments) {
    const Provider *provider = http_request->operation->provider;
    g_autofree char *name =
        provider->mcp && http_request->body
            ? mcp_message_parse_tool_call(slice_from_buffer(http_request->body), arguments)
            : NULL;
    return name ? provider_get_tool(provider, name) : NULL;
}

static bool prepare_url(Call *call, const CallRequest *request, Error **error) {
    HttpRequest *http_request = &call->request;
    call->is_raw = true;
    http_request->method = g_ascii_strup(request->method ? request->method : "GET", -1);
    if (!*http_request->method || http_request->method[strspn(http_request->method, G_CSET_A_2_Z)])
        return fail(error, ERROR_INVALID_INPUT, "\"%s\" is not an HTTP method", http_request->method);
    const char *const *headers = request->sent_headers ? request->sent_headers : request->headers;
    http_request->caller_headers = headers && *headers ? g_strdupv((GStrv)headers) : NULL;
    if (request->body.length || method_has_body(http_request->method))
        http_request->body = text_copy(request->body);

    g_autofree char *origin = resolve_url(http_request, request->url, ERROR_INVALID_INPUT, error);
    if (!origin || !url_template_add_query(http_request->url, request->arguments, error))
        return false;
    call->operation = http_request->operation =
        router_find(call->engine->router, http_request->method, http_request->url->str, origin, NULL, error);
    if (!call->operation)
        return false;
    bool has_operation = call->operation != call->operation->provider->fallback_operation;
    call->is_idempotent = request->is_idempotent || (has_operation ? call->operation->is_idempotent
                                                                   : is_read_method(http_request->method));
    Slice arguments = {0};
    const Operation *tool = find_called_tool(http_request, &arguments);
    if (!tool)
        return complete_from_url(call, error);
    http_request->operation = tool;
    return complete_request(call, arguments, error);
}

bool prepare_call(Call *call, const CallRequest *request, Error **error) {
    call->request.url = g_string_sized_new(127);
    if (!(request->operation ? prepare_operation(call, request, error) : prepare_url(call, request, error)))
        return false;
    call->is_write = is_write_method(call->request.method);
    call->timeout = request->timeout ? request->timeout : call->operation->timeout;
    return true;
}
