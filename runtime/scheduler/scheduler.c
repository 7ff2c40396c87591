#include "scheduler/scheduler.h"

#include "base/text.h"
#include "net/file_watch.h"
#include "scheduler/scheduler_config.h"
#include "scheduler/worker_pool.h"

// Polling is needed because no event reports another process's death, and logs are stored as they grow.
#define BUSY_POLL_INTERVAL SECOND
#define ORPHAN_POLL_INTERVAL (20 * MILLISECOND)
#define LEASE_POLL_INTERVAL (250 * MILLISECOND)
#define STORE_RETRY_INTERVAL (5 * SECOND)
// An editor may take several steps to save a file.
#define RELOAD_DEBOUNCE_DELAY (200 * MILLISECOND)

static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};

struct JobScheduler {
    Context *context;
    Loop *loop;
    Store *store;
    const char *config_file;
    SchedulerConfig *loaded_config;
    WorkerPool *pool;
    SchedulerContext scheduling;
    TickOptions tick_options;
    TickResult tick_result;
    bool are_jobs_registered;
    bool needs_tick;
    Error *failure; // of the last tick

    Timer tick_timer, drain_timer, reload_timer;
    uv_signal_t *signals[G_N_ELEMENTS(SIGNALS)];
    GPtrArray *watches;
    char *config_fingerprint;
};

static const SchedulerContext *refresh_context(JobScheduler *scheduler) {
    Time now = clock_now(scheduler->context->clock);
    if (now < scheduler->scheduling.now)
        worker_pool_invalidate_due_times(scheduler->pool);
    scheduler->scheduling.now = now;
    return &scheduler->scheduling;
}

static void request_tick(void *data) {
    ((JobScheduler *)data)->needs_tick = true;
}

// A file that is saved under a new inode needs a new watch.
static void watch_files(JobScheduler *scheduler) {
    const GPtrArray *files = config_get_report(scheduler->loaded_config->config)->files;
    g_ptr_array_set_size(scheduler->watches, 0);
    for (guint i = 0; i < files->len; i++)
        g_ptr_array_add(scheduler->watches,
                        file_watch_new(scheduler->loop, files->pdata[i], request_tick, scheduler));
}

static void apply_config(JobScheduler *scheduler, SchedulerConfig *loaded_config) {
    g_clear_pointer(&scheduler->loaded_config, scheduler_config_free);
    scheduler->loaded_config = loaded_config;
    scheduler->scheduling.job_set = loaded_config->job_set;
    scheduler->scheduling.ledger = loaded_config->ledger;
    scheduler->are_jobs_registered = false;
    scheduler->needs_tick = true;
    worker_pool_invalidate_due_times(scheduler->pool);
}

static void log_jobs(JobScheduler *scheduler, const char *verb) {
    const JobSet *job_set = scheduler->loaded_config->job_set;
    scheduling_log(refresh_context(scheduler), NULL, "%s %u job%s from %s", verb, job_set->jobs->len,
                   plural(job_set->jobs->len), job_set->file);
}

static void reload_config(void *data) {
    JobScheduler *scheduler = data;
    g_autoptr(Error) error = NULL;
    watch_files(scheduler);
    g_autoptr(SchedulerConfig) loaded_config =
        scheduler_config_load(scheduler->context, scheduler->store, scheduler->config_file, &error);
    if (loaded_config &&
        !g_str_equal(loaded_config->job_set->project, scheduler->loaded_config->job_set->project))
        fail(&error, ERROR_INVALID_CONFIG, "the jobs now belong to the project %s, which requires a restart",
             loaded_config->job_set->project);
    if (error) {
        scheduling_log(refresh_context(scheduler), NULL, "keeping the old schedule: %s", error->message);
        return;
    }
    apply_config(scheduler, g_steal_pointer(&loaded_config));
    log_jobs(scheduler, "reloaded");
}

static void schedule_reload_if_changed(JobScheduler *scheduler) {
    g_autofree char *previous_fingerprint = scheduler->config_fingerprint;
    scheduler->config_fingerprint = scheduler_config_get_fingerprint(scheduler->loaded_config);
    if (!g_str_equal(previous_fingerprint, scheduler->config_fingerprint))
        timer_start(&scheduler->reload_timer, scheduler->loop, RELOAD_DEBOUNCE_DELAY);
}

