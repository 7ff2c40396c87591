// `ration check`: reports every error that can be found without making a call.
#include <stdio.h>
#include <unistd.h>

#include <lauxlib.h>

#include "base/text.h"
#include "cli/app.h"
#include "cli/command.h"
#include "format/json/scan.h"
#include "scheduler/job_set.h"
#include "scheduler/worker/tool_executor.h"

typedef struct {
    GHashTable *printed_messages; // shared headers and YAML aliases can yield one error many times
    GString *unset_variables;     // a line for each variable that a built-in provider lacks
    guint error_count;
    guint job_count, tool_count;
} CheckResults;

// Returns false, without printing, if `message` has already been printed.
static bool print_once(CheckResults *results, FILE *stream, const char *label, const char *message) {
    if (!g_hash_table_add(results->printed_messages, g_strdup(message)))
        return false;
    g_autoptr(GString) line = g_string_new(label);
    text_append_printable(line, slice_from_string(message));
    fprintf(stream, "%s\n", line->str);
    fflush(stream);
    return true;
}

static void report_error(CheckResults *results, const char *message) {
    results->error_count += print_once(results, stderr, "error: ", message);
}

// An unset variable is only a note for a built-in provider that no configuration file names, since it may
// never be called.
static void report_provider_error(CheckResults *results, Config *config, const char *provider,
                                  const Error *error) {
    if (config_is_provider_in_files(config, provider) || !error_is_unset_variable(error)) {
        report_error(results, error->message);
        return;
    }
    Slice variable;
    json_get_member(slice_from_string(error->details), "variable", &variable);
    g_autofree char *name = json_to_text(variable);
    g_autofree char *item = g_strdup_printf("\n  %s needs %s", provider, name);
    if (!strstr(results->unset_variables->str, item))
        g_string_append(results->unset_variables, item);
}

static void check_variables(CheckResults *results, Config *config, const Provider *provider, const char *text,
                            const char *source_location) {
    g_autoptr(Error) error = NULL;
    g_free(config_expand(text, source_location, &error));
    if (error)
        report_provider_error(results, config, provider->name, error);
}

static void check_headers(CheckResults *results, Config *config, const Operation *operation) {
    for (guint i = 0; i < operation->headers->len; i++) {
        const HeaderSetting *header = &g_array_index(operation->headers, HeaderSetting, i);
        check_variables(results, config, operation->provider, header->value, header->source_location);
    }
}

static void check_ca_file(CheckResults *results, Config *config, const Provider *provider) {
    if (!provider->ca_file || access(provider->ca_file, R_OK) == 0)
        return;
    g_autoptr(Error) error =
        yaml_create_error(yaml_get(config_get_provider_source(config, provider->name), "ca_file"),
                          "`ca_file` names %s, which cannot be read", provider->ca_file);
    report_error(results, error->message);
}

static void check_provider(CheckResults *results, Config *config, const char *name) {
    g_autoptr(Error) error = NULL;
    const Provider *provider = config_get_provider(config, name, &error);
    if (!provider) {
        report_provider_error(results, config, name, error);
        return;
    }
    const Auth *auth = &provider->auth;
    const char *secrets[] = {auth->value, auth->oauth.client_id, auth->oauth.client_secret};
    for (size_t i = 0; i < G_N_ELEMENTS(secrets); i++)
        if (secrets[i])
            check_variables(results, config, provider, secrets[i], auth->source_location);
    check_headers(results, config, provider->fallback_operation);
    for (guint i = 0; i < provider->operations->len; i++)
        check_headers(results, config, g_ptr_array_index(provider->operations, i));
    check_ca_file(results, config, provider);
}

// Compiles the Lua file at `path` without executing it.
static void check_script(CheckResults *results, const char *path) {
    if (g_str_has_suffix(path, ".yaml") || g_str_has_suffix(path, ".yml")) {
        g_autofree char *message =
            g_strdup_printf("%s is not a Lua file; check it with --config %s", path, path);
        report_error(results, message);
        return;
    }
    if (g_hash_table_contains(results->printed_messages, path))
        return;
    lua_State *L = luaL_newstate();
    if (luaL_loadfilex(L, path, "t") == LUA_OK)
        print_once(results, stdout, "read ", path);
    else
        report_error(results, lua_tostring(L, -1));
    lua_close(L);
}

