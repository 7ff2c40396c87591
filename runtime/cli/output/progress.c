#include "cli/output/progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "cli/execution.h"
#include "cli/interrupt.h"
#include "scheduler/worker/worker_process.h"

enum { REFRESH_INTERVAL_MS = 200 };

// `tick` is a real-time libuv timer: a timer on the injected clock would fire throughout a skipped wait.
struct Progress {
    uv_timer_t tick;
    const App *app;
    GString *line;
    bool is_due;
    bool showed_wait;
    int shown_interrupt_count;
};

static void on_tick(uv_timer_t *tick) {
    ((Progress *)tick->data)->is_due = true;
}

static bool is_tool_call(const App *app) {
    return app->execution && app->execution->tool_result;
}

static bool is_status_visible(const App *app) {
    return log_is_terminal(app->context->log) || is_tool_call(app);
}

Progress *progress_new(const App *app) {
    Progress *progress = g_new0(Progress, 1);
    progress->app = app;
    progress->line = g_string_new(NULL);
    progress->tick.data = progress;
    uv_timer_init(loop_get_uv(app->loop), &progress->tick);
    if (is_status_visible(app))
        uv_timer_start(&progress->tick, on_tick, REFRESH_INTERVAL_MS, REFRESH_INTERVAL_MS);
    return progress;
}

static void on_closed(uv_handle_t *tick) {
    g_free(tick->data);
}

void progress_free(Progress *progress) {
    log_set_status(progress->app->context->log, NULL);
    g_string_free(progress->line, true);
    uv_close((uv_handle_t *)&progress->tick, on_closed);
}

static void append_count(GString *line, int64_t count, const char *label) {
    if (count)
        g_string_append_printf(line, "%s%" PRId64 " %s", line->len ? " | " : "", count, label);
}

void progress_show(Progress *progress, Duration sleep) {
    const App *app = progress->app;
    if (!is_status_visible(app))
        return;
    EngineProgress calls = engine_get_progress(app->engine);
    GString *line = g_string_truncate(progress->line, 0);
    if (interrupts_get_count())
        g_string_append_printf(line, "stopping once calls in flight finish%s",
                               is_tool_call(app) ? "" : "; Ctrl-C again quits now");
    else if (!engine_describe_waits(app->engine, line) && sleep >= SECOND && calls.in_flight == 0)
        g_string_append_printf(line, "sleeping, resumes in %s", duration_format(sleep).text);

    bool has_wait = line->len > 0;
    bool has_changed =
        has_wait != progress->showed_wait || interrupts_get_count() != progress->shown_interrupt_count;
    if (!progress->is_due && !has_changed)
        return;
    progress->is_due = false;
    progress->showed_wait = has_wait;
    progress->shown_interrupt_count = interrupts_get_count();
    append_count(line, calls.finished, calls.finished == 1 ? "call done" : "calls done");
    append_count(line, calls.in_flight, "in flight");
    append_count(line, calls.waiting, "waiting");
    append_count(line, calls.retried, "retried");
    if (is_tool_call(app))
        (void)!pwrite(WORKER_STATUS_FD, line->str, line->len + 1, 0); // a failed write is harmless
    else
        log_set_status(app->context->log, line->len ? line->str : NULL);
}
