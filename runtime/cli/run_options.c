#include "cli/run_options.h"

#include "cli/execution.h"
#include "format/json/scan.h"

static bool parse_limits(const char *wait, const char *max_calls, EngineOptions *engine, Error **error) {
    if (wait && !duration_parse(wait, &engine->max_wait))
        return fail(error, ERROR_INVALID_CONFIG, "--wait takes a duration such as 90s or 12h, not \"%s\"",
                    wait);
    if (max_calls && !g_ascii_string_to_signed(max_calls, 10, 0, INT64_MAX, &engine->max_calls, NULL))
        return fail(error, ERROR_INVALID_CONFIG, "--max-calls takes a whole number, not \"%s\"", max_calls);
    return true;
}

static GStrv serialize_options(const GOptionEntry *options) {
    GPtrArray *arguments = g_ptr_array_new_null_terminated(1, NULL, true);
    for (; options->long_name; options++) {
        bool is_permission = g_str_has_prefix(options->long_name, "allow-"); // valid for one execution
        bool is_path = options->arg == G_OPTION_ARG_FILENAME;
        const char *text =
            is_path || options->arg == G_OPTION_ARG_STRING ? *(char **)options->arg_data : NULL;
        // `ration resume` may run in another directory. It takes no --download, whose path is part of the
        // call.
        bool needs_absolute_path = text && is_path && !g_str_equal(options->long_name, "download");
        g_autofree char *path = needs_absolute_path ? g_canonicalize_filename(text, NULL) : NULL;
        if (text)
            g_ptr_array_add(arguments, g_strdup_printf("--%s=%s", options->long_name, path ? path : text));
        else if (options->arg == G_OPTION_ARG_NONE && *(gboolean *)options->arg_data && !is_permission)
            g_ptr_array_add(arguments, g_strconcat("--", options->long_name, NULL));
    }
    return (GStrv)g_ptr_array_free(arguments, false);
}

GStrv run_options_parse(const Command *command, char **arguments, const GOptionEntry *command_options,
                        guint min_operands, guint max_operands, RunOptions *out, Error **error) {
    g_autofree char *wait = NULL, *max_calls = NULL, *format = NULL;
    gboolean sandbox = false, refresh = false, offline = false, no_journal = false, allows_commands = false;
    *out = (RunOptions){0};
    const GOptionEntry common_options[] = {
        {"wait", 0, 0, G_OPTION_ARG_STRING, &wait, "Wait this long at most for a limit to open (2m)",
         "DURATION"},
        {"max-calls", 0, 0, G_OPTION_ARG_STRING, &max_calls, "Send no more than N counted requests", "N"},
        {"sandbox", 0, 0, G_OPTION_ARG_NONE, &sandbox, "Call stand-in providers, and spend nothing", NULL},
        ALLOW_COMMANDS_OPTION(&allows_commands),
        {"refresh", 0, 0, G_OPTION_ARG_NONE, &refresh, "Ignore cached responses, and fetch them again", NULL},
        {"offline", 0, 0, G_OPTION_ARG_NONE, &offline, "Send nothing, and use the cache however old", NULL},
        {"no-journal", 0, 0, G_OPTION_ARG_NONE, &no_journal, "Keep no record: no resume, no replay", NULL},
        FORMAT_OPTION(&format),
        CONFIG_OPTION(&out->config_file),
    };
    g_autoptr(GArray) options = g_array_new(true, false, sizeof(GOptionEntry));
    for (; command_options && command_options->long_name; command_options++)
        g_array_append_vals(options, command_options, 1);
    g_array_append_vals(options, common_options, G_N_ELEMENTS(common_options));

    g_auto(GStrv) operands =
        command_parse(command, arguments, (void *)options->data, min_operands, max_operands, error);
    out->app = (AppOptions){.config_file = out->config_file, .sandbox = sandbox, .engine = ENGINE_DEFAULTS};
    out->app.allows_commands = allows_commands;
    out->no_journal = no_journal;
    out->option_arguments = serialize_options((void *)options->data);
    out->app.engine.uses_config_keys = command->rerun && command->rerun->is_child_process;
    out->app.engine.refresh = refresh;
    out->app.engine.offline = offline;
    if (operands && refresh && offline) {
        fail(error, ERROR_INVALID_CONFIG, "--refresh asks the provider and --offline does not; choose one");
        return NULL;
    }
    if (!operands || !parse_limits(wait, max_calls, &out->app.engine, error) ||
        !output_format_parse(format, &out->format, error))
        return NULL;
    return g_steal_pointer(&operands);
}

void run_options_clear(RunOptions *options) {
    g_clear_pointer(&options->config_file, g_free);
    g_clear_pointer(&options->option_arguments, g_strfreev);
}

Slice pair_get_name(const char *pair) {
    size_t length = strcspn(pair, "=");
    return (Slice){pair, length - (length > 0 && pair[length - 1] == ':')};
}

bool pairs_check(const char *const *pairs, Error **error) {
    for (const char *const *pair = pairs; pair && *pair; pair++) {
        size_t length = strcspn(*pair, "=");
        Slice name = pair_get_name(*pair);
        if (name.length == 0 || !(*pair)[length])
            return fail(error, ERROR_INVALID_CONFIG, "expected NAME=VALUE, not \"%s\"", *pair);
        if (!g_utf8_validate(*pair, -1, NULL))
            return fail(error, ERROR_INVALID_CONFIG, "%.*s is not UTF-8", (int)length, *pair);
        Slice value;
        if ((*pair)[length - 1] == ':' && !json_check(slice_from_string(*pair + length + 1), &value, NULL))
            return fail(error, ERROR_INVALID_CONFIG, "%.*s= takes JSON", (int)length, *pair);
        for (const char *const *earlier = pairs; earlier < pair; earlier++)
            if (slice_equal(pair_get_name(*earlier), name))
                return fail(error, ERROR_INVALID_CONFIG, "%.*s is given twice; join a list with commas",
                            SLICE_ARGS(name));
    }
    return true;
}
