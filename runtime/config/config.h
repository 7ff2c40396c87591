// The configuration: the built-in providers, the user's file and the project's file, merged key by key. Every
// error is invalid_config and starts with the file and line.
#pragma once

#include "config/provider.h"
#include "config/variables.h"
#include "format/yaml/yaml.h"

typedef struct Config Config;

// Reads and validates the files. `project_file` is --config; if NULL, RATION_CONFIG or ./ration.yaml is used.
// To minimize start-up time, a built-in provider is parsed only when it is requested or overridden.
Config *config_load(const char *project_file, Error **error);
void config_free(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_free)

// Appends the JSON from which config_from_snapshot rebuilds the configuration for a replay: the calendars and
// the requested providers, in the format of config/snapshot.h.
void config_write_snapshot(Config *config, GString *out);
Config *config_from_snapshot(Slice json);

// Returns the providers that have been requested or defined, sorted by name. The caller unrefs the array.
GPtrArray *config_get_used_providers(Config *config);

// The `keep` setting: what pruning retains in the store.
typedef struct {
    Duration cache_retention; // measured from when an entry becomes stale
    Duration run_retention;   // measured from when a run finishes
    size_t max_bytes;         // of cache entries and runs combined
} RetentionPolicy;

RetentionPolicy config_get_retention_policy(const Config *config);

// For providers built after this call, a `url` or `mcp` with an unset variable becomes a placeholder URL
// under .invalid instead of an error, and an unknown balance becomes 100. For the sandbox, which redirects
// every request and has a temporary store in which no balance can be set.
void config_use_placeholder_urls(Config *config);

// Uses placeholder URLs only for the built-in providers that no file overrides, so that they can be
// described.
void config_use_built_in_placeholder_urls(Config *config);

// Reverts the files' overrides of the `assumed` mapping of the built-in provider `name`, since its mock
// provider implements only the defaults.
void config_restore_assumed_names(Config *config, const char *name);

// Every provider's name, sorted. The caller frees the list.
GStrv config_get_provider_names(Config *config);

// Returns the provider `name`, which `config` owns. Expands each ${NAME} in it except those in `auth` and
// `headers`, so that inspecting a provider needs no credential.
const Provider *config_get_provider(Config *config, const char *name, Error **error);

// Adds a provider from the JSON form of its YAML. `source_location` ("flow.lua:3") prefixes its errors. It
// may replace a provider that this function added, but not one that is built in or in a file.
const Provider *config_define_provider(Config *config, const char *name, Slice json,
                                       const char *source_location, Error **error);

// Returns the providers with a base URL on `origin`, which is in the format of url_get_origin. The caller
// unrefs the array and must not modify it.
GPtrArray *config_get_providers_by_origin(Config *config, const char *origin, Error **error);

// Returns the provider for URLs that match no other: named "http", with default settings, no limits and no
// base URLs.
const Provider *config_get_default_provider(Config *config);

// The `calendars` mapping of each file that has one, lowest layer first. calendar/calendar.h reads them.
const GPtrArray *config_get_calendars(const Config *config);

// The same for `tools`, which config/workflow_tool.h reads.
const GPtrArray *config_get_tools(const Config *config);

// The root node of the last file that has `jobs`, or NULL. scheduler/job_set.h reads the jobs.
const YamlNode *config_get_jobs_file(const Config *config);

// The `project` of the last file, and that of the file that has the jobs; or NULL.
const char *config_get_project_name(const Config *config);
const char *config_get_jobs_project_name(const Config *config);

// Serializes the parsed files into a new string, from which a child process in the same directory rebuilds
// the same configuration. `jobs`, which may be NULL, replaces the files' `jobs`.
GString *config_pack(const Config *config, const YamlNode *jobs);
Config *config_unpack(Slice pack);

// Whether the parsed files of `a` and `b` are identical.
bool config_equal(const Config *a, const Config *b);

// For commands that describe the configuration.

typedef struct {
    GPtrArray *files;   // the paths of the files that were read
    GPtrArray *errors;  // of Error: in the files and their providers, including unset variables
    GPtrArray *notices; // of strings: the credentials that a layer did not inherit
} ConfigReport;

// Like config_load, but collects every error in the ConfigReport instead of failing.
Config *config_inspect(const char *project_file);
const ConfigReport *config_get_report(const Config *config);

// Whether the user's or the project's file has an entry for the provider `name`.
bool config_is_provider_in_files(const Config *config, const char *name);

// The provider's merged YAML, with every ${NAME} unexpanded. NULL if there is no such provider.
const YamlNode *config_get_provider_source(Config *config, const char *name);
