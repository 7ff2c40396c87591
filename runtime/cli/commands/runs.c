// ration runs and ration show: print the JSON of store/reporting/history.h, unchanged or as tables.
#include <stdio.h>

#include "base/text.h"
#include "cli/app.h"
#include "cli/command.h"
#include "cli/output/output.h"
#include "db/query.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "store/reporting/history.h"

enum { DEFAULT_RUN_LIMIT = 20 };

// Returns the text at the dotted `path`, or "". The caller frees it.
static char *get_text(Slice object, const char *path) {
    Slice value;
    return json_find(object, path, &value) ? json_to_text(value) : g_strdup("");
}

static Duration get_duration(Slice object, const char *name) {
    Slice value;
    double seconds;
    return json_get_member(object, name, &value) && json_parse_number(value, &seconds)
               ? duration_from_seconds(seconds)
               : 0;
}

// duration_format rounds up, which suits a remaining wait but not an elapsed time.
static TimeText format_elapsed(Duration duration) {
    TimeText formatted = duration_format(duration);
    if (duration >= SECOND && duration < MINUTE)
        g_snprintf(formatted.text, sizeof formatted.text, "%.1f s", duration_to_seconds(duration));
    return formatted;
}

static void write_cell(GString *row, const char *column, const char *text) {
    if (*text)
        json_write_text(row, column, text);
}

// Appends the members of an object as "a=1 b=2", or any other value as it is.
static void append_pairs(GString *out, Slice object, const char *name, const char *key_separator,
                         const char *separator) {
    Slice value;
    json_get_member(object, name, &value);
    if (json_get_kind(value) != JSON_OBJECT) {
        json_append_text(g_string_append(out, out->len ? separator : ""), value);
        return;
    }
    for (JsonCursor member = json_iterate(value); json_next(&member);) {
        json_append_text(g_string_append(out, out->len ? separator : ""), member.key);
        json_append_text(g_string_append(out, key_separator), member.value);
    }
}

static GString *format_command(Slice run) {
    GString *command = g_string_new(NULL);
    append_pairs(command, run, "script", "", "");
    append_pairs(command, run, "params", "=", " ");
    return command;
}

static void write_run_row(GString *row, Slice run) {
    g_autoptr(GString) command = format_command(run);
    json_write_copy(row, "run", run, "id");
    json_write_copy(row, "state", run, "state");
    json_write_copy(row, "started", run, "started_at");
    write_cell(row, "took",
               get_duration(run, "seconds") ? format_elapsed(get_duration(run, "seconds")).text : "");
    json_write_copy(row, "sent", run, "sent");
    json_write_copy(row, "cached", run, "cached");
    write_cell(row, "script", command->str);
    json_write_copy(row, "job", run, "job");
    json_write_copy(row, "error", run, "error.code");
}

static void write_run_row_with_directory(GString *row, Slice run) {
    write_run_row(row, run);
    json_write_copy(row, "folder", run, "folder");
}

static void append_waits(GString *out, Slice call) {
    Slice waits;
    json_get_member(call, "waits", &waits);
    for (JsonCursor wait = json_iterate(waits); json_next(&wait);) {
        g_autofree char *cause = get_text(wait.value, "cause"), *limit = get_text(wait.value, "limit");
        g_string_append_printf(out, "%s%s (%s%s%s)", out->len ? ", " : "",
                               format_elapsed(get_duration(wait.value, "seconds")).text, limit,
                               *limit ? " " : "", cause);
    }
}

static void write_call_row(GString *row, Slice call) {
    g_autofree char *provider = get_text(call, "provider"), *operation = get_text(call, "operation");
    g_autoptr(GString) text = g_string_new(NULL);
    write_cell(row, "at", format_elapsed(get_duration(call, "start")).text);
    write_cell(row, "took", format_elapsed(get_duration(call, "end") - get_duration(call, "start")).text);
    if (!g_str_equal(operation, "http"))
        g_string_printf(text, "%s%s%s", provider, *provider ? "." : "", operation);
    append_pairs(text, call, "arguments", "=", " ");
    write_cell(row, "call", text->str);
    json_write_copy(row, "source", call, "source");
    Slice error;
    g_autofree char *result =
        get_text(call, json_get_member(call, "error", &error) ? "error.code" : "status");
    write_cell(row, "result", result);
    json_write_copy(row, "tries", call, "attempts");
    append_pairs(g_string_truncate(text, 0), call, "cost", " ", ", ");
    write_cell(row, "cost", text->str);
    append_waits(g_string_truncate(text, 0), call);
    write_cell(row, "waited", text->str);
}

// Adds the execution number, since the journal serves the calls of earlier executions.
static void write_resumed_call_row(GString *row, Slice call) {
    json_write_copy(row, "sitting", call, "sitting");
    write_call_row(row, call);
}

