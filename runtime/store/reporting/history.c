#include "store/reporting/history.h"

#include "format/json/scan.h"
#include "format/json/write.h"
#include "store/reporting/call_counts.h"
#include "store/reporting/subtotals.h"
#include "store/runs/sealing.h"

// write_text and write_time omit a value that is NULL, empty or 0.
static void write_text(GString *out, const char *name, const char *text) {
    if (text && *text)
        json_write_text(out, name, text);
}

static void write_count(GString *out, const char *name, int64_t count) {
    json_write_count(out, name, count, true);
}

static void write_time(GString *out, const char *name, Time time) {
    write_text(out, name, time ? time_format_floor(time).text : NULL);
}

// Writes `json` as a string if redaction has made it invalid.
static void write_json(GString *out, const char *name, Slice json) {
    Slice value;
    json_write_key(out, name);
    if (json_check(json, &value, NULL))
        slice_append(out, value);
    else
        json_write_string(out, json);
}

static void begin_item(GString *out) {
    g_string_append(out, out->str[out->len - 1] == '[' ? "{" : ",{");
}

static void write_call(const Rows *rows, const Run *run, GString *out) {
    begin_item(out);
    write_text(out, "provider", rows_get_text(rows, 0));
    write_text(out, "operation", rows_get_text(rows, 1));
    write_json(out, "arguments",
               rows_get_bytes(rows, 2).length ? rows_get_bytes(rows, 2) : slice_from_string("{}"));
    write_text(out, "source", *rows_get_text(rows, 3) ? rows_get_text(rows, 3) : "none");
    write_count(out, "attempts", rows_get_integer(rows, 4));
    write_json(out, "cost", slice_from_string(rows_get_text(rows, 5)));
    json_write_key(out, "waits");
    g_string_append_c(g_string_append(g_string_append_c(out, '['), rows_get_text(rows, 6)), ']');
    write_time(out, "started_at", rows_get_integer(rows, 7));
    json_write_seconds(out, "start", rows_get_integer(rows, 7) - run->started_at);
    json_write_seconds(out, "end", rows_get_integer(rows, 8) - run->started_at);
    write_count(out, "sitting", rows_get_integer(rows, 9));
    if (rows_get_text(rows, 10))
        write_json(out, "error", slice_from_string(rows_get_text(rows, 10)));
    else
        write_count(out, "status", rows_get_integer(rows, 11));
    if (rows_get_integer(rows, 12))
        write_json(out, "tried_anew", slice_from_string("true"));
    if (rows_get_integer(rows, 13))
        write_json(out, "stopped", slice_from_string("true"));
    g_string_append_c(out, '}');
}

#define SELECT_CALLS                                                                                     \
    "SELECT provider, operation, arguments, source, attempts, cost, waits, started_at,"                  \
    " ended_at, sitting, error, status, is_superseded, CASE WHEN " CALL_WAS_STOPPED " THEN 1 ELSE 0 END" \
    " FROM journal WHERE run = ?1"

static void write_calls(Rows selected, const Run *run, GString *out) {
    g_auto(Rows) rows = selected;
    json_write_key(out, "calls");
    g_string_append_c(out, '[');
    while (rows_next(&rows))
        write_call(&rows, run, out);
    g_string_append_c(out, ']');
}

int64_t history_count_calls(Store *store, int64_t run) {
    return store_execute(store, "SELECT COALESCE(max(number), 0) FROM journal WHERE run = ?1", INTEGER(run));
}

void history_write_call_range(Store *store, const Run *run, int64_t first_number, int64_t count,
                              GString *out) {
    write_calls(store_query(store, SELECT_CALLS " AND number >= ?2 ORDER BY number LIMIT ?3",
                            INTEGER(run->id), INTEGER(first_number), INTEGER(count)),
                run, out);
}

static int64_t count_unsuperseded_failures(Store *store, const Run *run) {
    return store_execute(store,
                         "SELECT sum(" CALL_FAILED ") FROM journal WHERE run = ?1 AND is_superseded = 0",
                         INTEGER(run->id));
}

static void write_totals(Store *store, const Run *run, GString *out) {
    g_auto(Rows) rows =
        store_query(store,
                    "SELECT sum(answered), sum(sent), sum(cached), sum(failed) FROM"
                    " (SELECT answered, sent, cached, failed FROM subtotals WHERE run = ?1 UNION ALL"
                    " SELECT " CALL_ANSWERED ", " CALL_COUNT_COLUMNS
                    " FROM journal WHERE run = ?1 AND number > " LAST_SUBTOTALED_NUMBER ") AS parts",
                    INTEGER(run->id));
    if (!rows_next(&rows))
        return;
    int64_t failed = rows_get_integer(&rows, 3);
    write_count(out, "answered", rows_get_integer(&rows, 0));
    write_count(out, "failed",
                failed && run->execution_count > 1 ? count_unsuperseded_failures(store, run) : failed);
    write_count(out, "sent", rows_get_integer(&rows, 1));
    write_count(out, "cached", rows_get_integer(&rows, 2));
}

static void write_params(Store *store, const Run *run, GString *out) {
    json_write_key(out, "params");
    g_string_append_c(out, '{');
    g_auto(GStrv) params = run_open_params(store, run, true);
    for (char **pair = params; *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        if (parts[0] && parts[1]) {
            json_write_key(out, parts[0]);
            json_write_string(out, slice_from_string(parts[1]));
        }
    }
    g_string_append_c(out, '}');
}

static void write_failure(const Run *run, GString *out) {
    json_write_key(out, "error");
    g_string_append_c(out, '{');
    write_text(out, "code", error_code_get_name(run->error->code));
    write_text(out, "message", run->error->message);
    write_text(out, "provider", run->error->provider);
    write_text(out, "limit", run->error->limit);
    g_string_append_c(out, '}');
}

void history_write_run(Store *store, const Run *run, bool with_calls, GString *out) {
    g_string_append_c(out, '{');
    write_count(out, "id", run->id);
    write_text(out, "state", run_state_get_name(run->state));
    write_text(out, "command", run->is_call ? "call" : "run");
    write_text(out, "script", run->script);
    write_params(store, run, out);
    write_text(out, "folder", run->project_directory);
    write_text(out, "job", run->job);
    write_time(out, "scheduled_at", run->scheduled_at);
    write_time(out, "started_at", run->started_at);
    write_time(out, "ended_at", run->ended_at);
    if (run->ended_at) {
        json_write_seconds(out, "seconds", run->ended_at - run->started_at);
        write_count(out, "exit_status", run->exit_status);
    }
    write_count(out, "sittings", run->execution_count);
    if (run->error)
        write_failure(run, out);
    write_text(out, "reopens_at", run->reopens_at ? time_format(run->reopens_at).text : NULL);
    write_totals(store, run, out);
    if (with_calls)
        write_calls(store_query(store, SELECT_CALLS " ORDER BY sitting, serial", INTEGER(run->id)), run, out);
    g_string_append_c(out, '}');
}
