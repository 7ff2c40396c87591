#include "auth/credentials.h"

#include "base/text.h"
#include "config/variables.h"
#include "net/headers.h"
#include "secrets/detect.h"

bool credentials_have_header(const Credentials *credentials, const char *name) {
    return header_lines_contain(credentials->headers, slice_from_string(name));
}

bool credentials_have_condition(const Credentials *credentials) {
    for (const struct curl_slist *line = credentials->headers; line; line = line->next)
        if (g_ascii_strncasecmp(line->data, "If-", strlen("If-")) == 0)
            return true;
    return false;
}

static void append_header(Credentials *credentials, const char *name, const char *value) {
    // "Name;" is how curl is told to send an empty value.
    g_autofree char *line = g_strconcat(name, *value ? ": " : ";", value, NULL);
    credentials->headers = curl_slist_append(credentials->headers, line);
}

void credentials_add_default_header(Credentials *credentials, const char *name, const char *value) {
    if (!credentials_have_header(credentials, name))
        append_header(credentials, name, value);
}

void credentials_remove_body_headers(Credentials *credentials) {
    struct curl_slist *old_headers = g_steal_pointer(&credentials->headers);
    for (const struct curl_slist *line = old_headers; line; line = line->next)
        if (g_ascii_strncasecmp(line->data, "Content-", strlen("Content-")) != 0 &&
            !header_line_has_name(line->data, slice_from_string("Digest")))
            credentials->headers = curl_slist_append(credentials->headers, line->data);
    curl_slist_free_all(old_headers);
}

bool header_is_cross_origin_safe(const char *header) {
    static const char *const names[] = {"Content-Type", "Content-Encoding", "Content-Language", "Accept",
                                        "Range"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (header_line_has_name(header, slice_from_string(names[i])))
            return true;
    return false;
}

static bool is_valid_header_value(const char *value) {
    for (; *value; value++)
        if (g_ascii_iscntrl(*value) && *value != '\t')
            return false;
    return true;
}

// `source_location` is where the configuration sets the header, or NULL for a caller's header.
static bool add_header(Credentials *credentials, const char *name, const char *value,
                       const char *source_location, Secrets *secrets, Error **error) {
    secrets_scan_header(secrets, name, value, source_location != NULL);
    if (!text_is_header_name(name) || !is_valid_header_value(value))
        return fail(error, source_location ? ERROR_INVALID_CONFIG : ERROR_INVALID_INPUT,
                    "%s%sthe header `%s` holds a line break or another character that a header cannot",
                    source_location ? source_location : "", source_location ? ": " : "", name);
    // curl sets Content-Length. A wrong value would corrupt the next request on the connection.
    if (!header_line_has_name(name, slice_from_string("Content-Length")))
        append_header(credentials, name, value);
    return true;
}

static bool add_caller_header(Credentials *credentials, const char *line, Secrets *secrets, Error **error) {
    g_auto(GStrv) parts = g_strsplit(line, ":", 2);
    const char *value = parts[1] ? parts[1] + strspn(parts[1], " ") : "";
    return add_header(credentials, parts[0], value, NULL, secrets, error);
}

// A key that was pasted or read from a file often ends in a line break.
static char *expand_value(const char *text, const char *source_location, Error **error) {
    char *value = config_expand(text, source_location, error);
    if (value && !is_valid_header_value(g_strstrip(value))) {
        fail(error, ERROR_INVALID_CONFIG, "%s: the value holds a line break or another control character",
             source_location);
        g_clear_pointer(&value, g_free);
    }
    return value;
}

static bool add_configured_header(Credentials *credentials, const HeaderSetting *setting, Secrets *secrets,
                                  Error **error) {
    if (credentials_have_header(credentials, setting->name))
        return true;
    g_autofree char *value = expand_value(setting->value, setting->source_location, error);
    return value && add_header(credentials, setting->name, value, setting->source_location, secrets, error);
}

static char *format_auth_value(AuthKind kind, const char *value) {
    if (kind != AUTH_BASIC)
        return g_strconcat(kind == AUTH_BEARER ? "Bearer " : "", value, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)value, strlen(value));
    return g_strconcat("Basic ", encoded, NULL);
}

static bool add_auth(Credentials *credentials, const Auth *auth, Secrets *secrets, Error **error) {
    const char *header = auth->kind == AUTH_HEADER ? auth->name : "Authorization";
    if (!auth->value || (auth->kind != AUTH_QUERY && credentials_have_header(credentials, header)))
        return true;
    g_autofree char *value = expand_value(auth->value, auth->source_location, error);
    if (!value)
        return false;
    if (!*value) // an optional key, as in ${KEY:-}
        return true;
    g_autofree char *sent = format_auth_value(auth->kind, value);
    secrets_add_auth(secrets, sent);
    if (auth->kind == AUTH_QUERY) {
        credentials->query_value = g_steal_pointer(&value);
        return true;
    }
    return add_header(credentials, header, sent, auth->source_location, secrets, error);
}

Credentials *credentials_new(const Operation *operation, const char *const *caller_headers, Secrets *secrets,
                             Error **error) {
    Credentials *credentials = g_new0(Credentials, 1);
    if (operation)
        secrets_add_all(secrets, operation->provider->secrets);
    bool ok = true;
    for (; ok && caller_headers && *caller_headers; caller_headers++)
        ok = add_caller_header(credentials, *caller_headers, secrets, error);
    for (guint i = 0; ok && operation && i < operation->headers->len; i++)
        ok = add_configured_header(credentials, &g_array_index(operation->headers, HeaderSetting, i), secrets,
                                   error);
    if (!ok || (operation && !add_auth(credentials, &operation->provider->auth, secrets, error)))
        g_clear_pointer(&credentials, credentials_free);
    else if (credentials_have_header(credentials, "Range")) // the range would refer to the compressed bytes
        credentials_add_default_header(credentials, "Accept-Encoding", "identity");
    return credentials;
}

void credentials_free(Credentials *credentials) {
    curl_slist_free_all(credentials->headers);
    g_free(credentials->query_value);
    g_free(credentials);
}

void credentials_register_request_secrets(const CallRequest *request, Secrets *secrets) {
    secrets_scan_request(secrets, request->operation ? NULL : request->url, request->arguments,
                         request->body);
    if (request->operation)
        secrets_add_all(secrets, request->operation->provider->secrets);
    // credentials_new registers the headers' secrets, and a replayed call would not otherwise reach it.
    Credentials *credentials =
        request->headers ? credentials_new(NULL, request->headers, secrets, NULL) : NULL;
    g_clear_pointer(&credentials, credentials_free);
}

void credentials_register_provider_secrets(const Provider *provider, Secrets *secrets) {
    Credentials *credentials = credentials_new(provider->fallback_operation, NULL, secrets, NULL);
    g_clear_pointer(&credentials, credentials_free);
}

void credentials_register_all_secrets(Config *config, Secrets *secrets) {
    g_auto(GStrv) names = config_get_provider_names(config);
    for (char **name = names; *name; name++) {
        const Provider *provider = config_get_provider(config, *name, NULL);
        if (provider)
            credentials_register_provider_secrets(provider, secrets);
    }
}
