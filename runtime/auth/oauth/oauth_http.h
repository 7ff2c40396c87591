// A blocking HTTP client for OAuth requests, one at a time. It has its own event loop on the real clock, so
// any thread may use one. Its requests are not charged to any limit.
#pragma once

#include "config/provider.h"
#include "net/loop.h"

typedef struct OAuthHttpClient OAuthHttpClient;

// Uses the `proxy` and `ca_file` of `provider`.
OAuthHttpClient *oauth_http_new(const Provider *provider, Error **error);
void oauth_http_free(OAuthHttpClient *http_client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OAuthHttpClient, oauth_http_free)

// Valid until the client's next request.
typedef struct {
    int status;
    Slice headers;
    Slice json; // the body if it is a JSON object, else {}
} OAuthHttpResponse;

// Sends a POST, or a GET if `body` is NULL. `headers` is a NULL-terminated list of "Name: value". Fails on a
// transport error and on the statuses 408, 429 and 5xx.
bool oauth_http_send(OAuthHttpClient *http_client, const char *url, const char *const *headers,
                     const char *body, OAuthHttpResponse *response, Error **error);

// Like oauth_http_send, for a GET of a public document. Follows redirects.
bool oauth_http_get(OAuthHttpClient *http_client, const char *url, OAuthHttpResponse *response,
                    Error **error);

// Fails unless `url` uses HTTPS, or both `url` and the provider's URL are loopback addresses. oauth_http_send
// applies this check to every request.
bool oauth_http_check_url(const OAuthHttpClient *http_client, const char *url, Error **error);

// Appends an OAuth `error` and `error_description`, either of which may be NULL, to the message.
void oauth_append_error_details(Error *error, const char *code, const char *description);

// Returns a new error for a rejected request: "`summary` (HTTP 400): error: error_description".
Error *oauth_http_create_error(const OAuthHttpResponse *response, ErrorCode code, const char *summary);

// Appends `name=value` to a form or a query, unless `value` is NULL.
void oauth_form_add(GString *form, const char *name, const char *value);
