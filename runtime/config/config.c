#include "config/config.h"

#include <errno.h>
#include <sys/stat.h>

#include "config/assumed_names.h"
#include "config/config_internal.h"
#include "config/parse/fields.h"
#include "config/snapshot.h"
#include "config/variables.h"
#include "format/json/write.h"

static void read_retention_policy(Config *config, const YamlNode *node) {
    Fields fields = fields_open_into(config->report.errors, node, "`keep`");
    RetentionPolicy *policy = &config->retention_policy;
    policy->cache_retention = fields_read_duration(&fields, "cache", policy->cache_retention);
    policy->run_retention = fields_read_duration(&fields, "runs", policy->run_retention);
    policy->max_bytes = fields_read_size(&fields, "size", policy->max_bytes);
    fields_close(&fields, NULL);
}

// Records only `project` and which file has `jobs`. scheduler/job_set.h parses the jobs, for the commands
// that need them.
static void record_jobs_file(Config *config, Fields *fields) {
    char *name = fields_read_string(fields, "project");
    g_free(config->project_name);
    config->project_name = name;
    fields_read_map(fields, "scheduler");
    if (fields_read_map(fields, "jobs") || yaml_get(fields->map, "jobs")) {
        yaml_unref(config->jobs_file);
        config->jobs_file = yaml_ref(fields->map);
        g_free(config->jobs_project_name);
        config->jobs_project_name = g_strdup(name);
    }
}

// Takes ownership of `root`.
static void read_root(Config *config, YamlNode *root) {
    g_ptr_array_add(config->roots, root);
    Fields fields = fields_open_into(config->report.errors, root, "the configuration");
    const YamlNode *providers = fields_read_map(&fields, "providers");
    for (guint i = 0; i < yaml_get_count(providers); i++)
        provider_registry_add_layer(config, yaml_get_key(providers, i), yaml_get_item(providers, i));
    const YamlNode *calendars = fields_read_map(&fields, "calendars");
    if (calendars)
        g_ptr_array_add(config->calendars, yaml_ref(calendars));
    const YamlNode *tools = fields_read_map(&fields, "tools");
    if (tools)
        g_ptr_array_add(config->tools, yaml_ref(tools));
    read_retention_policy(config, fields_read_map(&fields, "keep"));
    record_jobs_file(config, &fields);
    // Keys that start with "x-" or "." are allowed, for defining YAML anchors.
    for (guint i = 0; i < yaml_get_count(fields.map); i++) {
        const char *key = yaml_get_key(fields.map, i)->text;
        if (g_str_has_prefix(key, "x-") || *key == '.')
            fields_read_node(&fields, key);
    }
    fields_close(&fields, NULL);
}

static void read_file(Config *config, const char *path) {
    g_ptr_array_add(config->report.files, g_strdup(path));
    Error *load_error = NULL;
    YamlNode *root = yaml_parse_file(path, &load_error);
    if (root)
        read_root(config, root);
    else
        g_ptr_array_add(config->report.errors, load_error);
}

// An unreadable file does not count as absent: continuing without it would drop its limits.
static bool is_absent(const char *path) {
    struct stat status;
    return lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

static void read_file_if_present(Config *config, const char *path) {
    if (!is_absent(path)) {
        read_file(config, path);
        return;
    }
    g_autofree char *misnamed = g_strdup_printf("%.*s.yml", (int)(strlen(path) - strlen(".yaml")), path);
    if (!is_absent(misnamed))
        g_ptr_array_add(
            config->report.errors,
            error_new(ERROR_INVALID_CONFIG, "%s: rename this file to " CONFIG_FILE_NAME, misnamed));
}

static Config *config_new(void) {
    Config *config = g_new(Config, 1);
    *config = (Config){
        .retention_policy = {.cache_retention = 30 * DAY, .run_retention = 30 * DAY, .max_bytes = 1 << 30},
        .roots = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_unref),
        .calendars = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_unref),
        .tools = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_unref),
        .report = {g_ptr_array_new_with_free_func(g_free), error_list_new(),
                   g_ptr_array_new_with_free_func(g_free)},
    };
    provider_registry_open(config);
    return config;
}

static Config *read_files(const char *project_file) {
    Config *config = config_new();
    g_autofree char *user_file = g_build_filename(g_get_user_config_dir(), "ration", CONFIG_FILE_NAME, NULL);
    read_file_if_present(config, user_file);
    const char *explicit_file = project_file ? project_file : g_getenv("RATION_CONFIG");
    if (explicit_file && *explicit_file)
        read_file(config, explicit_file);
    else
        read_file_if_present(config, CONFIG_FILE_NAME);
    return config;
}

