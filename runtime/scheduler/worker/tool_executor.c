#include "scheduler/worker/tool_executor.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "db/query.h"
#include "mcp/schema.h"
#include "mcp/server/tool_response.h"
#include "scheduler/worker/supervisor.h"
#include "scheduler/worker/tool_invocation.h"
#include "scheduler/worker/worker_process.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

enum { MAX_RUNNING_CALLS = 8, MAX_QUEUED_CALLS = 1000 };
#define LOG_SAVE_DELAY SECOND
#define PROGRESS_INTERVAL SECOND

typedef struct {
    McpRequest *request;
    ToolInvocation invocation;
    WorkerProcess *worker; // NULL while the call is queued
    bool is_interrupted;
} PendingToolCall;

struct ToolExecutor {
    const Context *context;
    Loop *loop;
    Store *store;
    const Config *config;
    GQueue waiting, running; // of PendingToolCall
    Timer log_timer, progress_timer;
    GHashTable *last_result_runs; // invocation `identity` to the run id of this server's last response
};

static void validate_tool(const WorkflowTool *tool, GPtrArray *errors) {
    if (access(tool->script, R_OK) != 0)
        g_ptr_array_add(errors, error_new(ERROR_INVALID_CONFIG, "%s: `script` names %s, which cannot be read",
                                          tool->source_location, tool->script));
    Slice schema = slice_from_string(tool->schema), properties, value;
    json_get_member(schema, "properties", &properties);
    for (JsonCursor property = json_iterate(properties); json_next(&property);) {
        g_autofree char *name = json_to_text(property.key);
        if (json_get_member(property.value, "default", &value) &&
            !schema_allows_argument(schema, name, value))
            g_ptr_array_add(errors, error_new(ERROR_INVALID_CONFIG, "%s: `%s` does not allow its own default",
                                              tool->source_location, name));
    }
}

GPtrArray *tool_executor_validate_tools(const Config *config, GPtrArray *errors) {
    GPtrArray *tools = workflow_tools_read(config, errors);
    for (guint i = 0; i < tools->len; i++)
        validate_tool(tools->pdata[i], errors);
    return tools;
}

static void save_log(const ToolExecutor *executor, WorkerProcess *worker) {
    if (worker->output_buffer.is_dirty)
        run_attribute_write_child_log(executor->store, worker->entry.run, LOG_ATTRIBUTE,
                                      worker->context->secrets,
                                      output_buffer_get_text(&worker->output_buffer));
    worker->output_buffer.is_dirty = false;
}

static void save_logs(void *data) {
    const ToolExecutor *executor = data;
    for (const GList *link = executor->running.head; link; link = link->next)
        save_log(executor, ((PendingToolCall *)link->data)->worker);
}

static void schedule_progress_report(ToolExecutor *executor) {
    if (!executor->progress_timer.queue_node)
        timer_start(&executor->progress_timer, executor->loop, PROGRESS_INTERVAL);
}

static void report_progress(void *data, void *executor) {
    const PendingToolCall *call = data;
    if (!mcp_service_is_progress_requested(call->request))
        return;
    g_autofree char *line = call->worker ? worker_process_read_status_line(call->worker)
                                         : g_strdup("waiting for other calls to end");
    mcp_service_report_progress(call->request, *line ? line : "running");
    schedule_progress_report(executor);
}

static void report_all_progress(void *data) {
    ToolExecutor *executor = data;
    g_queue_foreach(&executor->running, report_progress, executor);
    g_queue_foreach(&executor->waiting, report_progress, executor);
}

