// ration plan: estimates a run's cost and end time with a dry run.
#include "engine/plan.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/script_file.h"
#include "cli/workflow.h"
#include "format/json/write.h"

// The default of --max-calls, so that the dry run of an endless script terminates.
enum { DEFAULT_MAX_CALLS = 1000000 };

typedef struct {
    const GPtrArray *reasons; // why the run may make other calls
    GString *limits;          // the JSON rows
    int64_t cached, sent;
    int64_t certain; // how many of `sent` the run is certain to make
    Time starts_at, ends_at;
    PlannedStop stop;
    bool has_response_times;
} CostEstimate;

static void cost_estimate_clear(CostEstimate *estimate) {
    g_string_free(estimate->limits, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CostEstimate, cost_estimate_clear)

// Links each file below `source` into `target`. A redirected write replaces the link.
static void link_files(const char *source, const char *target) {
    g_autoptr(GDir) directory = g_dir_open(source, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *from = g_canonicalize_filename(name, source),
                        *to = g_build_filename(target, name, NULL);
        if (g_file_test(from, G_FILE_TEST_IS_SYMLINK) || !g_file_test(from, G_FILE_TEST_IS_DIR))
            (void)!symlink(from, to);
        else if (mkdir(to, S_IRWXU) == 0)
            link_files(from, to);
    }
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        G_GNUC_UNUSED struct FTW *position) {
    return remove(path);
}

static RunOutcome execute_dry_run(App *app, const Script *script, CostEstimate *estimate) {
    g_autoptr(Record) input_log = record_new(plan_get_real_store(app->plan), app->context, NULL, JOURNAL_NEW);
    record_set_project_name(input_log, config_get_project_name(app->config));
    g_autoptr(Vm) vm =
        vm_new((VmHost){app->context, app->config, app->ledger, app->loop, app->engine, .record = input_log});
    estimate->starts_at = clock_now(app->context->clock);
    RunOutcome outcome = workflow_run_in_vm(app, vm, script);
    estimate->ends_at = clock_now(app->context->clock);
    if (g_strcmp0(outcome.message, PLAN_EXIT_MESSAGE) == 0)
        outcome.status = RUN_DONE;
    return outcome;
}

// The script's writes go to a temporary directory, from which it reads them back.
static bool execute_redirected_dry_run(App *app, const Script *script, CostEstimate *estimate,
                                       RunOutcome *outcome, Error **error) {
    enum { MAX_OPEN_DIRECTORIES = 8 };
    g_autofree char *directory = g_build_filename(g_get_tmp_dir(), "ration-plan-XXXXXX", NULL);
    if (!g_mkdtemp(directory))
        return fail(error, ERROR_NOT_SAVED,
                    "cannot create a directory in %s for the plan's files: %s; set TMPDIR", g_get_tmp_dir(),
                    g_strerror(errno));
    const char *sandbox_directory = app->context->redirect_directory;
    if (sandbox_directory) {
        g_autofree char *source = g_canonicalize_filename(sandbox_directory, NULL);
        link_files(source, directory);
    }
    app->context->redirect_directory = directory;
    *outcome = execute_dry_run(app, script, estimate);
    app->context->redirect_directory = sandbox_directory;
    nftw(directory, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
    return true;
}

// Omits the error's message if a placeholder caused it, or may have caused it through a guessed branch.
static char *describe_early_end(const RunOutcome *outcome, bool has_guessed) {
    bool is_at_quota = outcome->status == RUN_FAILED && error_code_is_quota(outcome->code);
    if (outcome->status == RUN_INTERRUPTED || is_at_quota)
        return g_strconcat("the plan stopped early: ", outcome->message, NULL);
    if (!has_guessed && !strstr(outcome->message, PLACEHOLDER_MARKER))
        return g_strconcat("the script failed: ", outcome->message, NULL);
    g_auto(GStrv) parts = g_regex_split_simple("^([^:\\n]+:\\d+: )", outcome->message, G_REGEX_RAW, 0);
    bool has_location = parts[0] && parts[1] && !g_str_has_prefix(parts[1], "ration/");
    return g_strconcat(has_location ? parts[1] : "",
                       "the plan ends early, since the script needs a value that is not known yet", NULL);
}

// If `status` is NULL, the row covers all calls to `provider`.
static void add_row(GString *rows, const GPtrArray *planned, const Provider *provider,
                    const LimitStatus *status) {
    int64_t cached = 0, sent = 0, spent = 0;
    for (guint i = 0; i < planned->len; i++) {
        const PlannedCalls *calls = planned->pdata[i];
        int64_t cost = status ? operation_get_cost(calls->operation, status->limit)
                              : calls->operation->provider == provider;
        cached += cost ? calls->cached : 0;
        sent += cost ? calls->sent : 0;
        spent += cost * calls->sent;
    }
    if (!cached && !sent)
        return;
    g_string_append(rows, rows->len > 1 ? ",{" : "{");
    json_write_text(rows, "provider", provider->name);
    json_write_text(rows, "limit", status ? status->limit->name : NULL);
    json_write_count(rows, "cached", cached, true);
    json_write_count(rows, "new", sent, true);
    if (status && status->limit->kind == LIMIT_CREDITS)
        json_write_count(rows, "credits", spent, true);
    json_write_count(rows, "left", status ? status->remaining : 0, status && status->is_known);
    json_write_count(rows, "max", status ? status->max : 0, status && status->is_known);
    g_string_append_c(rows, '}');
}

static bool add_rows(App *app, const Provider *provider, GString *rows, Error **error) {
    const GPtrArray *planned = plan_get_calls(app->plan);
    g_autoptr(GArray) statuses = g_array_new(false, false, sizeof(LimitStatus));
    if (!ledger_get_status(app->ledger, provider, statuses, error))
        return false;
    size_t initial_length = rows->len;
    for (guint i = 0; i < statuses->len; i++)
        add_row(rows, planned, provider, &g_array_index(statuses, LimitStatus, i));
    if (rows->len == initial_length)
        add_row(rows, planned, provider, NULL);
    return true;
}

static bool compute_totals(App *app, CostEstimate *estimate, Error **error) {
    const GPtrArray *planned = plan_get_calls(app->plan);
    g_autoptr(GHashTable) providers = g_hash_table_new(NULL, NULL);
    const PlanUncertainty *uncertainty = plan_get_uncertainty(app->plan);
    estimate->stop = plan_get_stop(app->plan);
    for (guint i = 0; i < planned->len; i++) {
        const PlannedCalls *calls = planned->pdata[i];
        const Provider *provider = calls->operation->provider;
        estimate->cached += calls->cached;
        estimate->sent += calls->sent;
        estimate->has_response_times &= calls->response_time || !calls->sent;
        if (g_hash_table_add(providers, (void *)provider) &&
            !add_rows(app, provider, estimate->limits, error))
            return false;
    }
    g_string_append_c(estimate->limits, ']');
    estimate->reasons = uncertainty->reasons;
    estimate->certain = uncertainty->reasons->len ? uncertainty->certain_calls : estimate->sent;
    return true;
}

static void write_json(GString *out, const CostEstimate *estimate) {
    const PlannedStop *stop = &estimate->stop;
    g_string_append_c(out, '{');
    json_write_count(out, "cached", estimate->cached, true);
    json_write_count(out, "new", estimate->sent, true);
    json_write_count(out, "certain", estimate->certain, true);
    json_write_text(out, "ends_at", time_format(estimate->ends_at).text);
    json_write_count(out, "seconds", (estimate->ends_at - estimate->starts_at) / SECOND, true);
    json_write_member(out, slice_from_string("\"limits\""), slice_from_buffer(estimate->limits));
    if (stop->provider) {
        g_string_append(out, ",\"stops\":{");
        json_write_text(out, "provider", stop->provider->name);
        json_write_text(out, "limit", stop->limit ? stop->limit->name : NULL);
        json_write_count(out, "after", stop->sent_before, true);
        json_write_text(out, "opens_at", time_format(stop->opens_at).text);
        g_string_append_c(out, '}');
    }
    g_string_append_printf(out, ",\"at_least\":%s,\"reasons\":[", estimate->reasons->len ? "true" : "false");
    for (guint i = 0; i < estimate->reasons->len; i++)
        json_write_string(g_string_append(out, i ? "," : ""), slice_from_string(estimate->reasons->pdata[i]));
    g_string_append(out, "]}");
}

static void write_summary(GString *out, const CostEstimate *estimate) {
    const PlannedStop *stop = &estimate->stop;
    bool is_exact = !estimate->reasons->len, is_lower_bound = estimate->certain == estimate->sent;
    g_string_append(out, estimate->limits->len > 2 ? "\n" : "");
    g_string_append_printf(out, "%s%" PRId64 " new call%s", is_exact ? "" : "At least ", estimate->certain,
                           plural(estimate->certain));
    if (!is_lower_bound)
        g_string_append_printf(out, " (%" PRId64 " if the run goes as the plan assumes)", estimate->sent);
    g_string_append_printf(out, ", and %" PRId64 " answered from the cache.\n", estimate->cached);
    g_string_append_printf(out, "The run would end %s %s, after %s%s.\n",
                           is_exact         ? "at"
                           : is_lower_bound ? "no sooner than"
                                            : "at about",
                           time_format(estimate->ends_at).text,
                           duration_format((estimate->ends_at - estimate->starts_at) / SECOND * SECOND).text,
                           estimate->has_response_times ? "" : ", plus the time that replies take");
    if (stop->provider)
        g_string_append_printf(out,
                               "After %" PRId64 " calls it would stop at %s's %s%s until %s. `ration resume` "
                               "continues it then; a longer --wait sits it out.\n",
                               stop->sent_before, stop->provider->name,
                               stop->limit ? stop->limit->name : "pause", stop->limit ? " limit" : "",
                               time_format(stop->opens_at).text);
    g_string_append(out, is_exact ? "" : "It says \"at least\" because:\n");
    for (guint i = 0; i < estimate->reasons->len; i++) {
        text_append_printable(g_string_append(out, "  "), slice_from_string(estimate->reasons->pdata[i]));
        g_string_append_c(out, '\n');
    }
}

static ExitStatus print_estimate(const App *app, const CostEstimate *estimate, OutputFormat format) {
    g_autoptr(GString) text = g_string_new(NULL);
    if (output_format_resolve(format) == OUTPUT_JSON) {
        write_json(text, estimate);
        return workflow_print_result(app, slice_from_buffer(text), (OutputStyle){.format = OUTPUT_JSON});
    }
    bool is_table = output_format_resolve(format) == OUTPUT_TABLE;
    ExitStatus status = is_table && estimate->limits->len == 2
                            ? EXIT_DONE
                            : workflow_print_result(app, slice_from_buffer(estimate->limits),
                                                    (OutputStyle){.format = format});
    write_summary(text, estimate);
    log_mask(app->context->log, text);
    fputs(text->str, is_table ? stdout : stderr);
    return status;
}

static ExitStatus plan_script(App *app, const Script *script, OutputFormat format) {
    g_autoptr(Error) error = NULL;
    g_auto(CostEstimate) estimate = {.limits = g_string_new("["), .has_response_times = true};
    g_auto(RunOutcome) outcome = {0};
    if (!execute_redirected_dry_run(app, script, &estimate, &outcome, &error))
        return workflow_fail(app, error);
    bool has_guessed = plan_get_uncertainty(app->plan)->has_used_placeholder;
    if (outcome.status != RUN_DONE) {
        g_autofree char *reason = describe_early_end(&outcome, has_guessed);
        plan_add_uncertainty(app->engine, reason, UNCERTAINTY_VARIATION);
    }
    if (!compute_totals(app, &estimate, &error))
        return workflow_fail(app, error);
    if (outcome.status != RUN_DONE && !estimate.sent && !has_guessed &&
        !strstr(outcome.message, PLACEHOLDER_MARKER))
        return workflow_report_outcome(app, &outcome, format); // the run would fail in the same way
    ExitStatus status = print_estimate(app, &estimate, format);
    return outcome.status == RUN_INTERRUPTED ? EXIT_INTERRUPTED : status;
}

static ExitStatus execute_plan_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(RunOptions) options = {0};
    g_auto(GStrv) params = NULL;
    gboolean as_json = false;
    const GOptionEntry command_options[] = {PARAM_OPTION(&params), JSON_OPTION(&as_json), {0}};
    g_auto(GStrv) operands = run_options_parse(command, arguments, command_options, 1, 1, &options, &error);
    g_auto(ScriptFile) file = {0};
    if (!operands || !script_file_read(&file, operands[0], params, &error))
        return command_fail(error);

    options.app.is_plan = file.script.is_dry_run = true;
    if (options.app.engine.max_calls < 0)
        options.app.engine.max_calls = DEFAULT_MAX_CALLS;
    g_autoptr(App) app = app_open(options.app, &error);
    return app ? plan_script(app, &file.script, as_json ? OUTPUT_JSON : options.format) : command_fail(error);
}

const Command plan_command = {
    .name = "plan",
    .operands = "FILE",
    .summary = "Show what a run would cost and when it would end",
    .details = "It sends nothing. The workflow runs with placeholders for uncached responses,\n"
               "and it changes no file or state and runs no command.",
    .run = execute_plan_command,
};
