// Finds the secrets in what a run reads, sends and receives, and adds them. docs/credentials.md has the
// rules.
#pragma once

#include "secrets/secrets.h"

// A param, an argument, or a member of a configuration file. Also adds the password of a URL.
void secrets_scan_named(Secrets *secrets, Slice name, Slice value);

// The same for each "NAME=VALUE" of a list that ends in NULL, or is NULL.
void secrets_scan_pairs(Secrets *secrets, const char *const *pairs);

// An environment variable that a script reads. Its value is a candidate at least.
void secrets_scan_variable(Secrets *secrets, const char *name, const char *value);

// A variable in a provider's settings. Most hold a limit or a host, so only the name makes one a secret.
void secrets_scan_setting(Secrets *secrets, const char *name, const char *value);

// A provider's URL, path or default argument, under its `name` in the settings.
void secrets_scan_address(Secrets *secrets, const char *name, const char *value);

// Some hosted MCP servers hand out a URL whose path is the credential.
void secrets_scan_mcp_url(Secrets *secrets, const char *url);

// A provider's `auth`, as it is sent.
void secrets_add_auth(Secrets *secrets, const char *value);

// `is_configured` says that it is a provider's setting, rather than a script's.
void secrets_scan_header(Secrets *secrets, const char *name, const char *value, bool is_configured);

// `url` is NULL for a call of an operation. `arguments` is a JSON object or empty.
void secrets_scan_request(Secrets *secrets, const char *url, Slice arguments, Slice body);

// With `is_grant`, a member named only `token` is a candidate too. The body comes first, since scanning one
// may evict earlier candidates.
void secrets_scan_response_body(Secrets *secrets, Slice body, bool is_json, bool is_grant);
void secrets_scan_response_field(Secrets *secrets, Slice name, Slice value, bool is_grant);
void secrets_scan_response_query(Secrets *secrets, Slice query);

// The string constants of Lua source, and the members of any JSON in the content of a file.
void secrets_scan_script(Secrets *secrets, Slice source);
void secrets_scan_json(Secrets *secrets, Slice text);
