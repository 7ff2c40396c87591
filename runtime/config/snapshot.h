// Serializes a provider's settings for a replay: those that affect requests and responses, without URLs,
// credentials or variables.
#pragma once

#include "format/yaml/yaml.h"

// Appends the snapshot of `provider` as JSON.
void snapshot_write(GString *out, const char *name, const YamlNode *provider);
