// Parses a provider's YAML into a Provider. Private to this directory.
#pragma once

#include "config/parse/fields.h"
#include "config/provider.h"

// The maximum value of a limit or a cost. A double represents it exactly, and sums of it cannot overflow.
#define MAX_QUOTA_UNITS ((int64_t)1 << 53)

// The name of the default provider, and of each provider's fallback operation.
#define FALLBACK_NAME "http"

// Returns the provider that `node` describes, or NULL after adding its errors to `errors`.
Provider *provider_read(const char *name, const YamlNode *node, GPtrArray *errors);

// See config_get_default_provider.
Provider *provider_new_default(void);

void provider_free(Provider *provider);
void operation_free(void *operation);

// Readers for the sections of a provider. Each reads its keys from `parent` and records its errors there.
void assumed_names_read(Fields *parent, Provider *provider);
void assumed_names_free(AssumedName *names);
void limits_read(Fields *parent, Provider *provider);
void remote_jobs_read(Fields *parent, Provider *provider);
void operations_read(Fields *parent, Provider *provider);
void error_rules_read(Fields *parent, Provider *provider);
void auth_read(Fields *parent, Auth *auth);
void url_secrets_read(const YamlNode *source, Provider *provider); // call after the URLs are read
void auth_clear(Auth *auth);
GArray *headers_read(Fields *parent, const GArray *inherited);

// Reads one operation. `source` is the provider's mapping; it may be NULL if `fields` is empty.
Operation *operation_read(Fields *fields, const char *name, const Provider *provider, const YamlNode *source);

// config/tool.c
void provider_init_tools(Provider *provider);
void provider_clear_tools(Provider *provider);

// Returns the URL in `mcp`, and sets `*base` to its normalized base URL. Both are new strings, or NULL.
char *mcp_url_read(Fields *fields, char **base);

// A base URL without its final slash, as a new string, or NULL.
char *base_url_read(Fields *fields, const char *key);

// Reads the key `code`, which must name an ErrorCode that satisfies `is_allowed`.
ErrorCode error_code_read(Fields *fields, ErrorCode fallback, bool (*is_allowed)(ErrorCode));

// Calls `read` on each entry of the mapping `key`, skipping those that a layer has removed with `null`.
typedef void EntryReader(Fields *entry, const char *name, Provider *provider, const YamlNode *source);
void entries_read(Fields *parent, const char *key, const char *title, EntryReader *read, Provider *provider);

// Returns whether `name`, the value of `key`, is an entry of the mapping `entries`. Records an error if it
// was never defined. An entry that a layer has removed returns false without an error, since inherited keys
// may still refer to it.
bool check_entry_reference(Fields *fields, const char *key, const char *kind, const char *name,
                           const YamlNode *entries);

// Like check_entry_reference, for an operation of the provider whose mapping is `source`. Accepts any name if
// the provider has `mcp`, since only the server knows its tools.
bool check_operation_reference(Fields *fields, const char *key, const char *name, const YamlNode *source);

// Whether `name` is a valid name for a provider, a limit or an operation.
bool is_entry_name(const char *name);
#define ENTRY_NAME_RULE "may hold only letters, digits, _ and -"

// Whether the value of `key` is the keyword `unknown`.
bool is_declared_unknown(Fields *fields, const char *key);

bool has_control_character(const char *text);
