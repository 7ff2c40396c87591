// The provider registry: the built-in providers, those in configuration files and those that a script
// defines. Each is built on first use.
#include "base/text.h"
#include "config/assumed_names.h"
#include "config/config_internal.h"
#include "config/layers.h"
#include "config/parse/read.h"

#define BUILT_IN_DIRECTORY "providers/"
#define BUILT_IN_SUFFIX ".yaml"

enum { PLACEHOLDER_BALANCE = 100 };

static void entry_free(void *data) {
    ProviderEntry *entry = data;
    g_free(entry->name);
    yaml_unref(entry->source);
    yaml_unref(entry->built_in_assumed);
    g_strfreev(entry->origins);
    g_free(entry);
}

ProviderEntry *provider_registry_add(Config *config, const char *name) {
    ProviderEntry *entry = g_new0(ProviderEntry, 1);
    entry->name = g_strdup(name);
    g_tree_replace(config->entries, entry->name, entry);
    return entry;
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    return strcmp(a, b);
}

static void add_built_ins(Config *config) {
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        g_autofree char *name = embedded_extract_name(file, BUILT_IN_DIRECTORY, BUILT_IN_SUFFIX);
        if (name)
            provider_registry_add(config, name)->unparsed = file;
    }
}

void provider_registry_open(Config *config) {
    config->entries = g_tree_new_full(compare_names, NULL, NULL, entry_free);
    config->providers = g_ptr_array_new_with_free_func((GDestroyNotify)provider_free);
    config->by_origin =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    config->default_provider = provider_new_default();
    add_built_ins(config);
}

void provider_registry_close(Config *config) {
    g_tree_unref(config->entries);
    g_hash_table_unref(config->by_origin);
    g_ptr_array_unref(config->providers);
    provider_free(config->default_provider);
}

// Returns the entry's YAML, parsing a built-in file on first use. A parse error there is a build defect,
// which the provider's tests detect, so it aborts.
static const YamlNode *load_source(ProviderEntry *entry) {
    if (entry->unparsed) {
        g_autofree char *file = g_strconcat("built-in ", entry->name, BUILT_IN_SUFFIX, NULL);
        Error *error = NULL;
        g_autoptr(YamlNode) root = yaml_parse(entry->unparsed->content, file, &error);
        const YamlNode *source = yaml_get(yaml_get(root, "providers"), entry->name);
        if (!source)
            g_error("%s does not describe its provider: %s", file,
                    error ? error->message : "the name differs");
        entry->source = yaml_ref(source);
        if (yaml_get(source, "assumed"))
            entry->built_in_assumed = yaml_ref(yaml_get(source, "assumed"));
        entry->unparsed = NULL;
    }
    return entry->source;
}

// Takes ownership of `source`.
static void replace_source(ProviderEntry *entry, YamlNode *source) {
    yaml_unref(entry->source);
    entry->source = source;
}

static void report_dropped_keys(Config *config, const YamlNode *name, GPtrArray *dropped_keys) {
    g_autofree char *source_location = yaml_format_location(name);
    g_autofree char *keys = g_strjoinv(", ", (char **)dropped_keys->pdata);
    g_ptr_array_add(config->report.notices,
                    g_strdup_printf("%s: %s gets a new origin here, so it does not inherit: %s",
                                    source_location, name->text, keys));
}

void provider_registry_add_layer(Config *config, const YamlNode *name, const YamlNode *layer) {
    if (yaml_is_removal(layer)) {
        g_tree_remove(config->entries, name->text);
        return;
    }
    ProviderEntry *entry = g_tree_lookup(config->entries, name->text);
    if (!entry)
        entry = provider_registry_add(config, name->text);
    g_autoptr(GPtrArray) dropped_keys = g_ptr_array_new_null_terminated(1, g_free, true);
    assumed_names_check_layer(load_source(entry), layer, config->report.errors);
    replace_source(entry, layers_merge(load_source(entry), layer, dropped_keys));
    entry->is_in_files = true;
    if (dropped_keys->len > 0)
        report_dropped_keys(config, name, dropped_keys);
}

