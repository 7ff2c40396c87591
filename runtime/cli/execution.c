#include "cli/execution.h"

#include <inttypes.h>

#include "auth/credentials.h"
#include "base/system/memory.h"
#include "cli/output/summary.h"
#include "db/query.h"
#include "engine/stages/sanitize.h"
#include "format/json/scan.h"
#include "scheduler/worker/tool_executor.h"
#include "secrets/detect.h"
#include "store/maintenance/prune.h"
#include "store/reporting/subtotals.h"
#include "store/runs/jobs.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

// An execution that has stored more than `keep.size` / PRUNE_GROWTH_DIVISOR bytes prunes without waiting for
// the daily interval.
enum { PRUNE_GROWTH_DIVISOR = 20 };

static Run *create_run(const App *app, RunTarget target) {
    Run *run = g_new(Run, 1);
    *run = (Run){
        .project_directory = g_get_current_dir(),
        .script = g_strdup(target.script),
        .is_call = target.is_call,
        .started_at = clock_now(app->context->clock),
        .seed = g_rand_int(app->context->random),
        .state = RUN_IS_RUNNING,
    };
    return run;
}

// Logs how to resume the previous run of this script if it was killed, since its own process could not.
static void log_killed_run(const Execution *execution) {
    RunFilter filter = {.project_directory = execution->run->project_directory,
                        .script = execution->run->script,
                        .max_count = 1};
    g_autoptr(GPtrArray) runs = runs_list(execution->app->store, filter, NULL);
    const Run *previous = runs && runs->len ? runs->pdata[0] : NULL;
    if (previous && previous->state == RUN_IS_KILLED && !previous->is_call &&
        !g_str_equal(previous->script, REPL_SCRIPT_NAME))
        log_line(execution->app->context->log,
                 "note: run %" PRId64 " of %s was killed; `ration resume %" PRId64 "` would reuse its calls",
                 previous->id, previous->script, previous->id);
}

// Stores RATION_CONFIG as --config, so that a resume reads the same file in any environment.
static GStrv get_stored_options(const RunOptions *options) {
    const char *config_variable = options->config_file ? NULL : g_getenv("RATION_CONFIG");
    g_autofree char *path =
        config_variable && *config_variable ? g_canonicalize_filename(config_variable, NULL) : NULL;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_addv(arguments, (const char **)options->option_arguments);
    if (path)
        g_strv_builder_add_many(arguments, "--config", path, NULL);
    return g_strv_builder_end(arguments);
}

static bool acquire_run(Execution *execution, JournalMode mode, const RunOptions *options, RunTarget target,
                        Error **error) {
    const App *app = execution->app;
    Run *run = execution->run;
    g_strfreev(run->params);
    g_strfreev(run->options);
    run->params = g_strdupv((GStrv)target.params);
    run->options = get_stored_options(options);
    run->acquired_at = clock_now(app->context->clock);
    run->retention = config_get_retention_policy(app->config).run_retention;
    run->state = RUN_IS_RUNNING;
    run_seal_params(app->store, run, app->context->secrets);
    if (mode == JOURNAL_NEW) {
        log_killed_run(execution);
        return run_add(app->store, run, error);
    }
    if (!run_acquire(app->store, run, error))
        return false;
    if (run->execution_count > 1)
        log_line(app->context->log, "Resuming run %" PRId64 " of %s, begun at %s.", run->id, run->script,
                 time_format_floor(run->started_at).text);
    return true;
}

static App *open_app(Rerun *rerun, const RunOptions *options, Error **error) {
    AppOptions app = options->app;
    app.waits_for_store = true;
    if (!rerun)
        return app_open(app, error);
    if (app.sandbox || options->no_journal) {
        fail(error, ERROR_INVALID_CONFIG, "--sandbox and --no-journal are for a new run");
        return NULL;
    }
    app.store = g_steal_pointer(&rerun->store);
    app.config = g_steal_pointer(&rerun->config);
    app.replay = rerun->mode == JOURNAL_REPLAY;
    app.engine.offline |= app.replay;
    app.engine.allows_divergence = rerun->allows_divergence;
    app.allows_commands = rerun->allows_commands;
    return app_open(app, error);
}

static void record_store_failure(const Execution *execution, const Error *error) {
    if (execution->rerun && error->code == ERROR_STORE_FAILED)
        execution->rerun->has_store_failure = true;
}

