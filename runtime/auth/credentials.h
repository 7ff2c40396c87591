// The headers and the credential that a provider's configuration adds to a request. They are read from the
// environment at the first request and registered as secrets, so that errors and logs mask them.
#pragma once

#include <curl/curl.h>

#include "base/hash.h"
#include "config/config.h"
#include "config/provider.h"
#include "request/request.h"

typedef struct OAuthSession OAuthSession; // engine/stages/oauth_session.h

typedef struct {
    struct curl_slist *headers;
    char *query_value;           // of the query parameter that `auth` names, or NULL
    Hash digest;                 // of the above with secrets blinded; zero until cache_make_key
    Hash plain_digest;           // not blinded, and therefore never stored
    OAuthSession *oauth_session; // supplies the access token, or NULL
} Credentials;

// Whether `header` (a name, or "Name: value") only describes the request or response content, and so may be
// forwarded on a cross-origin redirect.
bool header_is_cross_origin_safe(const char *header);

// `caller_headers` ("Name: value", or NULL) override the headers of `operation`. If `operation` is NULL, only
// `caller_headers` are used.
Credentials *credentials_new(const Operation *operation, const char *const *caller_headers, Secrets *secrets,
                             Error **error);
void credentials_free(Credentials *credentials);

bool credentials_have_header(const Credentials *credentials, const char *name);

// Whether the script or the configuration has set a conditional header (If-*).
bool credentials_have_condition(const Credentials *credentials);

// Adds a header unless there is one of that name.
void credentials_add_default_header(Credentials *credentials, const char *name, const char *value);

// Removes the headers that describe a body.
void credentials_remove_body_headers(Credentials *credentials);

// Adds to `secrets` the secrets that a script has put into `request`.
void credentials_register_request_secrets(const CallRequest *request, Secrets *secrets);

// Adds to `secrets` the credentials of one provider, or of every configured provider.
void credentials_register_provider_secrets(const Provider *provider, Secrets *secrets);
void credentials_register_all_secrets(Config *config, Secrets *secrets);
