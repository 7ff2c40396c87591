// The REPL's loop: reads an entry and passes it to stdlib/ration/repl/. Each step is one vm_run.
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "cli/execution.h"
#include "cli/interrupt.h"
#include "cli/output/progress.h"
#include "cli/repl/editor.h"
#include "cli/repl/history.h"
#include "cli/repl/repl_host.h"
#include "format/json/scan.h"

enum {
    CANCEL_TIMEOUT_US = G_USEC_PER_SEC, // for a cancelled, already charged call to reach the cache
    INTERRUPTS_TO_QUIT = 5,             // for Lua that is stuck where no hook runs
    MAX_ERROR_BYTES = 2000,
};

typedef struct {
    App *app;
    const char *const *params;
    Vm *vm;
    ReplHost host;
    Editor *editor; // NULL, like `history`, unless the input is a terminal
    HistoryFile *history;
    GString *entry;
    Progress *progress; // while an entry runs
    int64_t abort_at;
    GHashTable *approved_limits; // limits for which the user answered "always"
} Repl;

// Calls a function of the module ration.repl.
static RunOutcome call_lua(Repl *repl, const char *function, Slice text) {
    g_autofree char *source = g_strdup_printf("return require('ration.repl')('%s')", function);
    repl->host.input_text = text;
    repl->abort_at = 0;
    interrupts_install_handlers(repl->app->loop, (void (*)(void *))vm_interrupt, repl->vm);
    if (repl->editor)
        interrupts_set_exit_threshold(INTERRUPTS_TO_QUIT);
    RunOutcome outcome =
        vm_run(repl->vm, &(Script){"repl", slice_from_string(source), ".", .params = repl->params});
    interrupts_restore_handlers();
    // Aborted calls occupy their concurrency slots, for every process, until they are settled.
    engine_drain(repl->app->engine);
    return outcome;
}

static void before_wait(void *data, Duration sleep) {
    Repl *repl = data;
    if (!repl->progress)
        return;
    if (!repl->editor || !interrupts_get_count()) {
        progress_show(repl->progress, sleep);
        return;
    }
    log_set_status(repl->app->context->log, "cancelling");
    if (!repl->abort_at)
        repl->abort_at = g_get_monotonic_time() + CANCEL_TIMEOUT_US;
    else if (g_get_monotonic_time() >= repl->abort_at)
        vm_interrupt(repl->vm);
}

static Completion complete_input(void *data, const char *line_prefix) {
    Repl *repl = data;
    if (repl->progress)
        return (Completion){0}; // the line answers a confirmation prompt
    g_autofree char *text = g_strconcat(repl->entry->str, line_prefix, NULL);
    g_auto(RunOutcome) outcome = call_lua(repl, "complete", slice_from_string(text));
    if (!outcome.result)
        return (Completion){0};
    Slice completion = slice_from_buffer(outcome.result);
    g_autofree char *replaced = json_get_text_at(completion, "replaces");
    return (Completion){(int)g_utf8_strlen(replaced, -1), json_get_text_at(completion, "text"),
                        json_get_text_at(completion, "listing")};
}

static bool matches_answer(const GString *answer, const char *choice) {
    return g_ascii_strcasecmp(answer->str, choice) == 0 ||
           (g_ascii_tolower(*answer->str) == *choice && !answer->str[1]);
}

static bool confirm_call(void *data, const Operation *operation, const LimitStatus *status, int64_t amount,
                         Error **error) {
    Repl *repl = data;
    const char *limit = status->limit->name;
    if (g_hash_table_contains(repl->approved_limits, status->limit))
        return true;
    if (!repl->editor || !repl->progress)
        return fail(error, ERROR_BUDGET_EXCEEDED,
                    "not sent: the %s limit has only %" PRId64
                    " left, and there is no terminal to confirm on; --yes allows it",
                    limit, status->remaining);
    log_line(repl->app->context->log,
             "%s.%s would spend %" PRId64 " of the %s limit, which has %" PRId64 " left%s%s.",
             operation->provider->name, operation->name, amount, limit, status->remaining,
             status->resets_at ? " until " : "",
             status->resets_at ? time_format(status->resets_at).text : "");
    g_autoptr(GString) answer = g_string_new(NULL);
    // Ctrl-C or Ctrl-D raises SIGINT, since an error would not end a loop that catches errors.
    if (editor_read_line(repl->editor, "Spend it? [y]es, [N]o, [a]lways: ", answer) != LINE_READ)
        raise(SIGINT);
    g_strstrip(answer->str);
    if (matches_answer(answer, "always"))
        g_hash_table_add(repl->approved_limits, (void *)status->limit);
    return matches_answer(answer, "yes") || matches_answer(answer, "always") ||
           fail(error, ERROR_BUDGET_EXCEEDED, "not sent, to spare the %s limit", limit);
}