static const Provider *build_provider(Config *config, const char *name, const YamlNode *source,
                                      GPtrArray *errors) {
    Provider *provider = provider_read(name, source, errors);
    if (provider)
        g_ptr_array_add(config->providers, provider);
    return provider;
}

static const Provider *build_provider_or_fail(Config *config, const char *name, const YamlNode *source,
                                              Error **error) {
    g_autoptr(GPtrArray) errors = error_list_new();
    const Provider *provider = build_provider(config, name, source, errors);
    if (!provider)
        error_propagate(error, g_ptr_array_steal_index(errors, 0));
    return provider;
}

// An entry without `url` or `mcp` is probably a misspelled override of another provider.
static void suggest_other_name(Config *config, const ProviderEntry *entry, Error *error) {
    g_autoptr(GPtrArray) others = g_ptr_array_new_null_terminated(1, NULL, true);
    for (GTreeNode *node = g_tree_node_first(config->entries); node; node = g_tree_node_next(node))
        if (g_tree_node_value(node) != entry)
            g_ptr_array_add(others, g_tree_node_key(node));
    const char *nearest = text_find_closest(entry->name, (const char *const *)others->pdata);
    if (nearest)
        error_append(error, "; or did you mean the provider `%s`?", nearest);
}

static gboolean build_if_in_files(void *name, void *value, void *data) {
    ProviderEntry *entry = value;
    Config *config = data;
    GPtrArray *errors = config->report.errors;
    guint first_error_index = errors->len;
    if (entry->is_in_files)
        entry->provider = build_provider(config, name, entry->source, errors);
    if (errors->len == first_error_index + 1 && !yaml_get(entry->source, "url") &&
        !yaml_get(entry->source, "mcp"))
        suggest_other_name(config, entry, g_ptr_array_index(errors, first_error_index));
    return false;
}

void provider_registry_build_configured(Config *config) {
    g_tree_foreach(config->entries, build_if_in_files, config);
}

void config_use_placeholder_urls(Config *config) {
    config->uses_placeholder_urls = true;
}

void config_use_built_in_placeholder_urls(Config *config) {
    config->uses_built_in_placeholder_urls = true;
}

void config_restore_assumed_names(Config *config, const char *name) {
    ProviderEntry *entry = g_tree_lookup(config->entries, name);
    if (!entry || !entry->built_in_assumed || entry->built_in_assumed == yaml_get(entry->source, "assumed"))
        return;
    replace_source(entry, yaml_copy_with_key(entry->source, "assumed", yaml_ref(entry->built_in_assumed)));
    entry->provider = NULL;
}

static bool has_unset_variable(const YamlNode *value) {
    g_autoptr(Error) error = NULL;
    if (value && value->kind == YAML_TEXT)
        g_free(config_expand(value->text, "", &error));
    return error && error_is_unset_variable(error);
}

static void set_placeholder_url(ProviderEntry *entry, const char *key, const char *path) {
    const YamlNode *configured_url = yaml_get(load_source(entry), key);
    if (!has_unset_variable(configured_url))
        return;
    g_autofree char *url = g_strconcat("https://", entry->name, ".invalid", path, NULL);
    replace_source(entry, yaml_copy_with_key(entry->source, key,
                                             yaml_new_scalar(slice_from_string(url), false, configured_url)));
}

static void set_placeholder_balances(const Provider *provider) {
    for (guint i = 0; i < provider->limits->len; i++) {
        Limit *limit = provider->limits->pdata[i];
        limit->max = limit->is_unknown ? PLACEHOLDER_BALANCE : limit->max;
        limit->is_unknown = false;
    }
}

GStrv config_get_provider_names(Config *config) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (GTreeNode *node = g_tree_node_first(config->entries); node; node = g_tree_node_next(node))
        g_strv_builder_add(names, g_tree_node_key(node));
    return g_strv_builder_end(names);
}