static bool print_table(Slice items, void (*write_row)(GString *row, Slice item), Error **error) {
    g_autoptr(GString) rows = g_string_new("[");
    for (JsonCursor item = json_iterate(items); json_next(&item);) {
        write_row(g_string_append(rows, rows->len > 1 ? ",{" : "{"), item.value);
        g_string_append_c(rows, '}');
    }
    return rows->len == 1 || output_print(slice_from_buffer(g_string_append_c(rows, ']')),
                                          (OutputStyle){.format = OUTPUT_TABLE}, error);
}

static bool print_json(const GString *json, Error **error) {
    return output_print(slice_from_buffer(json), (OutputStyle){.format = OUTPUT_JSON}, error);
}

static bool list_runs(RunFilter filter, bool as_json, Error **error) {
    g_autoptr(Store) store = app_open_store(error);
    g_autoptr(GPtrArray) runs = store ? runs_list(store, filter, error) : NULL;
    if (!runs)
        return false;
    g_autoptr(GString) json = g_string_new("[");
    store_begin_reading(store);
    for (guint i = 0; i < runs->len; i++)
        history_write_run(store, runs->pdata[i], false, g_string_append(json, i ? "," : ""));
    g_string_append_c(json, ']');
    if (!store_commit(store, false, error))
        return false;
    if (as_json)
        return print_json(json, error);
    if (runs->len == 0)
        puts(filter.project_directory ? "No runs in this directory; --all lists those of every directory."
                                      : "No runs.");
    return print_table(slice_from_buffer(json),
                       filter.project_directory ? write_run_row : write_run_row_with_directory, error);
}

static ExitStatus execute_runs_command(const Command *command, char **arguments) {
    gboolean as_json = false, all = false, unfinished = false;
    gint64 max_runs = DEFAULT_RUN_LIMIT;
    const GOptionEntry options[] = {
        JSON_OPTION(&as_json),
        {"all", 0, 0, G_OPTION_ARG_NONE, &all, "List the runs of every directory", NULL},
        {"unfinished", 0, 0, G_OPTION_ARG_NONE, &unfinished, "List only those that can be resumed", NULL},
        {"limit", 'n', 0, G_OPTION_ARG_INT64, &max_runs, "List the newest N (20); 0 is all", "N"},
        {0},
    };
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 0, &error);
    if (operands && max_runs < 0)
        fail(&error, ERROR_INVALID_CONFIG, "--limit takes a whole number, 0 or more");
    g_autofree char *working_directory = all ? NULL : g_get_current_dir();
    RunFilter filter = {
        .project_directory = working_directory, .is_unfinished = unfinished, .max_count = max_runs};
    return !error && list_runs(filter, as_json, &error) ? EXIT_DONE : command_fail(error);
}

static void print_line(const char *label, const char *text) {
    g_autoptr(GString) line = g_string_new(NULL);
    text_append_printable(line, slice_from_string(text));
    if (line->len)
        printf("%-10s%s\n", label, line->str);
}

static bool print_run(Slice run, Error **error) {
    static const char *const FIELDS[][2] = {
        {"state", "state"},        {"folder", "folder"},  {"job", "job"},
        {"started", "started_at"}, {"ended", "ended_at"}, {"error", "error.message"},
        {"reopens", "reopens_at"}, {"sent", "sent"},      {"cached", "cached"},
    };
    g_autoptr(GString) command = format_command(run);
    g_autofree char *id = get_text(run, "id");
    print_line("run", id);
    print_line("script", command->str);
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++) {
        g_autofree char *text = get_text(run, FIELDS[i][1]);
        print_line(FIELDS[i][0], text);
    }
    Slice calls;
    json_get_member(run, "calls", &calls);
    if (!slice_equal_string(calls, "[]"))
        putchar('\n');
    Slice execution_count;
    bool is_resumed =
        json_get_member(run, "sittings", &execution_count) && !slice_equal_string(execution_count, "1");
    return print_table(calls, is_resumed ? write_resumed_call_row : write_call_row, error);
}

static bool show_run(const char *name, bool as_json, Error **error) {
    g_autofree char *working_directory = g_get_current_dir();
    g_autoptr(Store) store = app_open_store(error);
    g_autoptr(Run) run = store ? run_find(store, name, working_directory, error) : NULL;
    if (!run)
        return false;
    g_autoptr(GString) json = g_string_new(NULL);
    store_begin_reading(store);
    history_write_run(store, run, true, json);
    return store_commit(store, false, error) &&
           (as_json ? print_json(json, error) : print_run(slice_from_buffer(json), error));
}

static ExitStatus execute_show_command(const Command *command, char **arguments) {
    gboolean as_json = false;
    const GOptionEntry options[] = {JSON_OPTION(&as_json), {0}};
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 1, &error);
    return operands && show_run(operands[0] ? operands[0] : "last", as_json, &error) ? EXIT_DONE
                                                                                     : command_fail(error);
}

const Command runs_command = {
    .name = "runs",
    .operands = "",
    .summary = "List this directory's runs",
    .run = execute_runs_command,
};

const Command show_command = {
    .name = "show",
    .operands = "[RUN]",
    .summary = "List a run's calls, with their cost and waits",
    .details = "RUN is a number from `ration runs`, or `last`, which is the default.",
    .run = execute_show_command,
};
