#include "dashboard/status_view.h"

#include <inttypes.h>

#include "db/query.h"
#include "format/json/write.h"
#include "scheduler/job_report.h"
#include "store/reporting/activity.h"
#include "store/reporting/history.h"
#include "store/reporting/report.h"
#include "store/reporting/timeline.h"

enum { RUNS_PER_PAGE = 15, CALLS_PER_PAGE = 50, MAX_CACHE_ENTRIES = 1000 };

struct StatusView {
    Store *store;
    Clock *clock;
    const char *config_file;
    Config *config;
    JobSet *job_set;
    Ledger *ledger;
    Activity *activity;
    GHashTable *json_cache; // JSON that needs a journal scan, keyed by all of its inputs
};

static void clear_config(StatusView *view) {
    g_clear_pointer(&view->ledger, ledger_free);
    g_clear_pointer(&view->job_set, job_set_free);
    g_clear_pointer(&view->config, config_free);
}

static bool read_config(StatusView *view, Error **error) {
    g_autoptr(Config) config = config_load(view->config_file, error);
    if (!config)
        return false;
    if (view->config && config_equal(config, view->config))
        return true;
    JobSet *job_set = job_set_load(config, error);
    if (!job_set)
        return false;
    clear_config(view);
    view->config = g_steal_pointer(&config);
    view->job_set = job_set;
    view->ledger = ledger_new(view->store, view->clock);
    return true;
}

StatusView *status_view_new(Store *store, Clock *clock, const char *config_file, Error **error) {
    StatusView *view = g_new(StatusView, 1);
    store_set_wait_handler(store,
                           (StoreWaitHandler){0}); // do not block: report an unavailable store immediately
    *view = (StatusView){store, clock, config_file, .activity = activity_new(),
                         .json_cache = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (!read_config(view, error))
        g_clear_pointer(&view, status_view_free);
    return view;
}

void status_view_free(StatusView *view) {
    clear_config(view);
    activity_free(view->activity);
    g_hash_table_unref(view->json_cache);
    g_free(view);
}

typedef void RunWriter(Store *store, const Run *run, GString *out);

static void write_totals(Store *store, const Run *run, GString *out) {
    history_write_run(store, run, false, out);
}

// Appends the output of `write`. For a run with many calls, it is cached until the run changes.
static void write_cached(StatusView *view, const char *kind, RunWriter *write, const Run *run, GString *out) {
    int64_t call_count = history_count_calls(view->store, run->id);
    if (call_count <= CALLS_PER_PAGE) {
        write(view->store, run, out);
        return;
    }
    g_autofree char *params =
        g_strjoinv("\n", run->sealed_params); // one may later be detected as a credential
    g_autofree char *key =
        g_strdup_printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %d %" PRId64 " %s", kind, run->id,
                        run->acquired_at, run->ended_at, run->state, call_count, params);
    const char *cached_json = g_hash_table_lookup(view->json_cache, key);
    if (cached_json) {
        g_string_append(out, cached_json);
        return;
    }
    size_t start = out->len;
    write(view->store, run, out);
    if (g_hash_table_size(view->json_cache) == MAX_CACHE_ENTRIES)
        g_hash_table_remove_all(view->json_cache);
    g_hash_table_insert(view->json_cache, g_steal_pointer(&key), g_strdup(out->str + start));
}

static void write_runs(StatusView *view, RunFilter filter, GString *out) {
    g_autoptr(GPtrArray) runs = runs_list(view->store, filter, NULL);
    guint count = runs ? runs->len : 0;
    g_string_append(out, ",\"runs\":[");
    for (guint i = 0; i < MIN(count, RUNS_PER_PAGE); i++)
        write_cached(view, "totals", write_totals, runs->pdata[i], g_string_append(out, i ? "," : ""));
    g_string_append_printf(out, "],\"has_older\":%s", count > RUNS_PER_PAGE ? "true" : "false");
}

static Time begin_view(const StatusView *view, GString *out) {
    Time now = clock_now(view->clock);
    json_write_seconds(g_string_append_c(out, '{'), "now", now);
    return now;
}

// Commits. On failure clears the caches, since data read in a failed transaction may be incomplete.
static bool end_view(StatusView *view, GString *out, Error **error) {
    g_string_append_c(out, '}');
    if (store_commit(view->store, false, error))
        return true;
    g_hash_table_remove_all(view->json_cache);
    activity_free(view->activity);
    view->activity = activity_new();
    return false;
}

bool status_view_write_overview(StatusView *view, const char *job, int64_t before, GString *out,
                                Error **error) {
    Store *store = view->store;
    g_autoptr(Error) config_error = NULL;
    read_config(view, &config_error);
    Time now = begin_view(view, out);
    json_write_text(out, "problem", config_error ? config_error->message : NULL);
    json_write_key(out, "limits");
    if (!ledger_write_report(view->ledger, view->config, NULL, out, error))
        return false;

    store_begin_reading(store);
    json_write_key(out, "jobs");
    job_report_write_all(store, view->job_set, now, 1, out, NULL);
    json_write_key(out, "spending");
    activity_write(view->activity, store, now, out);
    json_write_key(out, "states");
    activity_write_state_counts(store, out);
    RunFilter filter = {.job = job, .before_id = before, .max_count = RUNS_PER_PAGE + 1};
    write_runs(view, filter, out);
    return end_view(view, out, error);
}

static void write_details(StatusView *view, const Run *run, int64_t first, GString *out) {
    json_write_key(out, "run");
    write_cached(view, "totals", write_totals, run, out);
    g_autoptr(GString) log = g_string_new(NULL);
    job_report_write_log(view->store, run->id, log, NULL);
    json_write_text(out, "log", log->str);
    json_write_key(out, "timeline");
    write_cached(view, "timeline", timeline_write, run, out);
    int64_t count = history_count_calls(view->store, run->id);
    first = CLAMP(first, 1, MAX(count, 1));
    json_write_count(out, "count", count, true);
    json_write_count(out, "first", first, true);
    json_write_count(out, "page", CALLS_PER_PAGE, true);
    history_write_call_range(view->store, run, first, CALLS_PER_PAGE, out);
}

bool status_view_write_run(StatusView *view, int64_t id, int64_t first, GString *out, Error **error) {
    begin_view(view, out);
    store_begin_reading(view->store);
    g_autoptr(Run) run = id ? run_read(view->store, id) : NULL;
    if (run)
        write_details(view, run, first, out);
    return end_view(view, out, error) &&
           (run || fail(error, ERROR_NOT_FOUND, "There is no such run; it may have been pruned."));
}
