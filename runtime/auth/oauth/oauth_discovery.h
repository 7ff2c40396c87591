// Discovers a provider's authorization server: the protected resource metadata (RFC 9728) names an issuer,
// whose metadata (RFC 8414 or OpenID Connect) names the endpoints.
#pragma once

#include "auth/oauth/oauth_http.h"

// Owns its strings and lists. A field that is absent from the metadata is NULL.
typedef struct {
    char *resource;
    char *scope; // the scope to request
    char *issuer;
    char *authorization_endpoint;
    char *token_endpoint;
    char *registration_endpoint;
    char *revocation_endpoint;
    GStrv client_auth_methods; // token_endpoint_auth_methods_supported
    bool lacks_refresh_grant;
    bool supports_client_metadata_documents;
    bool supports_iss_parameter; // every callback includes `iss` (RFC 9207)
} AuthServerMetadata;

// `current_scope` is the scope of the existing session, or NULL. It is requested again if calls have failed
// with `insufficient_scope`.
AuthServerMetadata *auth_server_discover(OAuthHttpClient *http_client, const Provider *provider,
                                         const char *current_scope, Error **error);
void auth_server_metadata_free(AuthServerMetadata *metadata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AuthServerMetadata, auth_server_metadata_free)
