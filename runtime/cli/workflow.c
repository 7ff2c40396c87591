#include "cli/workflow.h"

#include "base/text.h"
#include "cli/execution.h"
#include "cli/interrupt.h"
#include "cli/output/progress.h"
#include "format/json/scan.h"

ExitStatus workflow_fail(const App *app, const Error *error) {
    log_line(app->context->log, "ration: %s (%s)", error->message, error_code_get_name(error->code));
    if (app->execution)
        execution_record_failure(app->execution, error);
    return exit_status_from_error_code(error->code);
}

ExitStatus workflow_report_interrupt(const App *app) {
    log_line(app->context->log, "ration: interrupted");
    return EXIT_INTERRUPTED;
}

static bool write_result(const App *app, Slice json, OutputStyle style, Error **error) {
    if (app->execution && app->execution->tool_result) {
        slice_append(app->execution->tool_result, json);
        return true;
    }
    return app->output_path ? output_save(app->context, app->output_path, json, style, error)
                            : output_print(json, style, error);
}

ExitStatus workflow_print_result(const App *app, Slice json, OutputStyle style) {
    g_autoptr(Error) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    Slice masked = secrets_mask_output(app->context, "the result", json, text);
    if (masked.data != json.data && !json_check(masked, &json, NULL))
        fail(&error, ERROR_NOT_SAVED, "cannot show a result that holds a credential as a number");
    bool is_logged =
        app->context->stdout_is_log && !app->output_path && !(app->execution && app->execution->tool_result);
    g_autoptr(GString) logged = is_logged ? text_copy(json) : NULL;
    if (logged && secrets_mask_credentials(app->context->secrets, logged) &&
        json_check(slice_from_buffer(logged), &masked, NULL))
        json = masked;
    return !error && write_result(app, json, style, &error) ? EXIT_DONE : workflow_fail(app, error);
}

// Logs a multi-line Lua message. Secrets are masked before it is split, since a secret may span lines.
static void log_lines(const Context *context, const char *first_prefix, const char *text) {
    g_autofree char *masked = g_strdup(text);
    log_mask_string(context->log, &masked);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(masked), "\n", -1);
    for (char **line = lines; *line; line++)
        log_line(context->log, "%s%s", line == lines ? first_prefix : "  ", g_strchug(*line));
}

ExitStatus workflow_report_outcome(const App *app, const RunOutcome *outcome, OutputFormat format) {
    if (outcome->status == RUN_INTERRUPTED)
        return workflow_report_interrupt(app);
    if (outcome->status == RUN_DONE) {
        if (app->execution)
            execution_set_state_changes(app->execution, outcome->state_diff);
        if (app->output_path && !outcome->result)
            log_line(app->context->log, "warning: the workflow returned nothing, so %s is not written",
                     app->output_path);
        OutputStyle style = {format, (const char *const *)outcome->columns, .sorts_columns = true};
        return outcome->result ? workflow_print_result(app, slice_from_buffer(outcome->result), style)
                               : EXIT_DONE;
    }
    log_lines(app->context, "ration: ", outcome->message);
    if (app->execution)
        execution_record_failure(
            app->execution, &(Error){outcome->status == RUN_FAILED ? outcome->code : ERROR_SCRIPT_FAILED,
                                     outcome->message, .provider = outcome->provider, .limit = outcome->limit,
                                     .retry_after = outcome->retry_after, .details = outcome->details});
    if (outcome->status == RUN_FAILED)
        return exit_status_from_error_code(outcome->code);
    if (outcome->trace)
        log_lines(app->context, "  ", outcome->trace);
    return EXIT_FAILED;
}

// The data of the VM's hooks.
typedef struct {
    Progress *progress;
    Execution *execution; // or NULL
} HookContext;

static void before_wait(void *data, Duration sleep) {
    const HookContext *hooks = data;
    progress_show(hooks->progress, sleep);
    if (hooks->execution)
        execution_checkpoint(hooks->execution);
}

static int before_exit(void *data, int status, const GString *state) {
    Execution *execution = ((const HookContext *)data)->execution;
    execution_set_state_changes(execution, state);
    return (int)execution_end(execution, (ExitStatus)status);
}

static void attach_execution(VmHost *host, const Execution *execution, const Script *script) {
    const Run *run = execution->run;
    host->started_at = run->scheduled_at ? run->scheduled_at : run->started_at;
    host->seed = run->seed;
    host->record = execution->record;
    host->uses_current_code = execution->uses_current_code;
    host->before_exit = before_exit;
    record_save_input(execution->record, INPUT_SCRIPT, "", script->source);
}

static void interrupt_vm(void *vm) {
    vm_interrupt(vm);
}

RunOutcome workflow_run_in_vm(const App *app, Vm *vm, const Script *script) {
    interrupts_install_handlers(app->loop, interrupt_vm, vm);
    RunOutcome outcome = vm_run(vm, script);
    interrupts_restore_handlers();
    return outcome;
}

static RunOutcome run_script(App *app, const Script *script) {
    g_autoptr(Progress) progress = progress_new(app);
    HookContext hooks = {progress, app->execution};
    VmHost host = {app->context,     app->config, app->ledger,    app->loop,
                   app->engine,      before_wait, .data = &hooks, .output_path = app->output_path,
                   .zone = app->zone};
    if (app->execution)
        attach_execution(&host, app->execution, script);
    g_autoptr(Vm) vm = vm_new(host);
    return workflow_run_in_vm(app, vm, script);
}

ExitStatus workflow_run(App *app, const Script *script, OutputFormat format) {
    g_auto(RunOutcome) outcome = run_script(app, script);
    return workflow_report_outcome(app, &outcome, format);
}
