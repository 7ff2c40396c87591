#include "store/reporting/activity.h"

#include "db/query.h"
#include "format/json/write.h"
#include "store/reporting/call_counts.h"
#include "store/reporting/subtotals.h"
#include "store/runs/runs.h"

#define STEP SUBTOTAL_STEP
enum { STEP_COUNT = DAY / STEP };

// A ring buffer: a step's counts are at its number modulo STEP_COUNT.
typedef struct {
    int64_t steps[STEP_COUNT];
    CallCounts counts[STEP_COUNT];
} Series;

// How far a run's journal has been read.
typedef struct {
    int64_t run;
    Time started_at; // identifies the run, since the id of a deleted run may be reused
    Time ended_at;   // 0 while the run may add entries
    int64_t execution_count;
    int64_t number;
} JournalCursor;

struct Activity {
    GTree *series;       // by provider
    GHashTable *cursors; // by run
    int64_t last_step;
};

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *data) {
    return strcmp(a, b);
}

static GHashTable *cursor_table_new(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

Activity *activity_new(void) {
    Activity *activity = g_new(Activity, 1);
    *activity =
        (Activity){g_tree_new_full(compare_names, NULL, g_free, g_free), .cursors = cursor_table_new()};
    return activity;
}

void activity_free(Activity *activity) {
    g_tree_unref(activity->series);
    g_hash_table_unref(activity->cursors);
    g_free(activity);
}

static CallCounts *get_step_counts(Activity *activity, const char *provider, int64_t step) {
    Series *series = g_tree_lookup(activity->series, provider);
    if (!series)
        g_tree_insert(activity->series, g_strdup(provider), series = g_new0(Series, 1));
    int64_t index = step % STEP_COUNT;
    if (series->steps[index] != step)
        series->counts[index] = (CallCounts){0};
    series->steps[index] = step;
    return &series->counts[index];
}

#define ENTRIES_AFTER \
    "SELECT number, provider, ended_at, " CALL_COUNT_COLUMNS " FROM journal WHERE run = ?1 AND number > "

static void read_new_entries(Activity *activity, Store *store, JournalCursor *cursor) {
    g_auto(Rows) rows =
        cursor->number
            ? store_query(store, ENTRIES_AFTER "?2", INTEGER(cursor->run), INTEGER(cursor->number))
            : store_query(store,
                          "SELECT last, provider, until, sent, cached, failed FROM subtotals WHERE run = ?1"
                          " UNION ALL " ENTRIES_AFTER LAST_SUBTOTALED_NUMBER,
                          INTEGER(cursor->run));
    while (rows_next(&rows)) {
        cursor->number = MAX(cursor->number, rows_get_integer(&rows, 0));
        // Another machine's clock may be a little ahead.
        int64_t step = MIN(rows_get_integer(&rows, 2) / STEP, activity->last_step);
        if (step > activity->last_step - STEP_COUNT)
            call_counts_add(get_step_counts(activity, rows_get_text(&rows, 1), step), &rows, 3);
    }
}

static void update_activity(Activity *activity, Store *store, Time now) {
    g_autoptr(GHashTable) old_cursors = activity->cursors;
    if (now / STEP < activity->last_step) { // the clock was set back
        g_hash_table_remove_all(old_cursors);
        g_tree_remove_all(activity->series);
    }
    activity->last_step = now / STEP;
    activity->cursors = cursor_table_new();
    g_auto(Rows) runs = store_query(
        store, "SELECT id, started_at, ended_at, sittings FROM runs WHERE ended_at = 0 OR ended_at >= ?1",
        INTEGER(now - DAY - STEP));
    while (rows_next(&runs)) {
        JournalCursor cursor = {rows_get_integer(&runs, 0), rows_get_integer(&runs, 1),
                                rows_get_integer(&runs, 2), .execution_count = rows_get_integer(&runs, 3)};
        const JournalCursor *previous = g_hash_table_lookup(old_cursors, &cursor.run);
        bool is_known = previous && previous->started_at == cursor.started_at;
        cursor.number = is_known ? previous->number : 0;
        if (!is_known || !previous->ended_at || previous->execution_count != cursor.execution_count)
            read_new_entries(activity, store, &cursor);
        g_hash_table_add(activity->cursors, g_memdup2(&cursor, sizeof cursor));
    }
}

static void write_series(const char *provider, const Series *series, int64_t first_step, GString *out) {
    CallCounts counts[STEP_COUNT] = {0};
    bool is_empty = true;
    for (int64_t step = first_step; step < first_step + STEP_COUNT; step++) {
        if (series->steps[step % STEP_COUNT] == step) {
            counts[step - first_step] = series->counts[step % STEP_COUNT];
            is_empty = false;
        }
    }
    if (is_empty)
        return;
    json_write_text(g_string_append(out, g_str_has_suffix(out->str, "[") ? "{" : ",{"), "name", provider);
    call_counts_write(counts, STEP_COUNT, out);
    g_string_append_c(out, '}');
}

void activity_write(Activity *activity, Store *store, Time now, GString *out) {
    update_activity(activity, store, now);
    int64_t first_step = activity->last_step - STEP_COUNT + 1;
    json_write_count(g_string_append_c(out, '{'), "from", first_step * STEP / SECOND, true);
    json_write_count(out, "step", STEP / SECOND, true);
    g_string_append(out, ",\"providers\":[");
    for (GTreeNode *node = g_tree_node_first(activity->series); node; node = g_tree_node_next(node))
        write_series(g_tree_node_key(node), g_tree_node_value(node), first_step, out);
    g_string_append(out, "]}");
}

void activity_write_state_counts(Store *store, GString *out) {
    int64_t counts[RUN_IS_KILLED + 1] = {0};
    g_auto(Rows) rows =
        store_query_values(store, "SELECT state, holder, count(*) FROM runs GROUP BY state, holder", NULL);
    while (rows_next(&rows))
        counts[run_state_read(store, rows_get_text(&rows, 0), rows_get_integer(&rows, 1))] +=
            rows_get_integer(&rows, 2);
    g_string_append_c(out, '{');
    for (RunState state = RUN_IS_READY; state <= RUN_IS_KILLED; state++)
        json_write_count(out, run_state_get_name(state), counts[state], true);
    g_string_append_c(out, '}');
}
