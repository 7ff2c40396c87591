#include "config/job.h"

#include <inttypes.h>

#include "base/day.h"
#include "config/parse/fields.h"
#include "config/variables.h"
#include "format/file_format.h"
#include "format/json/scan.h"

static const char *const PLACEHOLDERS[] = {"{date}", "{time}", "{job}", "{run}", NULL};

// Formats `member` so that a script receives the same value: `name=text` if that round-trips, otherwise
// `name:=JSON`.
static char *format_param(const JsonCursor *member) {
    g_autofree char *name = json_to_text(member->key);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_text(text, member->value);
    JsonKind kind = json_get_kind(member->value);
    bool is_plain =
        g_utf8_validate_len(text->str, text->len, NULL) && !yaml_is_literal(slice_from_buffer(text));
    if (kind >= JSON_ARRAY || (kind == JSON_STRING && !is_plain))
        return g_strdup_printf("%s:=%.*s", name, SLICE_ARGS(member->value));
    return g_strconcat(name, "=", text->str, NULL);
}

GStrv params_from_json(const char *object) {
    GPtrArray *pairs = g_ptr_array_new_null_terminated(1, NULL, true);
    for (JsonCursor member = json_iterate(slice_from_string(object)); json_next(&member);)
        if (json_get_kind(member.value) != JSON_NULL)
            g_ptr_array_add(pairs, format_param(&member));
    return (GStrv)g_ptr_array_free(pairs, false);
}

GStrv params_read(Fields *fields, const char *key) {
    const YamlNode *map = yaml_get(fields->map, key);
    for (guint i = 0; map && map->keys && i < yaml_get_count(map); i++)
        if (!*yaml_get_key(map, i)->text || strpbrk(yaml_get_key(map, i)->text, ":="))
            fields_take_error(fields,
                              yaml_create_error(yaml_get_key(map, i), "write a parameter as `name: value`"));
    g_autofree char *object = fields_read_json(fields, key);
    return params_from_json(object ? object : "{}");
}

static void read_schedule(Fields *fields, Job *job) {
    static const char *const KINDS[] = {"cron", "every", "at", "after"};
    job->cron = fields_read_string(fields, "cron");
    job->every = fields_read_duration(fields, "every", 0);
    job->at = fields_read_string(fields, "at");
    job->after = fields_read_strings(fields, "after");
    job->zone = fields_read_zone(fields, "zone");
    job->calendar = fields_read_string(fields, "calendar");
    job->overlap =
        fields_read_choice(fields, "overlap", (const char *[]){"skip", "queue", NULL}, OVERLAP_SKIP);
    job->catch_up = fields_read_choice(fields, "catch_up", (const char *[]){"latest", "none", "all", NULL},
                                       CATCH_UP_LATEST);

    int schedule_count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS); i++)
        schedule_count += fields_read_node(fields, KINDS[i]) != NULL;
    if (schedule_count != 1 || (job->after && !*job->after))
        fields_add_error(fields, NULL, "a job needs %s of `cron`, `every`, `at` and `after`",
                         schedule_count > 1 ? "only one" : "one");
    else if (job->every && job->every < SECOND)
        fields_add_error(fields, "every", "`every` must be a second or more");
    else if (job->at && !fields_read_node(fields, "calendar"))
        fields_add_error(fields, "at",
                         "`at` needs a `calendar`, such as nyse; for a time of day, use `cron`");
    else if (job->after && job->calendar)
        fields_add_error(fields, "calendar",
                         "a job with `after` follows other jobs, so it takes no `calendar`");
}

static void clear_reservation(void *data) {
    JobReservation *reservation = data;
    g_free(reservation->provider);
    g_free(reservation->limit);
}

static GArray *read_reservations(Fields *job) {
    GArray *reservations = g_array_new(false, false, sizeof(JobReservation));
    g_array_set_clear_func(reservations, clear_reservation);
    Fields fields = fields_open_into(job->errors, fields_read_map(job, "reserve"), "`reserve`");
    for (guint i = 0; i < yaml_get_count(fields.map); i++) {
        const YamlNode *key = yaml_get_key(fields.map, i);
        const char *dot = strchr(key->text, '.');
        int64_t amount =
            fields_require(&fields, key->text) ? fields_read_integer(&fields, key->text, 1, INT64_MAX, 0) : 0;
        if (!dot)
            fields_add_error(&fields, key->text,
                             "write a reserve as PROVIDER.LIMIT: N, such as acme.day: 60");
        else if (amount)
            g_array_append_vals(
                reservations,
                &(JobReservation){g_strndup(key->text, dot - key->text), g_strdup(dot + 1), amount, key}, 1);
    }
    fields_close(&fields, NULL);
    return reservations;
}