static void check_jobs(CheckResults *results, const JobSet *job_set) {
    results->job_count = job_set->jobs->len;
    for (guint i = 0; i < job_set->jobs->len; i++) {
        const Job *job = ((const ScheduledJob *)job_set->jobs->pdata[i])->job;
        const char *scripts[] = {job->script, job->failure_script};
        for (size_t j = 0; j < G_N_ELEMENTS(scripts); j++)
            if (scripts[j] && access(scripts[j], R_OK) == 0)
                check_script(results, scripts[j]);
    }
}

static void check_tools(CheckResults *results, const GPtrArray *tools) {
    results->tool_count = tools->len;
    for (guint i = 0; i < tools->len; i++) {
        const WorkflowTool *tool = tools->pdata[i];
        if (access(tool->script, R_OK) == 0)
            check_script(results, tool->script);
    }
}

// Returns the number of providers.
static guint check_config(CheckResults *results, const char *config_file, Time now) {
    g_autoptr(Config) config = config_inspect(config_file);
    const ConfigReport *report = config_get_report(config);
    calendars_check(config, report->errors);
    g_autoptr(JobSet) job_set = job_set_validate(config, now, report->errors);
    g_autoptr(GPtrArray) tools = tool_executor_validate_tools(config, report->errors);
    if (report->files->len == 0)
        print_once(results, stdout, "note: ", "there is no ration.yaml here; `ration init` writes one");
    for (guint i = 0; i < report->files->len; i++)
        print_once(results, stdout, "read ", g_ptr_array_index(report->files, i));
    for (guint i = 0; i < report->notices->len; i++)
        print_once(results, stdout, "note: ", g_ptr_array_index(report->notices, i));
    for (guint i = 0; i < report->errors->len; i++)
        report_error(results, ((const Error *)g_ptr_array_index(report->errors, i))->message);
    g_auto(GStrv) names = config_get_provider_names(config);
    for (char **name = names; *name; name++)
        check_provider(results, config, *name);
    if (results->unset_variables->len)
        printf("note: these variables are not set, which matters only if you call the provider:%s\n",
               results->unset_variables->str);
    check_jobs(results, job_set);
    check_tools(results, tools);
    return g_strv_length(names);
}

static ExitStatus execute_check_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL;
    const GOptionEntry options[] = {CONFIG_OPTION(&config_file), {0}};
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) scripts = command_parse(command, arguments, options, 0, G_MAXUINT, &error);
    g_autoptr(Context) context = scripts ? app_open_context(false, &error) : NULL;
    if (!context)
        return command_fail(error);
    g_autoptr(GHashTable) printed_messages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) unset_variables = g_string_new(NULL);
    CheckResults results = {.printed_messages = printed_messages, .unset_variables = unset_variables};
    guint provider_count = check_config(&results, config_file, clock_now(context->clock));
    for (char **script = scripts; *script; script++)
        check_script(&results, *script);
    if (results.error_count > 0) {
        fprintf(stderr, "%u problem%s\n", results.error_count, plural(results.error_count));
        return EXIT_USAGE;
    }
    printf("ok: %u provider%s", provider_count, plural(provider_count));
    if (results.job_count)
        printf(", %u job%s", results.job_count, plural(results.job_count));
    if (results.tool_count)
        printf(", %u tool%s", results.tool_count, plural(results.tool_count));
    putchar('\n');
    return EXIT_DONE;
}

const Command check_command = {
    .name = "check",
    .operands = "[FILE.lua...]",
    .summary = "Check the configuration, the jobs, and the syntax of workflows",
    .details =
        "Lists every problem with its file and line, and exits with 2 if there is one. It makes no call.",
    .run = execute_check_command,
};
