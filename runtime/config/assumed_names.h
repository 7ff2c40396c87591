// A provider's `assumed` mapping: overridable defaults for names that the provider has not published. Other
// values refer to them as ${assumed.KEY}.
#pragma once

#include "config/provider.h"
#include "format/yaml/yaml.h"

// Returns a new reference to `provider` with each ${assumed.KEY} substituted. Adds an error to `errors` for
// each unknown key.
YamlNode *assumed_names_substitute(const YamlNode *provider, GPtrArray *errors);

// Adds an error to `errors` for each `assumed` key of `overlay` that the `assumed` of `base` lacks: it would
// override nothing, so it is probably a typo.
void assumed_names_check_layer(const YamlNode *base, const YamlNode *overlay, GPtrArray *errors);

// If `name` is one of the provider's assumed names, appends a hint on how to override it to `error`, which
// may be NULL.
void assumed_names_append_hint(const Provider *provider, const char *name, Error *error);