static void on_drain_timeout(void *data) {
    worker_pool_interrupt(((JobScheduler *)data)->pool);
}

static void on_signal(uv_signal_t *handle, int signal) {
    JobScheduler *scheduler = handle->data;
    bool is_foreground = scheduler->tick_options.foreground_run;
    scheduler->needs_tick = true;
    if (signal == SIGHUP && !is_foreground) {
        timer_start(&scheduler->reload_timer, scheduler->loop, 0);
        return;
    }
    Duration drain_timeout = scheduler->tick_options.is_stopping || is_foreground
                                 ? 0
                                 : scheduler->loaded_config->job_set->drain_timeout;
    scheduler->tick_options.is_stopping = true;
    timer_start(&scheduler->drain_timer, scheduler->loop, drain_timeout);
    if (drain_timeout && worker_pool_count_running(scheduler->pool))
        scheduling_log(refresh_context(scheduler), NULL,
                       "stopping; runs have %s to finish, or until a second signal",
                       duration_format(drain_timeout).text);
}

JobScheduler *job_scheduler_new(Context *context, Loop *loop, Store *store, const char *config_file,
                                Error **error) {
    store_set_wait_handler(store, (StoreWaitHandler){0}); // do not block: the next tick retries
    SchedulerConfig *loaded_config = scheduler_config_load(context, store, config_file, error);
    if (!loaded_config)
        return NULL;
    JobScheduler *scheduler = g_new(JobScheduler, 1);
    *scheduler = (JobScheduler){
        .context = context,
        .loop = loop,
        .store = store,
        .config_file = config_file,
        .pool = worker_pool_new(loop),
        .scheduling = {.context = context, .store = store, .started_at = clock_now(context->clock)},
        .tick_timer = {.callback = request_tick, .data = scheduler},
        .drain_timer = {.callback = on_drain_timeout, .data = scheduler},
        .reload_timer = {.callback = reload_config, .data = scheduler},
        .watches = g_ptr_array_new_with_free_func((GDestroyNotify)file_watch_free),
        .config_fingerprint = scheduler_config_get_fingerprint(loaded_config),
    };
    apply_config(scheduler, loaded_config);
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++) {
        uv_signal_t *handle = scheduler->signals[i] = g_new(uv_signal_t, 1);
        handle->data = scheduler;
        uv_signal_init(loop_get_uv(loop), handle);
        uv_signal_start(handle, on_signal, SIGNALS[i]);
    }
    return scheduler;
}

void job_scheduler_free(JobScheduler *scheduler) {
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++)
        loop_close_handle(scheduler->signals[i]);
    timer_stop(&scheduler->tick_timer);
    timer_stop(&scheduler->drain_timer);
    timer_stop(&scheduler->reload_timer);
    g_ptr_array_unref(scheduler->watches);
    worker_pool_free(scheduler->pool);
    scheduler_config_free(scheduler->loaded_config);
    error_free(scheduler->failure);
    g_free(scheduler->config_fingerprint);
    g_free(scheduler);
}

static bool register_jobs(JobScheduler *scheduler, Error **error) {
    const SchedulerContext *scheduling = &scheduler->scheduling;
    if (scheduler->are_jobs_registered || scheduler->tick_options.foreground_run)
        return true;
    // When cron starts the scheduler, a job's first due time has just passed.
    bool is_single_pass = scheduler->tick_options.until <= scheduling->now;
    ledger_begin(scheduling->ledger);
    scheduling_register_jobs(scheduling, scheduling->now - (is_single_pass ? MAX_SCHEDULE_DELAY : 0));
    return scheduler->are_jobs_registered = ledger_commit(scheduling->ledger, error);
}

static void run_tick(JobScheduler *scheduler) {
    const SchedulerContext *scheduling = refresh_context(scheduler);
    g_autoptr(Error) previous_failure = g_steal_pointer(&scheduler->failure);
    scheduler->needs_tick = false;
    if (previous_failure && store_reacquire_lease(scheduler->store))
        scheduling_log(scheduling, NULL, "lost its lease on the store, and reconnects");
    if (register_jobs(scheduler, &scheduler->failure))
        worker_pool_run_tick(scheduler->pool, scheduling, scheduler->tick_options, &scheduler->tick_result,
                             &scheduler->failure);
    if (scheduler->failure && !previous_failure)
        scheduling_log(scheduling, NULL, "nothing starts until the store works: %s",
                       scheduler->failure->message);
    else if (previous_failure && !scheduler->failure)
        scheduling_log(scheduling, NULL, "the store works again");
}

