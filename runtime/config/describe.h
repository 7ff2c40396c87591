// Describes providers as JSON, for display. URLs and paths appear unexpanded, and arguments and credentials
// by name only, so that no variable's value is disclosed.
#pragma once

#include "config/config.h"

// Appends an object with `name`, `description`, `url`, `hosts`, `account`, `auth`, `limits` and `operations`.
void describe_provider(GString *json, Config *config, const Provider *provider);

// Like describe_provider, and adds `tools`, the JSON array that the provider's MCP server lists, to the
// operations. The descriptions of tools and their arguments come from the server and are untrusted.
void describe_provider_with_tools(GString *json, Config *config, const Provider *provider, Slice tools);

// Appends an array of all providers. One with an unset variable has only `name` and `problem`, the error
// message.
void describe_providers(GString *json, Config *config);
