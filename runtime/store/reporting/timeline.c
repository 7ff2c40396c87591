#include "store/reporting/timeline.h"

#include "format/json/scan.h"
#include "format/json/write.h"
#include "store/reporting/call_counts.h"

enum { SLICE_COUNT = 96 };

typedef struct {
    Time start;
    Duration length;
    CallCounts counts[SLICE_COUNT];
    int64_t first[SLICE_COUNT];
    int64_t wait_changes[SLICE_COUNT + 1]; // how many more waits overlap a slice than the previous one
} Timeline;

static int get_slice_index(const Timeline *timeline, Time time) {
    double position = (double)(time - timeline->start) / (double)timeline->length * SLICE_COUNT;
    return (int)CLAMP(position, 0, SLICE_COUNT - 1);
}

// `waits` are the items of a JSON array, as engine/call_metrics.c writes them.
static void add_waits(Timeline *timeline, Time started_at, const char *waits, GString *scratch) {
    g_string_append_c(g_string_append(g_string_assign(scratch, "["), waits), ']');
    for (JsonCursor wait = json_iterate(slice_from_buffer(scratch)); json_next(&wait);) {
        double after = 0, seconds = 0;
        for (JsonCursor member = json_iterate(wait.value); json_next(&member);) {
            if (json_string_is(member.key, "after"))
                json_parse_number(member.value, &after);
            else if (json_string_is(member.key, "seconds"))
                json_parse_number(member.value, &seconds);
        }
        Time since = started_at + duration_from_seconds(after);
        timeline->wait_changes[get_slice_index(timeline, since)]++;
        timeline->wait_changes[get_slice_index(timeline, since + duration_from_seconds(seconds)) + 1]--;
    }
}

static void add_calls(Timeline *timeline, Store *store, int64_t run) {
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_auto(Rows) rows = store_query(store,
                                    "SELECT number, started_at, ended_at, waits, " CALL_COUNT_COLUMNS
                                    " FROM journal WHERE run = ?1 ORDER BY number",
                                    INTEGER(run));
    while (rows_next(&rows)) {
        int slice = get_slice_index(timeline, rows_get_integer(&rows, 2));
        call_counts_add(&timeline->counts[slice], &rows, 4);
        if (!timeline->first[slice])
            timeline->first[slice] = rows_get_integer(&rows, 0);
        if (*rows_get_text(&rows, 3))
            add_waits(timeline, rows_get_integer(&rows, 1), rows_get_text(&rows, 3), scratch);
    }
}

void timeline_write(Store *store, const Run *run, GString *out) {
    Time end = store_execute(
        store, "SELECT ended_at FROM journal WHERE run = ?1 ORDER BY number DESC LIMIT 1", INTEGER(run->id));
    Timeline timeline = {run->started_at, .length = MAX(end - run->started_at, MILLISECOND)};
    add_calls(&timeline, store, run->id);
    json_write_seconds(g_string_append_c(out, '{'), "seconds", timeline.length);
    call_counts_write(timeline.counts, SLICE_COUNT, out);
    g_string_append(out, ",\"slices\":[");
    int64_t waiting = 0;
    for (int i = 0; i < SLICE_COUNT; i++) {
        json_write_count(g_string_append(out, i ? ",{" : "{"), "first", timeline.first[i], true);
        json_write_count(out, "waiting", waiting += timeline.wait_changes[i], true);
        g_string_append_c(out, '}');
    }
    g_string_append(out, "]}");
}
