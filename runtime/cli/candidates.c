#include "cli/candidates.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/app.h"
#include "cli/output/output.h"
#include "config/describe.h"
#include "engine/mcp/cached_tools.h"
#include "scheduler/job_set.h"
#include "store/runs/runs.h"

enum { MAX_RUN_CANDIDATES = 20, MAX_DESCRIPTION_COLUMNS = 70 };

void candidates_add(Candidates *candidates, const char *candidate, const char *description) {
    if (!g_str_has_prefix(candidate, candidates->prefix_filter))
        return;
    g_autoptr(GString) printable = g_string_new(NULL), summary = g_string_new(NULL);
    text_append_printable(printable, slice_from_string(candidate));
    if (description)
        text_append_printable(summary, (Slice){description, strcspn(description, "\r\n")});
    if (g_str_equal(printable->str, candidate))
        g_string_append_printf(
            candidates->lines, "%s%s\t%.*s\n", candidates->output_prefix, candidate,
            SLICE_ARGS(text_truncate_to_width(slice_from_buffer(summary), MAX_DESCRIPTION_COLUMNS)));
}

// Adds the `name` of each item of the JSON array `items`, with `suffix` appended. The item's member
// `description_key` is its description.
static void add_named_items(Candidates *candidates, Slice items, const char *suffix,
                            const char *description_key) {
    for (JsonCursor item = json_iterate(items); json_next(&item);) {
        g_autofree char *name = json_get_text_at(item.value, "name"),
                        *description = json_get_text_at(item.value, description_key);
        g_autofree char *candidate = g_strconcat(name, suffix, NULL);
        candidates_add(candidates, candidate, description);
    }
}

static void add_providers(Candidates *candidates, Config *config) {
    g_autoptr(GString) json = g_string_new(NULL);
    describe_providers(json, config);
    add_named_items(candidates, slice_from_buffer(json), "", "description");
}

// Returns the array `key` of the JSON description of `candidates->provider`, or "[]". The result points into
// `json`.
static Slice get_provider_array(const Candidates *candidates, Config *config, const char *key,
                                GString *json) {
    const Provider *provider =
        candidates->provider ? config_get_provider(config, candidates->provider, NULL) : NULL;
    g_autoptr(Store) store = provider && provider->mcp ? app_open_store(NULL) : NULL;
    g_autoptr(GString) tools = g_string_new(store ? NULL : "[]");
    if (store)
        tools_write_cached_json(store, provider, tools);
    if (provider)
        describe_provider_with_tools(json, config, provider, slice_from_buffer(tools));
    Slice list;
    return provider && json_get_member(slice_from_buffer(json), key, &list) ? list : slice_from_string("[]");
}

static void add_limits(Candidates *candidates, Config *config) {
    g_autoptr(GString) json = g_string_new(NULL);
    add_named_items(candidates, get_provider_array(candidates, config, "limits", json), "", "allows");
}

static void add_operations(Candidates *candidates, Config *config) {
    g_autoptr(GString) json = g_string_new(NULL);
    add_named_items(candidates, get_provider_array(candidates, config, "operations", json), "",
                    "description");
}

static void add_arguments(Candidates *candidates, Config *config) {
    g_autoptr(GString) json = g_string_new(NULL);
    Slice name, arguments;
    for (JsonCursor item = json_iterate(get_provider_array(candidates, config, "operations", json));
         json_next(&item);)
        if (candidates->operation && json_get_member(item.value, "name", &name) &&
            json_string_is(name, candidates->operation) &&
            json_get_member(item.value, "arguments", &arguments))
            add_named_items(candidates, arguments, "=", "description");
}

static void add_jobs(Candidates *candidates, Config *config) {
    g_autoptr(JobSet) job_set = job_set_load(config, NULL);
    for (guint i = 0; job_set && i < job_set->jobs->len; i++) {
        const ScheduledJob *scheduled_job = job_set->jobs->pdata[i];
        candidates_add(candidates, scheduled_job->job->name, scheduled_job->schedule_description);
    }
}

static void add_runs(Candidates *candidates) {
    g_autoptr(Store) store = app_open_store(NULL);
    g_autofree char *working_directory = g_get_current_dir();
    g_autoptr(GPtrArray) runs =
        store
            ? runs_list(store,
                        (RunFilter){.project_directory = working_directory, .max_count = MAX_RUN_CANDIDATES},
                        NULL)
            : NULL;
    if (runs && runs->len > 0)
        candidates_add(candidates, "last", "the newest run");
    for (guint i = 0; runs && i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        g_autofree char *id = g_strdup_printf("%" PRId64, run->id);
        g_autofree char *description = g_strdup_printf("%s, %s", run->script, run_state_get_name(run->state));
        candidates_add(candidates, id, description);
    }
}

static void add_from_config(Candidates *candidates, const char *placeholder) {
    static const struct {
        const char *placeholder;
        void (*add)(Candidates *candidates, Config *config);
    } KINDS[] = {{"PROVIDER", add_providers},
                 {"OPERATION", add_operations},
                 {"NAME=VALUE", add_arguments},
                 {"LIMIT", add_limits},
                 {"JOB", add_jobs}};
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++) {
        if (!g_str_equal(KINDS[i].placeholder, placeholder))
            continue;
        g_autoptr(Config) config = config_load(candidates->config_file, NULL);
        if (!config)
            return;
        config_use_placeholder_urls(config);
        KINDS[i].add(candidates, config);
    }
}

void candidates_add_for_placeholder(Candidates *candidates, const char *placeholder) {
    if (g_strv_contains((const char *[]){"FILE", "FILE.lua", "FROM", "TO", NULL}, placeholder))
        candidates->path_kind = "files";
    else if (g_str_equal(placeholder, "DIR"))
        candidates->path_kind = "folders";
    else if (g_str_equal(placeholder, "RUN"))
        add_runs(candidates);
    else if (g_str_equal(placeholder, "FORMAT"))
        for (OutputFormat format = OUTPUT_TABLE; format <= OUTPUT_TSV; format++)
            candidates_add(candidates, output_format_get_name(format), NULL);
    else
        add_from_config(candidates, placeholder);
}