static EditorReadResult read_line(Repl *repl) {
    if (repl->editor) {
        g_autofree char *first_prompt =
            g_strdup_printf("%s[%d]> ", repl->app->sandbox ? "sandbox" : "ration", repl->host.entry_number);
        g_autofree char *continuation_prompt = g_strdup_printf("%*s", (int)strlen(first_prompt), "...> ");
        return editor_read_line(repl->editor, repl->entry->len ? continuation_prompt : first_prompt,
                                repl->entry);
    }
    g_autofree char *line = NULL;
    ssize_t length = getline(&line, &(size_t){0}, stdin);
    g_string_append_len(repl->entry, line, MAX(length, 0));
    return length > 0 ? LINE_READ : LINE_EOF;
}

static bool is_entry_incomplete(Repl *repl) {
    g_auto(RunOutcome) outcome = call_lua(repl, "is_unfinished", slice_from_buffer(repl->entry));
    return outcome.result && json_get_kind(slice_from_buffer(outcome.result)) == JSON_TRUE;
}

// Returns false at the end of the input. Incomplete input at that point is still an entry, so that its syntax
// error is shown.
static bool read_entry(Repl *repl) {
    g_string_truncate(repl->entry, 0);
    for (;;) {
        EditorReadResult result = read_line(repl);
        if (result == LINE_CANCELLED || strspn(repl->entry->str, " \t\r\n") == repl->entry->len)
            g_string_truncate(repl->entry, 0);
        if (result == LINE_EOF || (repl->entry->len && !is_entry_incomplete(repl)))
            return repl->entry->len;
    }
}

// Truncates the message, which may quote a whole response, and drops a one-line trace, which only repeats it.
static void shorten_error(const Repl *repl, RunOutcome *outcome) {
    log_mask_string(repl->app->context->log, &outcome->message);
    if (outcome->message && strlen(outcome->message) > MAX_ERROR_BYTES)
        g_strlcpy(outcome->message + MAX_ERROR_BYTES - sizeof "…", "…", sizeof "…");
    if (outcome->trace && strchr(outcome->trace, '\n') == strrchr(outcome->trace, '\n'))
        g_clear_pointer(&outcome->trace, g_free);
}

// An entry's changes to ration.state are committed if it succeeds, and otherwise rolled back.
static bool commit_or_roll_back_state(Repl *repl, RunOutcome *outcome, Error **error) {
    g_autoptr(GString) changes = g_steal_pointer(&outcome->state_diff);
    bool is_stored =
        changes && record_change_state(repl->app->execution->record, slice_from_buffer(changes), error);
    if (changes || outcome->status != RUN_DONE)
        vm_finalize_state(repl->vm, is_stored);
    return !changes || is_stored;
}

static ExitStatus run_step(Repl *repl, const char *function) {
    repl->progress = progress_new(repl->app);
    g_auto(RunOutcome) outcome = call_lua(repl, function, slice_from_buffer(repl->entry));
    g_clear_pointer(&repl->progress, progress_free);
    fflush(stdout);
    shorten_error(repl, &outcome);
    g_autoptr(Error) error = NULL;
    if (!commit_or_roll_back_state(repl, &outcome, &error))
        return workflow_fail(repl->app, error);
    return workflow_report_outcome(repl->app, &outcome, OUTPUT_AUTO);
}

static ExitStatus run_entry(Repl *repl) {
    g_autofree char *entry = g_strchomp(g_strdup(repl->entry->str));
    if (repl->editor) {
        editor_add_history(repl->editor, entry);
        history_file_update(repl->history, entry);
    }
    // A step ends with the last of its tasks, so the result is shown only once none of them has failed.
    ExitStatus status = run_step(repl, "evaluate");
    if (status == EXIT_DONE)
        status = run_step(repl, "show");
    if (repl->editor)
        history_file_update(repl->history, NULL);
    repl->host.entry_number++;
    return status;
}

