// The definition of Config. Private to config.c, which reads the files, and provider_registry.c, which
// manages the providers.
#pragma once

#include "base/embedded.h"
#include "config/config.h"

#define CONFIG_FILE_NAME "ration.yaml"

// A provider's entry in the registry. `source`, `origins` and `provider` are each computed on first use.
typedef struct {
    char *name;
    const EmbeddedFile *unparsed; // its built-in text
    YamlNode *source;
    YamlNode *built_in_assumed;
    GStrv origins;
    const Provider *provider;
    bool is_in_files;
    bool is_from_script;
    bool is_used;
} ProviderEntry;

struct Config {
    GTree *entries;        // by name
    GPtrArray *providers;  // all that were built, since a redefined one may still be in use
    GHashTable *by_origin; // the cached results of config_get_providers_by_origin
    Provider *default_provider;
    GPtrArray *calendars; // of YamlNode
    GPtrArray *tools;     // of YamlNode
    YamlNode *jobs_file;
    char *project_name, *jobs_project_name;
    GPtrArray *roots; // of the files
    ConfigReport report;
    RetentionPolicy retention_policy;
    bool uses_placeholder_urls;
    bool uses_built_in_placeholder_urls;
};

// Initializes the registry with the built-in providers.
void provider_registry_open(Config *config);
void provider_registry_close(Config *config);

// Adds an empty entry, replacing any entry named `name`.
ProviderEntry *provider_registry_add(Config *config, const char *name);

// Merges `layer`, one file's settings for the provider `name`, over the provider's current settings.
void provider_registry_add_layer(Config *config, const YamlNode *name, const YamlNode *layer);

// Builds the providers that appear in the files, and adds their errors to `config->report`.
void provider_registry_build_configured(Config *config);