ToolExecutor *tool_executor_new(const Context *context, Loop *loop, Store *store, const Config *config) {
    ToolExecutor *executor = g_new(ToolExecutor, 1);
    *executor =
        (ToolExecutor){context,
                       loop,
                       store,
                       config,
                       .log_timer = {.callback = save_logs, .data = executor},
                       .progress_timer = {.callback = report_all_progress, .data = executor},
                       .last_result_runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return executor;
}

void tool_executor_free(ToolExecutor *executor) {
    timer_stop(&executor->log_timer);
    timer_stop(&executor->progress_timer);
    g_hash_table_unref(executor->last_result_runs);
    g_free(executor);
}

static void free_call(PendingToolCall *call) {
    g_clear_pointer(&call->worker, worker_process_free);
    tool_invocation_clear(&call->invocation);
    g_free(call);
}

// Responds with `failure`, and frees it and `call`.
static void respond_with_error(PendingToolCall *call, Error *failure, int64_t run) {
    mcp_service_fail_request(call->request, failure, run);
    error_free(failure);
    free_call(call);
}

static void respond_with_page(const ToolExecutor *executor, PendingToolCall *call, int64_t run) {
    g_autoptr(GString) result = g_string_new(NULL), members = g_string_new(NULL);
    Error *error = NULL;
    store_begin_reading(executor->store);
    bool has_result = run_attribute_read_intact(executor->store, run, RESULT_ATTRIBUTE, result);
    if (store_commit(executor->store, false, &error) && !has_result)
        fail(&error, ERROR_NOT_FOUND,
             "that run's result was not kept, or only another machine can read it; call again without `run` "
             "and `offset`");
    if (error ||
        !tool_response_write_page(members, slice_from_buffer(result), run, call->invocation.offset, &error)) {
        respond_with_error(call, error, has_result ? run : 0);
        return;
    }
    g_hash_table_insert(executor->last_result_runs, g_strdup(call->invocation.identity),
                        g_memdup2(&run, sizeof run));
    mcp_service_respond(call->request, slice_from_buffer(members));
    free_call(call);
}

void tool_executor_submit(void *data, McpRequest *request, const WorkflowTool *tool, Slice arguments) {
    ToolExecutor *executor = data;
    PendingToolCall *call = g_new(PendingToolCall, 1);
    *call = (PendingToolCall){request, .invocation = tool_invocation_parse(tool, arguments)};
    Error *error = NULL;
    int64_t completed_run = 0;
    // Another server may have stored a newer result since, in which `offset` is not valid.
    const int64_t *last_result_run =
        g_hash_table_lookup(executor->last_result_runs, call->invocation.identity);
    if (last_result_run && call->invocation.offset && !call->invocation.run)
        call->invocation.run = *last_result_run;
    if (mcp_service_is_progress_requested(request))
        schedule_progress_report(executor);
    if (!tool_invocation_find_completed_run(&call->invocation, executor->store, &completed_run, &error))
        respond_with_error(call, error, 0);
    else if (completed_run)
        respond_with_page(executor, call, completed_run);
    else if (executor->waiting.length < MAX_QUEUED_CALLS)
        g_queue_push_tail(&executor->waiting, call);
    else
        respond_with_error(
            call, error_new(ERROR_SERVICE_UNAVAILABLE, "%d calls are waiting already", MAX_QUEUED_CALLS), 0);
}

static void interrupt_call(PendingToolCall *call) {
    call->is_interrupted = true;
    worker_process_interrupt(call->worker);
}

static void cancel_queued_call(PendingToolCall *call) {
    respond_with_error(call, error_new(ERROR_CANCELLED, "the call was cancelled before it began"), 0);
}

static int compare_request(const void *call, const void *request) {
    return ((const PendingToolCall *)call)->request != request;
}

void tool_executor_cancel(void *data, McpRequest *request) {
    ToolExecutor *executor = data;
    GList *link = g_queue_find_custom(&executor->running, request, compare_request);
    if (link) {
        interrupt_call(link->data);
    } else if ((link = g_queue_find_custom(&executor->waiting, request, compare_request))) {
        cancel_queued_call(link->data);
        g_queue_delete_link(&executor->waiting, link);
    }
}

void tool_executor_cancel_all(ToolExecutor *executor) {
    g_queue_clear_full(&executor->waiting, (GDestroyNotify)cancel_queued_call);
    for (const GList *link = executor->running.head; link; link = link->next)
        if (!((PendingToolCall *)link->data)->is_interrupted)
            interrupt_call(link->data);
}

static void start_call(ToolExecutor *executor, PendingToolCall *call) {
    Error *error = NULL;
    g_autoptr(Run) run =
        tool_invocation_prepare_run(&call->invocation, executor->store, executor->context, &error);
    if (!run) {
        respond_with_error(call, error, 0);
        return;
    }
    JobQueueEntry entry = {run->id, call->invocation.tool->name, .stage = STAGE_TOOL,
                           .execution_count = run->execution_count};
    call->worker = worker_process_new(executor->context, executor->loop, entry);
    run_attribute_read_sealed(executor->store, run->id, LOG_ATTRIBUTE, NULL,
                              call->worker->output_buffer.text);
    g_autoptr(GString) config = config_pack(executor->config, NULL);
    worker_process_start(call->worker, slice_from_buffer(config), false);
    g_queue_push_tail(&executor->running, call);
}

// Returns a new error for a worker that was killed or interrupted, or never started its run.
static Error *create_exit_error(const PendingToolCall *call) {
    const WorkerProcess *worker = call->worker;
    if (call->is_interrupted && worker->exit_status != SUPERVISOR_EXIT_TIMEOUT)
        return error_new(ERROR_CANCELLED, "the call was cancelled");
    g_autofree char *last_line = output_buffer_get_last_line(&worker->output_buffer);
    return worker_process_create_exit_error(worker->exit_status, last_line, call->invocation.tool->timeout);
}

// Returns the run, after storing the cause of its end if the worker could not. NULL if it cannot be read.
static Run *finalize_run(const ToolExecutor *executor, const PendingToolCall *call) {
    const WorkerProcess *worker = call->worker;
    store_begin(executor->store);
    Run *run = run_read(executor->store, worker->entry.run);
    if (run && run->state != RUN_IS_DONE && run->state != RUN_IS_RUNNING) {
        bool has_started = run->execution_count > worker->entry.execution_count;
        if (!has_started || run->state == RUN_IS_KILLED || run->state == RUN_IS_INTERRUPTED)
            run_record_failure(executor->store, run, create_exit_error(call), worker->exit_status,
                               has_started, clock_now(executor->context->clock));
    }
    store_commit(executor->store, false, NULL);
    return run;
}

// Returns the error to send to the client for `run`, which may be NULL.
static Error *create_client_error(const ToolExecutor *executor, const Run *run) {
    if (!run)
        return error_new(ERROR_STORE_FAILED, "the run cannot be read from the store");
    if (run->state == RUN_IS_RUNNING)
        return error_new(ERROR_SERVICE_UNAVAILABLE, "another call is continuing the run; ask again shortly");
    g_autofree char *cause = run_describe_failure(run);
    Error *failure = run->error ? error_copy(run->error) : error_new(ERROR_SCRIPT_FAILED, "%s", cause);
    failure->retry_after =
        run->reopens_at ? MAX(run->reopens_at - clock_now(executor->context->clock), 1) : 0;
    if (failure->retry_after || failure->code == ERROR_TIMEOUT)
        error_append(failure, ". To continue without paying twice, repeat the call with `run`: %" PRId64,
                     run->id);
    return failure;
}

static void finish_call(const ToolExecutor *executor, PendingToolCall *call) {
    save_log(executor, call->worker);
    g_autoptr(Run) run = finalize_run(executor, call);
    Slice log = output_buffer_get_text(&call->worker->output_buffer);
    fprintf(stderr, "%.*s%s: run %" PRId64 " %s\n", SLICE_ARGS(log), call->invocation.tool->name,
            call->worker->entry.run, run ? run_state_get_name(run->state) : "lost");
    if (run && run->state == RUN_IS_DONE)
        respond_with_page(executor, call, run->id);
    else
        respond_with_error(call, create_client_error(executor, run), run ? run->id : 0);
}

// Finishes one call whose worker has exited. Returns false if there is none.
static bool finish_next_exited_call(ToolExecutor *executor) {
    for (GList *link = executor->running.head; link; link = link->next) {
        PendingToolCall *call = link->data;
        if (call->worker->has_exited) {
            g_queue_delete_link(&executor->running, link);
            finish_call(executor, call);
            return true;
        }
        if (call->worker->output_buffer.is_dirty && !executor->log_timer.queue_node)
            timer_start(&executor->log_timer, executor->loop, LOG_SAVE_DELAY);
    }
    return false;
}

void tool_executor_poll(ToolExecutor *executor) {
    do {
        while (executor->waiting.length && executor->running.length < MAX_RUNNING_CALLS)
            start_call(executor, g_queue_pop_head(&executor->waiting));
    } while (finish_next_exited_call(executor));
}

bool tool_executor_is_idle(const ToolExecutor *executor) {
    return !executor->waiting.length && !executor->running.length;
}