static bool is_finished(const JobScheduler *scheduler) {
    const TickResult *tick_result = &scheduler->tick_result;
    bool is_past_until = scheduler->scheduling.now >= scheduler->tick_options.until;
    if (worker_pool_count_running(scheduler->pool) || !(is_past_until || scheduler->tick_options.is_stopping))
        return false;
    if (scheduler->failure)
        return true;
    return !worker_pool_has_exited_worker(scheduler->pool) &&
           (scheduler->tick_options.is_stopping || scheduler->tick_options.foreground_run ||
            (!tick_result->has_retries && !tick_result->has_orphans));
}

static bool is_busy(const JobScheduler *scheduler) {
    return worker_pool_count_running(scheduler->pool) || scheduler->tick_result.has_remote_workers;
}

static Duration compute_tick_delay(const JobScheduler *scheduler) {
    if (scheduler->failure)
        return store_is_shared(scheduler->store) ? BUSY_POLL_INTERVAL : STORE_RETRY_INTERVAL;
    Time until =
        scheduler->tick_options.until > scheduler->scheduling.now ? scheduler->tick_options.until : FOREVER;
    Time next = MIN(scheduler->tick_result.next_event_at, until);
    Duration delay = next == FOREVER ? FOREVER : next - clock_now(scheduler->context->clock);
    Duration orphan_poll_interval =
        store_is_shared(scheduler->store) ? LEASE_POLL_INTERVAL : ORPHAN_POLL_INTERVAL;
    return MIN(delay, scheduler->tick_result.has_orphans ? orphan_poll_interval
                      : is_busy(scheduler)               ? BUSY_POLL_INTERVAL
                                                         : FOREVER);
}

// The loop wakes every few seconds even without an event, so that the next tick detects a clock change, a
// system suspend or a dead scheduler.
static void wait_for_next_tick(JobScheduler *scheduler) {
    Duration delay = compute_tick_delay(scheduler),
             wait_start = clock_get_monotonic(scheduler->context->clock);
    if (delay == FOREVER)
        timer_stop(&scheduler->tick_timer);
    else
        timer_start(&scheduler->tick_timer, scheduler->loop, delay);
    bool inhibits_time_skip = is_busy(scheduler);
    if (inhibits_time_skip)
        loop_inhibit_time_skip(scheduler->loop);
    while (!scheduler->needs_tick &&
           (scheduler->failure || !worker_pool_has_exited_worker(scheduler->pool)) &&
           clock_get_monotonic(scheduler->context->clock) - wait_start < BUSY_POLL_INTERVAL)
        loop_poll(scheduler->loop, true);
    if (inhibits_time_skip)
        loop_allow_time_skip(scheduler->loop);
}

static bool run_until_finished(JobScheduler *scheduler, Error **error) {
    for (run_tick(scheduler); !is_finished(scheduler); run_tick(scheduler)) {
        if (!scheduler->tick_options.foreground_run)
            schedule_reload_if_changed(scheduler);
        wait_for_next_tick(scheduler);
    }
    return !scheduler->failure || error_propagate(error, g_steal_pointer(&scheduler->failure));
}

bool job_scheduler_run(JobScheduler *scheduler, Time until, Error **error) {
    scheduler->tick_options.until = until;
    watch_files(scheduler);
    if (until > refresh_context(scheduler)->now)
        log_jobs(scheduler, "scheduling");
    return run_until_finished(scheduler, error);
}

bool job_scheduler_run_one(JobScheduler *scheduler, const char *name, int *status, Error **error) {
    const SchedulerContext *scheduling = refresh_context(scheduler);
    const ScheduledJob *scheduled_job = job_set_find(scheduling->job_set, name, error);
    if (!scheduled_job ||
        !worker_pool_start_foreground_run(scheduler->pool, scheduling, scheduled_job,
                                          &scheduler->tick_options.foreground_run, error) ||
        !run_until_finished(scheduler, error))
        return false;
    *status = worker_pool_get_last_exit_status(scheduler->pool);
    return true;
}