Execution *execution_open(const Command *command, const RunOptions *options, RunTarget target,
                          Error **error) {
    Rerun *rerun = command->rerun;
    JournalMode mode = rerun ? rerun->mode : JOURNAL_NEW;
    g_autoptr(Execution) execution = g_new0(Execution, 1);
    App *app = execution->app = open_app(rerun, options, error);
    if (!app)
        return NULL;
    app->execution = execution;
    execution->tool_result = rerun && rerun->is_tool_call ? g_string_new(NULL) : NULL;
    execution->rerun = rerun;
    app->context->stdout_is_log = rerun && rerun->is_child_process;
    execution->uses_current_code = rerun && !rerun->source;
    Run *run = execution->run = rerun ? g_steal_pointer(&rerun->run) : create_run(app, target);
    secrets_scan_pairs(app->context->secrets, target.params);
    bool is_persisted = mode != JOURNAL_REPLAY && !options->no_journal && !options->app.sandbox;
    if ((is_persisted && !acquire_run(execution, mode, options, target, error)) ||
        (run->id &&
         !(execution->journal = journal_open(app->store, run->id, run->execution_count, mode, error)))) {
        record_store_failure(execution, *error);
        return NULL;
    }
    execution->record = record_new(app->store, app->context, run, mode);
    if (execution->journal &&
        !record_open_logs(execution->record, execution->journal, rerun && rerun->allows_divergence, error)) {
        record_store_failure(execution, *error);
        return NULL;
    }
    record_set_project_name(execution->record, config_get_project_name(app->config));
    memory_set_resumable_run(is_persisted && !(rerun && rerun->is_child_process) ? run->id : 0);
    ledger_set_run(app->ledger, run->id);
    engine_set_journal(app->engine, execution->journal);
    return g_steal_pointer(&execution);
}

static bool is_persisted(const Execution *execution) {
    return execution->run->id && !record_is_replay(execution->record);
}

static bool is_child(const Execution *execution) {
    return execution->run->job || execution->tool_result;
}

// The log is saved at the end, when all secrets in it are known. A child process's log is saved by its
// parent, with the rest of its output.
static void save_log(Execution *execution) {
    const Context *context = execution->app->context;
    if (!is_persisted(execution) || is_child(execution) || !log_get_tail(context->log).length)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    slice_append(text, log_get_tail(context->log));
    log_mask(context->log, text);
    run_attribute_write_sealed(execution->app->store, execution->run->id, LOG_ATTRIBUTE, context->secrets,
                               slice_from_buffer(text), NULL);
}

void execution_checkpoint(Execution *execution) {
    const App *app = execution->app;
    if (!is_persisted(execution))
        return;
    record_flush(execution->record);
    // The script may have revealed that a param is a secret, which `ration show` must then mask.
    guint revision = secrets_get_revision(app->context->secrets);
    if (revision != execution->secrets_revision &&
        run_seal_params(app->store, execution->run, app->context->secrets))
        run_save(app->store, execution->run, NULL);
    execution->secrets_revision = revision;
}

void execution_set_state_changes(Execution *execution, const GString *changes) {
    g_free(execution->state_changes);
    execution->state_changes = changes ? g_strdup(changes->str) : NULL;
}

void execution_record_failure(Execution *execution, const Error *error) {
    const Context *context = execution->app->context;
    Run *run = execution->run;
    error_free(run->error);
    run->error = error_copy(error);
    // `details` is stored only for an MCP tool's client.
    char **details = &run->error->details;
    log_mask_string(context->log, details);
    if (!execution->tool_result || (*details && !json_check(slice_from_string(*details), &(Slice){0}, NULL)))
        g_clear_pointer(details, g_free);
    log_mask_string(context->log, &run->error->message);
    run->reopens_at = error->retry_after ? clock_now(context->clock) + error->retry_after : 0;
}

static void log_resume_hint(const Execution *execution) {
    const Run *run = execution->run;
    Log *log = execution->app->context->log;
    if (run->state == RUN_IS_DONE || (run->is_call && run->state == RUN_IS_FAILED))
        return;
    if (run->error && engine_has_replayed_failure(execution->app->engine, run->error->code))
        log_line(
            log,
            "note: that failure is the journal's, and the call was not sent again; to get past it, change "
            "or catch the call, or start a new run");
    if (g_strv_contains((const char *const *)run->options, "--offline"))
        log_line(log,
                 "To continue: ration resume %" PRId64 " --offline (without that option, it sends new calls)",
                 run->id);
    else if (run->reopens_at)
        log_line(log, "To continue, from %s: ration resume %" PRId64, time_format(run->reopens_at).text,
                 run->id);
    else
        log_line(log, "To continue: ration resume %" PRId64, run->id);
}