static void fail_unknown_provider(Config *config, const char *name, Error **error) {
    g_auto(GStrv) names = config_get_provider_names(config);
    const char *nearest = text_find_closest(name, (const char *const *)names);
    if (nearest)
        fail(error, ERROR_INVALID_CONFIG, "unknown provider `%s`; did you mean `%s`?", name, nearest);
    else
        fail(error, ERROR_INVALID_CONFIG,
             "unknown provider `%s`; add it to " CONFIG_FILE_NAME ", or see `ration providers`", name);
}

const Provider *config_get_provider(Config *config, const char *name, Error **error) {
    ProviderEntry *entry = g_tree_lookup(config->entries, name);
    if (!entry) {
        fail_unknown_provider(config, name, error);
        return NULL;
    }
    entry->is_used = true;
    if (!entry->provider &&
        (config->uses_placeholder_urls || (config->uses_built_in_placeholder_urls && !entry->is_in_files))) {
        set_placeholder_url(entry, "url", "");
        set_placeholder_url(entry, "mcp", "/mcp");
    }
    if (!entry->provider)
        entry->provider = build_provider_or_fail(config, name, load_source(entry), error);
    if (entry->provider && config->uses_placeholder_urls)
        set_placeholder_balances(entry->provider);
    return entry->provider;
}

const Provider *config_define_provider(Config *config, const char *name, Slice json,
                                       const char *source_location, Error **error) {
    const ProviderEntry *old = g_tree_lookup(config->entries, name);
    if (old && !old->is_from_script) {
        fail(error, ERROR_INVALID_CONFIG,
             "%s: there is already a provider `%s`; change it in " CONFIG_FILE_NAME
             ", or choose another name",
             source_location, name);
        return NULL;
    }
    g_autoptr(YamlNode) source = yaml_from_json(json, source_location);
    const Provider *provider = build_provider_or_fail(config, name, source, error);
    if (provider) {
        ProviderEntry *entry = provider_registry_add(config, name);
        entry->source = g_steal_pointer(&source);
        entry->provider = provider;
        entry->is_from_script = entry->is_used = true;
        g_hash_table_remove_all(config->by_origin);
    }
    return provider;
}

// Builds only the providers that match `origin`, so an unset variable in any other provider causes no error.
static GPtrArray *find_providers_by_origin(Config *config, const char *origin, Error **error) {
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(config->entries); node; node = g_tree_node_next(node)) {
        ProviderEntry *entry = g_tree_node_value(node);
        if (!entry->origins)
            entry->origins = layers_get_origins(load_source(entry));
        if (!g_strv_contains((const char *const *)entry->origins, origin))
            continue;
        const Provider *provider = config_get_provider(config, entry->name, error);
        if (!provider)
            return NULL;
        g_ptr_array_add(found, (void *)provider);
    }
    return g_steal_pointer(&found);
}

GPtrArray *config_get_providers_by_origin(Config *config, const char *origin, Error **error) {
    GPtrArray *providers = g_hash_table_lookup(config->by_origin, origin);
    if (!providers) {
        if (!(providers = find_providers_by_origin(config, origin, error)))
            return NULL;
        g_hash_table_insert(config->by_origin, g_strdup(origin), providers);
    }
    return g_ptr_array_ref(providers);
}

const Provider *config_get_default_provider(Config *config) {
    return config->default_provider;
}

GPtrArray *config_get_used_providers(Config *config) {
    GPtrArray *providers = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(config->entries); node; node = g_tree_node_next(node)) {
        const ProviderEntry *entry = g_tree_node_value(node);
        if (entry->is_used && entry->provider)
            g_ptr_array_add(providers, (void *)entry->provider);
    }
    return providers;
}

bool config_is_provider_in_files(const Config *config, const char *name) {
    const ProviderEntry *entry = g_tree_lookup(config->entries, name);
    return entry && entry->is_in_files;
}

const YamlNode *config_get_provider_source(Config *config, const char *name) {
    ProviderEntry *entry = g_tree_lookup(config->entries, name);
    return entry ? load_source(entry) : NULL;
}
