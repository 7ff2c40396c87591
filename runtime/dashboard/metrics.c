#include "dashboard/metrics.h"

#include "format/json/scan.h"
#include "format/json/write.h"

// Converts a JSON value to a sample. Returns false if the sample is to be omitted.
typedef bool SampleReader(Slice value, double *sample);

static bool read_time(Slice value, double *sample) {
    g_autofree char *text = json_to_text(value);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    *sample = time ? (double)g_date_time_to_unix(time) : 0;
    return time;
}

static bool read_sum(Slice counts, double *sample) {
    double count;
    *sample = 0;
    for (JsonCursor item = json_iterate(counts); json_next(&item) && json_parse_number(item.value, &count);)
        *sample += count;
    return true;
}

static bool read_failure(Slice state, double *sample) {
    *sample = json_string_is(state, "failed");
    return true;
}

// An array of the overview, with a series for each of its rows.
typedef struct {
    const char *path;
    struct {
        const char *name, *path;
    } labels[2];
} SeriesSource;

static const SeriesSource LIMITS = {"limits", {{"provider", "provider"}, {"limit", "limit"}}};
static const SeriesSource PROVIDERS = {"spending.providers", {{"provider", "name"}}};
// Prometheus gives the label `job` a meaning of its own.
static const SeriesSource JOBS = {"jobs", {{"name", "name"}}};

typedef struct {
    const char *name;
    const SeriesSource *source;
    const char *path;
    SampleReader *read;
    const char *help;
} Gauge;

static const Gauge GAUGES[] = {
    {"limit_max", &LIMITS, "max", json_parse_number, "The size of the limit."},
    {"limit_used", &LIMITS, "used", json_parse_number, "What is spent of the limit."},
    {"limit_left", &LIMITS, "left", json_parse_number,
     "What is left of the limit; at most that, if others share it."},
    {"limit_reserved", &LIMITS, "reserved", json_parse_number, "The amount reserved for jobs."},
    {"limit_reset_timestamp_seconds", &LIMITS, "resets_at", read_time,
     "When used quota next becomes available."},
    {"limit_pause_end_timestamp_seconds", &LIMITS, "paused_until", read_time,
     "When the provider's pause ends."},
    {"last_day_requests_sent", &PROVIDERS, "sent", read_sum, "Requests sent in the last day."},
    {"last_day_calls_cached", &PROVIDERS, "cached", read_sum,
     "Calls of the last day that needed no request."},
    {"last_day_calls_failed", &PROVIDERS, "failed", read_sum, "Calls of the last day that failed."},
    {"job_next_timestamp_seconds", &JOBS, "next.1", read_time, "When the job is next due."},
    {"job_last_start_timestamp_seconds", &JOBS, "last.started_at", read_time, "When its last run began."},
    {"job_last_duration_seconds", &JOBS, "last.seconds", json_parse_number, "How long its last run took."},
    {"job_last_failed", &JOBS, "last.state", read_failure, "1 if its last run failed with no retry left."},
    {"job_open_runs", &JOBS, "open", json_parse_number, "Its runs that are queued, running or parked."},
};

static void write_metadata(GString *out, const char *name, const char *help) {
    g_string_append_printf(out, "# HELP ration_%s %s\n# TYPE ration_%s gauge\n", name, help, name);
}

static void write_label(GString *out, const char *name, Slice value) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_text(text, value);
    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_replace(text, "\n", "\\n", 0);
    g_string_append_printf(out, "%s=\"%s\"", name, text->str);
}

static void write_gauge(const Gauge *gauge, Slice overview, GString *out) {
    const SeriesSource *source = gauge->source;
    Slice rows = slice_from_string("[]"), value;
    json_find(overview, source->path, &rows);
    write_metadata(out, gauge->name, gauge->help);
    for (JsonCursor row = json_iterate(rows); json_next(&row);) {
        double sample;
        if (!json_find(row.value, gauge->path, &value) || !gauge->read(value, &sample))
            continue;
        g_string_append_printf(out, "ration_%s{", gauge->name);
        for (size_t i = 0; i < G_N_ELEMENTS(source->labels) && source->labels[i].name; i++)
            if (json_find(row.value, source->labels[i].path, &value))
                write_label(g_string_append(out, i ? "," : ""), source->labels[i].name, value);
        json_write_number(g_string_append(out, "} "), sample);
        g_string_append_c(out, '\n');
    }
}

void metrics_write(Slice overview, GString *out) {
    for (size_t i = 0; i < G_N_ELEMENTS(GAUGES); i++)
        write_gauge(&GAUGES[i], overview, out);
    Slice states = slice_from_string("{}");
    json_get_member(overview, "states", &states);
    write_metadata(out, "runs", "The runs that the store holds.");
    for (JsonCursor state = json_iterate(states); json_next(&state);) {
        write_label(g_string_append(out, "ration_runs{"), "state", state.key);
        g_string_append_printf(out, "} %.*s\n", SLICE_ARGS(state.value));
    }
}