// Credentials are read at a provider's first request, and a resumed run may have sent it none.
static void save_config(const Execution *execution) {
    const App *app = execution->app;
    g_autoptr(GPtrArray) providers = config_get_used_providers(app->config);
    for (guint i = 0; i < providers->len; i++)
        credentials_register_provider_secrets(providers->pdata[i], app->context->secrets);
    g_autoptr(GString) snapshot = g_string_new(NULL);
    config_write_snapshot(app->config, snapshot);
    record_save_input(execution->record, INPUT_CONFIG, "", slice_from_buffer(snapshot));
}

static void set_run_outcome(Run *run, ExitStatus status, Time now) {
    run->ended_at = now;
    run->exit_status = (int)status;
    run->state = status == EXIT_DONE          ? RUN_IS_DONE
                 : status == EXIT_AT_QUOTA    ? RUN_IS_SUSPENDED
                 : status == EXIT_INTERRUPTED ? RUN_IS_INTERRUPTED
                                              : RUN_IS_FAILED;
}

static void prune_if_due(const Execution *execution) {
    const App *app = execution->app;
    const Run *run = execution->run;
    RetentionPolicy retention = config_get_retention_policy(app->config);
    bool has_grown = execution->journal &&
                     journal_get_added_bytes(execution->journal) > retention.max_bytes / PRUNE_GROWTH_DIVISOR;
    g_autoptr(Error) error = NULL;
    PruneStats pruned;
    if ((prune_try_claim_daily(app->store, run->ended_at) || has_grown) &&
        !prune(app->store, retention, run->project_directory, run->ended_at, &pruned, &error))
        log_line(app->context->log, "warning: could not prune: %s", error->message);
}

// Saves the run's outcome and its changes to ration.state in one transaction.
static bool save_outcome(Execution *execution, Error **error) {
    Store *store = execution->app->store;
    const Run *run = execution->run;
    store_begin(store);
    if (run->state == RUN_IS_DONE && execution->state_changes)
        record_change_state(execution->record, slice_from_string(execution->state_changes), NULL);
    record_save(execution->record, NULL);
    save_log(execution);
    if (run->state == RUN_IS_DONE && execution->tool_result)
        run_attribute_write_sealed(store, run->id, RESULT_ATTRIBUTE, execution->app->context->secrets,
                                   execution->tool_result->len ? slice_from_buffer(execution->tool_result)
                                                               : slice_from_string("null"),
                                   NULL);
    if (run->id) {
        run_seal_params(store, execution->run, execution->app->context->secrets);
        run_save(store, run, NULL);
    }
    return store_commit(store, false, error);
}

ExitStatus execution_end(Execution *execution, ExitStatus status) {
    App *app = execution->app;
    if (record_is_replay(execution->record))
        return status;
    engine_drain(app->engine);
    if (engine_get_persist_error(app->engine))
        log_line(app->context->log,
                 "warning: the journal lacks a reply, so a replay or a resume will too: %s",
                 engine_get_persist_error(app->engine)->message);
    size_t unreplayed_count =
        execution->journal ? unreplayed_calls_get_count(journal_get_unreplayed_calls(execution->journal)) : 0;
    if (status == EXIT_DONE && unreplayed_count && journal_has_task_ids(execution->journal))
        log_line(app->context->log,
                 "warning: the run had sent %zu call%s with side effects that this resume did not make; "
                 "see `ration show %" PRId64 "`",
                 unreplayed_count, unreplayed_count == 1 ? "" : "s", execution->run->id);
    if (is_persisted(execution))
        save_config(execution);
    sanitize_finish_run(app->engine);
    execution_checkpoint(execution);
    set_run_outcome(execution->run, status, clock_now(app->context->clock));
    g_autoptr(Error) error = NULL;
    if (!save_outcome(execution, &error) && store_is_transient_error(error)) {
        g_clear_pointer(&error, error_free);
        save_outcome(execution, &error);
    }
    if (error) {
        record_store_failure(execution, error);
        if (is_persisted(execution))
            error_append(error, "; to continue: ration resume %" PRId64, execution->run->id);
        return workflow_fail(app, error);
    }
    memory_set_resumable_run(0);
    summary_log(app);
    if (is_persisted(execution) && !is_child(execution))
        log_resume_hint(execution);
    if (execution->journal)
        subtotals_add(app->store, execution->run->id, journal_get_length(execution->journal));
    if (status != EXIT_INTERRUPTED)
        prune_if_due(execution);
    return status;
}

void execution_free(Execution *execution) {
    g_clear_pointer(&execution->app, app_close);
    g_clear_pointer(&execution->journal, journal_close);
    g_clear_pointer(&execution->record, record_free);
    g_clear_pointer(&execution->run, run_free);
    if (execution->tool_result)
        g_string_free(execution->tool_result, true);
    g_free(execution->state_changes);
    g_free(execution);
}
