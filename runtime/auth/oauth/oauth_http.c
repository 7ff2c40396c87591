#include "auth/oauth/oauth_http.h"

#include <arpa/inet.h>

#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_json.h"
#include "base/url.h"
#include "format/json/scan.h"
#include "mcp/mcp_message.h"
#include "net/headers.h"
#include "net/rate_limit_headers.h"
#include "net/transfer.h"

#define REQUEST_TIMEOUT (30 * SECOND)

enum { MAX_RESPONSE_BYTES = 1 << 20, MAX_REDIRECTS = 5, MAX_QUOTE_BYTES = 500 };

struct OAuthHttpClient {
    const Provider *provider;
    Clock *clock;
    Loop *loop;
    Transport *transport;
    Transfer transfer;
};

static void on_ended(G_GNUC_UNUSED void *data) {
}

OAuthHttpClient *oauth_http_new(const Provider *provider, Error **error) {
    g_autoptr(OAuthHttpClient) http_client = g_new(OAuthHttpClient, 1);
    *http_client =
        (OAuthHttpClient){provider, clock_new_real(), .transfer = {.on_end = on_ended, .send_by = FOREVER}};
    if (!(http_client->loop = loop_new(http_client->clock, error)))
        return NULL;
    http_client->transport = transport_new(http_client->loop, http_client->clock);
    return g_steal_pointer(&http_client);
}

void oauth_http_free(OAuthHttpClient *http_client) {
    transfer_clear(&http_client->transfer);
    g_clear_pointer(&http_client->transport, transport_free);
    g_clear_pointer(&http_client->loop, loop_free);
    clock_free(http_client->clock);
    g_free(http_client);
}

static bool is_loopback_url(const char *url) {
    g_autofree char *origin = url_get_origin(url);
    g_autofree char *host = NULL;
    struct in_addr address;
    if (!origin || !g_uri_split_network(origin, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL))
        return false;
    return g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

bool oauth_http_check_url(const OAuthHttpClient *http_client, const char *url, Error **error) {
    g_autofree char *origin = url_get_origin(url);
    bool has_valid_characters = true;
    for (const char *cursor = url; *cursor; cursor++)
        has_valid_characters &= g_ascii_isgraph(*cursor) && *cursor != '#';
    if (!origin || !has_valid_characters)
        return fail(error, ERROR_BAD_RESPONSE, "the sign-in leads to \"%.*s\", which is not a usable URL",
                    MAX_QUOTE_BYTES, url);
    if (url_has_userinfo(url) && !url_has_userinfo(oauth_get_server_url(http_client->provider)))
        return fail(error, ERROR_BAD_RESPONSE,
                    "the sign-in leads to %s by a URL with a name or password before the host", origin);
    if (g_str_has_prefix(origin, "https:") ||
        (is_loopback_url(url) && is_loopback_url(oauth_get_server_url(http_client->provider))))
        return true;
    return fail(error, ERROR_BAD_RESPONSE, "a sign-in needs HTTPS, which %s does not use", url);
}

void oauth_append_error_details(Error *error, const char *code, const char *description) {
    // An overlong part is omitted, not truncated: redaction would not recognize a truncated secret.
    const char *parts[] = {code, description};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i] && strlen(parts[i]) <= MAX_QUOTE_BYTES)
            error_append(error, ": %s", parts[i]);
}

Error *oauth_http_create_error(const OAuthHttpResponse *response, ErrorCode code, const char *summary) {
    Error *error = error_new(code, "%s (HTTP %d)", summary, response->status);
    g_autofree char *description = oauth_json_get_string(response->json, "error_description");
    error->provider_code = oauth_json_get_string(response->json, "error");
    error->status = response->status;
    oauth_append_error_details(error, error->provider_code, description);
    return error;
}

static bool read_response(const OAuthHttpClient *http_client, const char *url, OAuthHttpResponse *response,
                          Error **error) {
    const Transfer *transfer = &http_client->transfer;
    if (transfer->result != TRANSFER_COMPLETE) {
        bool is_transient =
            transfer->result == TRANSFER_CONNECTION_FAILED || transfer->result == TRANSFER_STALE_CONNECTION;
        ErrorCode code = transfer->result == TRANSFER_TIMED_OUT ? ERROR_TIMEOUT
                         : is_transient                         ? ERROR_SERVICE_UNAVAILABLE
                                                                : ERROR_BAD_RESPONSE;
        return fail(error, code, "%s: %s", url, transfer->error_message);
    }
    *response =
        (OAuthHttpResponse){.status = transfer->status, .headers = slice_from_buffer(transfer->headers)};
    if (!json_check(slice_from_buffer(transfer->body), &response->json, NULL) ||
        json_get_kind(response->json) != JSON_OBJECT)
        response->json = slice_from_string("{}");
    if (response->status < 500 && response->status != 408 && response->status != 429)
        return true;

    g_autofree char *summary = g_strconcat(url, " is unavailable", NULL);
    Error *unavailable_error = oauth_http_create_error(response, ERROR_SERVICE_UNAVAILABLE, summary);
    unavailable_error->retry_after =
        rate_limit_headers_parse(response->headers, RESET_AUTO, clock_now(http_client->clock)).retry_after;
    return error_propagate(error, unavailable_error);
}

bool oauth_http_send(OAuthHttpClient *http_client, const char *url, const char *const *headers,
                     const char *body, OAuthHttpResponse *response, Error **error) {
    if (!oauth_http_check_url(http_client, url, error))
        return false;
    struct curl_slist *lines = NULL;
    for (; *headers; headers++)
        lines = curl_slist_append(lines, *headers);
    TransferRequest request = {
        .method = body ? "POST" : "GET",
        .url = url,
        .headers = lines,
        .body = body ? slice_from_string(body) : (Slice){0},
        .ca_file = http_client->provider->ca_file,
        .proxy = http_client->provider->proxy,
        .max_bytes = MAX_RESPONSE_BYTES,
        .timeout = REQUEST_TIMEOUT,
    };
    transfer_start(&http_client->transfer, http_client->transport, &request);
    transport_flush(http_client->transport);
    while (http_client->transfer.handle)
        loop_poll(http_client->loop, true);
    curl_slist_free_all(lines);
    return read_response(http_client, url, response, error);
}

bool oauth_http_get(OAuthHttpClient *http_client, const char *url, OAuthHttpResponse *response,
                    Error **error) {
    const char *headers[] = {
        "Accept: application/json",
        http_client->provider->mcp ? "MCP-Protocol-Version: " MCP_LATEST_HANDSHAKE_VERSION : NULL, NULL};
    g_autofree char *current = g_strdup(url);
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        if (!oauth_http_send(http_client, current, headers, NULL, response, error))
            return false;
        Slice location = headers_find(response->headers, "Location");
        if (response->status / 100 != 3 || !location.length)
            break;
        g_autofree char *reference = g_strndup(location.data, location.length);
        char *next = g_uri_resolve_relative(current, reference, G_URI_FLAGS_ENCODED, NULL);
        g_free(current);
        current = next ? next : g_steal_pointer(&reference);
    }
    return true;
}

void oauth_form_add(GString *form, const char *name, const char *value) {
    if (!value)
        return;
    g_string_append_printf(form, "%s%s=", form->len ? "&" : "", name);
    g_string_append_uri_escaped(form, value, NULL, false);
}