Config *config_inspect(const char *project_file) {
    Config *config = read_files(project_file);
    provider_registry_build_configured(config);
    return config;
}

Config *config_load(const char *project_file, Error **error) {
    g_autoptr(Config) config = read_files(project_file);
    guint file_error_count = config->report.errors->len;
    provider_registry_build_configured(config);
    for (guint i = 0; i < config->report.errors->len; i++) {
        const Error *load_error = g_ptr_array_index(config->report.errors, i);
        // An unset variable in a provider is reported when the provider is used; one in `keep` or `project`
        // is reported here.
        if (i < file_error_count || !error_is_unset_variable(load_error)) {
            error_propagate(error, error_copy(load_error));
            return NULL;
        }
    }
    return g_steal_pointer(&config);
}

GString *config_pack(const Config *config, const YamlNode *jobs) {
    GString *pack = g_string_new(NULL);
    for (guint i = 0; i < config->roots->len; i++) {
        const YamlNode *root = config->roots->pdata[i];
        g_autoptr(YamlNode) packed_root =
            yaml_copy_with_key(root, "jobs", jobs && root == config->jobs_file ? yaml_ref(jobs) : NULL);
        yaml_pack(pack, packed_root);
    }
    return pack;
}

bool config_equal(const Config *a, const Config *b) {
    g_autoptr(GString) first = config_pack(a, yaml_get(a->jobs_file, "jobs"));
    g_autoptr(GString) second = config_pack(b, yaml_get(b->jobs_file, "jobs"));
    return g_string_equal(first, second);
}

Config *config_unpack(Slice pack) {
    Config *config = config_new();
    while (pack.length)
        read_root(config, yaml_unpack(&pack));
    if (config->jobs_file) { // a job's state belongs to the project that defines the job
        g_free(config->project_name);
        config->project_name = g_strdup(config->jobs_project_name);
    }
    provider_registry_build_configured(config);
    return config;
}

void config_free(Config *config) {
    yaml_unref(config->jobs_file);
    g_free(config->project_name);
    g_free(config->jobs_project_name);
    g_ptr_array_unref(config->roots);
    provider_registry_close(config);
    g_ptr_array_unref(config->calendars);
    g_ptr_array_unref(config->tools);
    g_ptr_array_unref(config->report.files);
    g_ptr_array_unref(config->report.errors);
    g_ptr_array_unref(config->report.notices);
    g_free(config);
}

const GPtrArray *config_get_calendars(const Config *config) {
    return config->calendars;
}

const GPtrArray *config_get_tools(const Config *config) {
    return config->tools;
}

const YamlNode *config_get_jobs_file(const Config *config) {
    return config->jobs_file;
}

const char *config_get_project_name(const Config *config) {
    return config->project_name;
}

const char *config_get_jobs_project_name(const Config *config) {
    return config->jobs_project_name;
}

RetentionPolicy config_get_retention_policy(const Config *config) {
    return config->retention_policy;
}

void config_write_snapshot(Config *config, GString *out) {
    g_string_append(out, "{\"providers\":{");
    for (GTreeNode *node = g_tree_node_first(config->entries); node; node = g_tree_node_next(node)) {
        const ProviderEntry *entry = g_tree_node_value(node);
        if (entry->is_used && entry->provider && !entry->is_from_script) {
            g_autoptr(YamlNode) substituted = assumed_names_substitute(entry->source, config->report.errors);
            json_write_key(out, entry->name);
            snapshot_write(out, entry->name, substituted);
        }
    }
    g_string_append(out, "},\"calendars\":[");
    for (guint i = 0; i < config->calendars->len; i++)
        yaml_write_json(g_string_append(out, i ? "," : ""), config->calendars->pdata[i]);
    g_string_append(out, "]}");
}

Config *config_from_snapshot(Slice json) {
    Config *config = config_new();
    g_autoptr(YamlNode) root = yaml_from_json(json, "the run's configuration");
    const YamlNode *providers = yaml_get(root, "providers"), *calendars = yaml_get(root, "calendars");
    for (guint i = 0; providers && providers->keys && i < yaml_get_count(providers); i++)
        provider_registry_add(config, yaml_get_key(providers, i)->text)->source =
            yaml_ref(yaml_get_item(providers, i));
    for (guint i = 0; i < yaml_get_count(calendars); i++)
        if (yaml_get_item(calendars, i)->kind == YAML_MAP)
            g_ptr_array_add(config->calendars, yaml_ref(yaml_get_item(calendars, i)));
    return config;
}

const ConfigReport *config_get_report(const Config *config) {
    return &config->report;
}