static char *read_output(Fields *fields) {
    g_autofree char *output = fields_read_string(fields, "output");
    g_autoptr(GString) remaining = g_string_new(output);
    for (const char *const *name = PLACEHOLDERS; *name; name++)
        g_string_replace(remaining, *name, "", 0);
    if (strchr(remaining->str, '{'))
        fields_add_error(fields, "output", "`output` can hold only {date}, {time}, {job} and {run}");
    g_autoptr(Error) error = NULL;
    if (output && !file_format_check(output, NULL, ERROR_INVALID_CONFIG, &error))
        fields_add_error(fields, "output", "%s", error->message);
    return output ? fields_read_path(fields, "output") : NULL;
}

static void check_webhook(Fields *fields, const char *template) {
    g_autofree char *source_location = yaml_format_location(fields_read_node(fields, "webhook"));
    Error *error = NULL;
    g_autofree char *url = config_expand(template, source_location, &error);
    fields_take_error(fields, error);
    if (url && !g_str_has_prefix(url, "https://") && !g_str_has_prefix(url, "http://"))
        fields_add_error(fields, "webhook", "`webhook` must be a URL that starts with https:// or http://");
}

static void read_on_failure(Fields *parent, Job *job) {
    Fields fields = fields_open_into(parent->errors, fields_read_map(parent, "on_failure"), "`on_failure`");
    job->webhook = fields_read_template(&fields, "webhook");
    job->failure_script = fields_read_path(&fields, "script");
    if (job->webhook)
        check_webhook(&fields, job->webhook);
    else if (!job->failure_script && fields_are_valid(&fields))
        fields_add_error(&fields, NULL, "`on_failure` needs a `webhook` or a `script`");
    fields_close(&fields, NULL);
}

static bool is_job_name(const char *name) {
    return g_ascii_isalnum(*name) && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.")];
}

Job *job_read(const YamlNode *name, const YamlNode *node, GPtrArray *errors) {
    Fields fields = fields_open_into(errors, node, "a job");
    Job *job = g_new0(Job, 1);
    job->name = g_strdup(name->text);
    job->source = yaml_ref(node);
    if (!is_job_name(job->name))
        fields_take_error(
            &fields, yaml_create_error(name, "a job's name is made of letters, digits, `_`, `-` and `.`"));
    job->script = fields_require(&fields, "script") ? fields_read_path(&fields, "script") : NULL;
    job->params = params_read(&fields, "params");
    read_schedule(&fields, job);
    job->timeout = fields_read_duration(&fields, "timeout", HOUR);
    job->memory_limit_bytes = fields_read_size(&fields, "memory", DEFAULT_MEMORY_LIMIT_BYTES);
    job->max_wait = fields_read_duration(&fields, "wait", 0);
    job->retries = fields_read_integer(&fields, "retries", 0, 1000, 0);
    job->retry_delay = fields_read_duration(&fields, "retry_delay", 30 * SECOND);
    job->reservations = read_reservations(&fields);
    job->output = read_output(&fields);
    read_on_failure(&fields, job);
    fields_close(&fields, NULL);
    return job;
}

void job_free(Job *job) {
    g_free(job->name);
    yaml_unref(job->source);
    g_free(job->script);
    g_strfreev(job->params);
    g_free(job->cron);
    g_free(job->at);
    g_strfreev(job->after);
    g_clear_pointer(&job->zone, g_time_zone_unref);
    g_free(job->calendar);
    g_array_unref(job->reservations);
    g_free(job->output);
    g_free(job->webhook);
    g_free(job->failure_script);
    g_free(job);
}

char *job_format_output_path(const Job *job, GTimeZone *zone, Time due_at, int64_t run_id) {
    int seconds = (int)((due_at + zone_get_offset(zone, due_at)) % DAY / SECOND);
    TimeText date = day_format(day_from_time(zone, due_at));
    g_autofree char *time = g_strdup_printf("%02d%02d%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    g_autofree char *id = g_strdup_printf("%" PRId64, run_id);
    const char *values[] = {date.text, time, job->name, id};
    GString *path = g_string_new(job->output);
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        g_string_replace(path, PLACEHOLDERS[i], values[i], 0);
    return g_string_free(path, false);
}
