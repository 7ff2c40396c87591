// Merges one file's settings for a provider (the overlay) over those of the earlier files (the base).
#pragma once

#include "format/yaml/yaml.h"

// Returns a new reference to `base` and `overlay` merged key by key. `base` may be NULL. A `null` remains in
// the result, where it counts as absent. If `overlay` adds an origin, possible credentials in `base` are not
// inherited, and their keys are appended to `dropped_keys`.
YamlNode *layers_merge(const YamlNode *base, const YamlNode *overlay, GPtrArray *dropped_keys);

// Returns the origins of the provider's URLs, omitting those that depend on an unset variable. The caller
// frees the list.
GStrv layers_get_origins(const YamlNode *provider);