// From a pipe, the status is that of the first entry that failed.
static ExitStatus run_repl_loop(Repl *repl) {
    ExitStatus first_failure = EXIT_DONE;
    // After a write error on stdout, further entries would spend quota on output that is lost.
    while (!repl->host.has_quit && (repl->editor || !ferror(stdout)) && read_entry(repl)) {
        ExitStatus status = run_entry(repl);
        if (interrupts_has_sigterm() || (!repl->editor && status == EXIT_INTERRUPTED))
            return EXIT_INTERRUPTED;
        if (!repl->editor && first_failure == EXIT_DONE)
            first_failure = status;
    }
    return first_failure;
}

static void ignore_signal(G_GNUC_UNUSED int signal_number) {
}

static bool set_up_terminal(Repl *repl, Error **error) {
    FILE *terminal = isatty(STDOUT_FILENO) ? stdout : stderr;
    if (!isatty(STDIN_FILENO) || !isatty(fileno(terminal)))
        return true;
    if (!(repl->editor = editor_new(terminal, complete_input, repl, error)))
        return false;
    sigaction(SIGINT, &(struct sigaction){.sa_handler = ignore_signal, .sa_flags = SA_RESTART}, NULL);
    repl->history = history_file_new(repl->app->context, repl->app->config);
    g_auto(GStrv) entries = history_file_read(repl->history);
    for (char **entry = entries; *entry; entry++)
        editor_add_history(repl->editor, *entry);
    g_auto(GStrv) names = config_get_provider_names(repl->app->config);
    g_autofree char *providers = g_strjoinv(", ", names);
    log_line(repl->app->context->log, "Ration " RATION_VERSION ", with %s.", providers);
    log_line(repl->app->context->log,
             "Tab completes, help(x) explains x, .help lists the rest, Ctrl-D leaves.");
    return true;
}

static void repl_clear(Repl *repl) {
    g_clear_pointer(&repl->vm, vm_free);
    g_clear_pointer(&repl->history, history_file_free);
    g_clear_pointer(&repl->editor, editor_free);
    g_hash_table_unref(repl->approved_limits);
    g_string_free(repl->entry, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Repl, repl_clear)

static ExitStatus run_session(App *app, OutputFormat format, const char *const *params,
                              bool needs_confirmation) {
    g_autoptr(Error) error = NULL;
    g_auto(Repl) repl = {
        .app = app,
        .params = params,
        .host = {.format = format, .entry_number = 1},
        .entry = g_string_new(NULL),
        .approved_limits = g_hash_table_new(NULL, NULL),
    };
    repl.vm = vm_new((VmHost){app->context, app->config, app->ledger, app->loop, app->engine,
                              .before_wait = before_wait, .data = &repl});
    repl_host_install(&repl.host, repl.vm);
    engine_set_confirm_callback(app->engine, needs_confirmation ? confirm_call : NULL, &repl);
    ExitStatus status = set_up_terminal(&repl, &error) ? run_repl_loop(&repl) : command_fail(error);
    engine_set_confirm_callback(app->engine, NULL, NULL);
    return status;
}

static ExitStatus execute_repl_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    if (command->rerun) {
        fail(&error, ERROR_INVALID_CONFIG,
             "run %" PRId64 " was a session at the REPL, where .save makes a workflow to run again",
             command->rerun->run->id);
        return command_fail(error);
    }
    g_auto(RunOptions) options = {0};
    g_auto(GStrv) params = NULL;
    gboolean yes = false;
    const GOptionEntry command_options[] = {
        PARAM_OPTION(&params),
        {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, "Spend from low quotas without confirmation", NULL},
        {0},
    };
    g_auto(GStrv) operands = run_options_parse(command, arguments, command_options, 0, 0, &options, &error);
    RunTarget target = {REPL_SCRIPT_NAME, .params = (const char *const *)params};
    g_autoptr(Execution) execution = operands && pairs_check(target.params, &error)
                                         ? execution_open(command, &options, target, &error)
                                         : NULL;
    if (!execution)
        return command_fail(error);
    ExitStatus status =
        run_session(execution->app, options.format, target.params, !yes && !options.app.sandbox);
    // A REPL session cannot be resumed, so it is stored as done even if entries failed.
    g_clear_pointer(&execution->run->error, error_free);
    execution->run->reopens_at = 0;
    return execution_end(execution, EXIT_DONE) == EXIT_DONE ? status : EXIT_FAILED;
}

const Command repl_command = {
    .name = "repl",
    .operands = "",
    .summary = "Explore at a Lua prompt; `ration` alone does too",
    .details = "Providers are ready by name, and .help lists the keys and commands.\n\n"
               "Examples:\n"
               "  ration --sandbox\n"
               "  echo 'edgar.submissions { cik = 320193 }.name' | ration",
    .run = execute_repl_command,
};
