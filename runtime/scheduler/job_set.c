#include "scheduler/job_set.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system/file.h"
#include "base/text.h"
#include "config/parse/fields.h"

static void free_scheduled_job(void *data) {
    ScheduledJob *scheduled_job = data;
    job_free(scheduled_job->job);
    g_free(scheduled_job->schedule_description);
    g_ptr_array_unref(scheduled_job->dependents);
    g_free(scheduled_job);
}

// Takes ownership of `job_error`, which may be NULL, and prefixes the location of `node` unless it has one.
static void add_error_at(GPtrArray *errors, const YamlNode *node, Error *job_error) {
    if (!job_error)
        return;
    g_autofree char *location = yaml_format_location(node);
    if (!g_str_has_prefix(job_error->message, node->file))
        error_prefix(job_error, "%s: ", location);
    g_ptr_array_add(errors, job_error);
}

static const Calendar *get_or_load_calendar(JobSet *job_set, const char *name, Error **error) {
    Calendar *calendar = g_hash_table_lookup(job_set->calendars, name);
    if (!calendar && (calendar = calendar_load(job_set->config, name, error)))
        g_hash_table_insert(job_set->calendars, g_strdup(name), calendar);
    return calendar;
}

static void add_job(JobSet *job_set, const YamlNode *name, const YamlNode *node, GPtrArray *errors) {
    ScheduledJob *scheduled_job = g_new0(ScheduledJob, 1);
    const Job *job = scheduled_job->job = job_read(name, node, errors);
    scheduled_job->schedule_description = schedule_describe(job);
    scheduled_job->dependents = g_ptr_array_new();
    g_ptr_array_add(job_set->jobs, scheduled_job);
    g_hash_table_insert(job_set->by_name, job->name, scheduled_job);

    Error *job_error = NULL;
    const Calendar *calendar =
        job->calendar ? get_or_load_calendar(job_set, job->calendar, &job_error) : NULL;
    if (job_error || !schedule_parse(job, calendar, &scheduled_job->schedule, &job_error))
        scheduled_job->schedule = (Schedule){0};
    add_error_at(errors, job->calendar ? yaml_get(node, "calendar") : node, job_error);
}

// Two configuration files in one directory are separate projects.
static void set_project_paths(JobSet *job_set, const char *file) {
    g_autofree char *directory = g_path_get_dirname(file), *base = g_path_get_basename(file);
    char *real_path = realpath(directory, NULL);
    job_set->directory = real_path ? real_path : g_canonicalize_filename(directory, NULL);
    job_set->file = g_build_filename(job_set->directory, base, NULL);
    if (!job_set->project)
        job_set->project = g_strdup(g_str_equal(base, "ration.yaml") ? job_set->directory : job_set->file);
}

static JobSet *read_job_set(Config *config, GPtrArray *errors) {
    const YamlNode *root = config_get_jobs_file(config), *jobs = yaml_get(root, "jobs");
    Fields settings = fields_open_into(errors, yaml_get(root, "scheduler"), "`scheduler`");
    JobSet *job_set = g_new(JobSet, 1);
    *job_set = (JobSet){
        .config = config,
        .project = g_strdup(config_get_jobs_project_name(config)),
        .concurrency = (int)fields_read_integer(&settings, "concurrency", 1, 256, 4),
        .drain_timeout = fields_read_duration(&settings, "drain", MINUTE),
        .jobs = g_ptr_array_new_with_free_func(free_scheduled_job),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .calendars = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)calendar_free),
    };
    fields_close(&settings, NULL);
    if (root)
        set_project_paths(job_set, root->file);
    for (guint i = 0; jobs && jobs->keys && i < yaml_get_count(jobs); i++) {
        const YamlNode *name = yaml_get_key(jobs, i);
        if (!yaml_has_value(yaml_get_item(jobs, i)))
            g_ptr_array_add(errors, yaml_create_error(name, "a job needs `script`"));
        else
            add_job(job_set, name, yaml_get_item(jobs, i), errors);
    }
    return job_set;
}

static void link_to_upstream_jobs(JobSet *job_set, ScheduledJob *scheduled_job, GPtrArray *errors) {
    for (char **name = scheduled_job->job->after; name && *name; name++) {
        Error *job_error = NULL;
        const ScheduledJob *upstream = job_set_find(job_set, *name, &job_error);
        if (upstream && !g_ptr_array_find(upstream->dependents, scheduled_job, NULL))
            g_ptr_array_add(upstream->dependents, scheduled_job);
        add_error_at(errors, yaml_get(scheduled_job->job->source, "after"), job_error);
    }
}

static Error *create_cycle_error(const GPtrArray *path, guint start) {
    const Job *job = ((const ScheduledJob *)path->pdata[start])->job;
    Error *error = yaml_create_error(yaml_get(job->source, "after"), "`after` makes a cycle: %s", job->name);
    for (guint i = path->len; i-- > start;)
        error_append(error, " after %s", ((const ScheduledJob *)path->pdata[i])->job->name);
    return error;
}

static void find_cycles(ScheduledJob *scheduled_job, GPtrArray *path, GHashTable *visited,
                        GPtrArray *errors) {
    guint start;
    if (g_ptr_array_find(path, scheduled_job, &start))
        g_ptr_array_add(errors, create_cycle_error(path, start));
    if (!g_hash_table_add(visited, scheduled_job))
        return;
    g_ptr_array_add(path, scheduled_job);
    for (guint i = 0; i < scheduled_job->dependents->len; i++)
        find_cycles(scheduled_job->dependents->pdata[i], path, visited, errors);
    g_ptr_array_remove_index(path, path->len - 1);
}

// A dependent job inherits the scheduled time of its upstream job, so it needs the same zone to get the same
// date.
static void propagate_time_zone(const ScheduledJob *upstream) {
    for (guint i = 0; i < upstream->dependents->len; i++) {
        ScheduledJob *scheduled_job = upstream->dependents->pdata[i];
        if (!scheduled_job->job->zone && upstream->schedule.zone &&
            g_str_equal(*scheduled_job->job->after, upstream->job->name)) {
            scheduled_job->schedule.zone = scheduled_job->job->zone =
                g_time_zone_ref(upstream->schedule.zone);
            propagate_time_zone(scheduled_job);
        }
    }
}

static void resolve_dependencies(JobSet *job_set, GPtrArray *errors) {
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < job_set->jobs->len; i++)
        link_to_upstream_jobs(job_set, job_set->jobs->pdata[i], errors);
    for (guint i = 0; i < job_set->jobs->len; i++)
        find_cycles(job_set->jobs->pdata[i], path, visited, errors);
    for (guint i = 0; i < job_set->jobs->len; i++) {
        const ScheduledJob *scheduled_job = job_set->jobs->pdata[i];
        if (!scheduled_job->job->after || scheduled_job->job->zone)
            propagate_time_zone(scheduled_job);
    }
}

const Limit *job_set_find_reserved_limit(const JobSet *job_set, const JobReservation *reservation,
                                         const Provider **provider, Error **error) {
    *provider = config_get_provider(job_set->config, reservation->provider, error);
    const Limit *limit = *provider ? provider_require_limit(*provider, reservation->limit, error) : NULL;
    if (limit && limit->kind == LIMIT_CONCURRENT)
        fail(error, ERROR_INVALID_CONFIG, "`%s` counts the calls in flight, so it cannot be reserved",
             limit->name);
    else if (limit && limit->kind != LIMIT_CREDITS && !limit->uses_rate_headers && !limit->sync.max &&
             reservation->amount > limit->max)
        fail(error, ERROR_INVALID_CONFIG, "`%s` allows %" PRId64 ", so %" PRId64 " cannot be reserved",
             limit->name, limit->max, reservation->amount);
    else
        return limit;
    return NULL;
}

static void check_script(const char *path, const YamlNode *node, GPtrArray *errors) {
    if (path && access(path, R_OK) != 0)
        add_error_at(errors, yaml_get(node, "script"),
                     error_new(ERROR_NOT_FOUND, "cannot read %s: %s", path, g_strerror(errno)));
}

// Only a calendar can exclude every due time, since cron_parse rejects dates that do not exist.
bool job_set_check_has_due_time(const ScheduledJob *scheduled_job, Time now, Error **error) {
    const Job *job = scheduled_job->job;
    return !scheduled_job->schedule.calendar || scheduled_job->schedule.kind == SCHEDULE_AFTER_JOBS ||
           schedule_get_next(&scheduled_job->schedule, now) != FOREVER ||
           yaml_fail(
               error, job->source,
               "the job `%s` can never fire: the calendar %s has no trading day left on which it is due",
               job->name, job->calendar);
}

JobSet *job_set_validate(Config *config, Time now, GPtrArray *errors) {
    JobSet *job_set = read_job_set(config, errors);
    resolve_dependencies(job_set, errors);
    for (guint i = 0; i < job_set->jobs->len; i++) {
        const ScheduledJob *scheduled_job = job_set->jobs->pdata[i];
        const Job *job = scheduled_job->job;
        check_script(job->script, job->source, errors);
        check_script(job->failure_script, yaml_get(job->source, "on_failure"), errors);
        Error *schedule_error = NULL;
        job_set_check_has_due_time(scheduled_job, now, &schedule_error);
        add_error_at(errors, job->source, schedule_error);
        for (guint j = 0; j < job->reservations->len; j++) {
            const JobReservation *reservation = &g_array_index(job->reservations, JobReservation, j);
            const Provider *provider;
            Error *job_error = NULL;
            job_set_find_reserved_limit(job_set, reservation, &provider, &job_error);
            add_error_at(errors, reservation->key_node, job_error);
        }
    }
    return job_set;
}

static JobSet *load_job_set(Config *config, bool has_all_jobs, Error **error) {
    g_autoptr(GPtrArray) errors = error_list_new();
    g_autoptr(JobSet) job_set = read_job_set(config, errors);
    if (has_all_jobs)
        resolve_dependencies(job_set, errors);
    for (guint i = 0; i < errors->len; i++) {
        if (!error_is_unset_variable(errors->pdata[i])) {
            error_propagate(error, g_ptr_array_steal_index(errors, i));
            return NULL;
        }
    }
    return g_steal_pointer(&job_set);
}

JobSet *job_set_deserialize(Config *config, Error **error) {
    return load_job_set(config, false, error);
}

JobSet *job_set_load(Config *config, Error **error) {
    return load_job_set(config, true, error);
}

static const char *get_zone_name(const ScheduledJob *scheduled_job) {
    return g_time_zone_get_identifier(scheduled_job->schedule.zone);
}

GString *job_set_serialize_job(const JobSet *job_set, const char *name) {
    const ScheduledJob *scheduled_job = job_set_find(job_set, name, NULL);
    const YamlNode *source = scheduled_job->job->source;
    // The zone may be inherited from an upstream job, which the worker does not receive.
    YamlNode *zone = scheduled_job->job->zone
                         ? yaml_new_scalar(slice_from_string(get_zone_name(scheduled_job)), false, source)
                         : NULL;
    g_autoptr(YamlNode) empty_map = yaml_new(YAML_MAP, source);
    g_autoptr(YamlNode) jobs = yaml_copy_with_key(empty_map, name, yaml_copy_with_key(source, "zone", zone));
    return config_pack(job_set->config, jobs);
}

void job_set_free(JobSet *job_set) {
    g_hash_table_unref(job_set->by_name);
    g_ptr_array_unref(job_set->jobs);
    g_hash_table_unref(job_set->calendars);
    g_free(job_set->file);
    g_free(job_set->directory);
    g_free(job_set->project);
    g_free(job_set);
}

const ScheduledJob *job_set_find(const JobSet *job_set, const char *name, Error **error) {
    const ScheduledJob *scheduled_job = g_hash_table_lookup(job_set->by_name, name);
    if (scheduled_job || !error)
        return scheduled_job;
    g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array(job_set->by_name, NULL);
    const char *nearest = text_find_closest(name, names);
    *error = error_new(ERROR_INVALID_CONFIG, "there is no job `%s`", name);
    if (nearest)
        error_append(*error, "; did you mean `%s`?", nearest);
    return NULL;
}

const char *job_set_get_script_path(const JobSet *job_set, const ScheduledJob *scheduled_job) {
    const char *relative = file_get_relative_path(job_set->directory, scheduled_job->job->script);
    return relative ? relative : scheduled_job->job->script;
}

void job_set_configure_run(const JobSet *job_set, const ScheduledJob *scheduled_job, Run *run) {
    const Job *job = scheduled_job->job;
    g_free(run->script);
    run->script = g_strdup(job_set_get_script_path(job_set, scheduled_job));
    g_strfreev(run->params);
    run->params = g_strdupv(job->params);

    g_autofree char *output =
        job->output ? job_format_output_path(job, scheduled_job->schedule.zone, run->scheduled_at, run->id)
                    : NULL;
    GPtrArray *options = g_ptr_array_new_null_terminated(1, NULL, true);
    g_ptr_array_add(options, g_strconcat("--config=", job_set->file, NULL));
    if (scheduled_job->schedule.zone)
        g_ptr_array_add(options, g_strconcat("--zone=", get_zone_name(scheduled_job), NULL));
    if (output)
        g_ptr_array_add(options, g_strconcat("--output=", output, NULL));
    if (job->max_wait)
        g_ptr_array_add(options, g_strconcat("--wait=", duration_format(job->max_wait).text, NULL));
    g_strfreev(run->options);
    run->options = (GStrv)g_ptr_array_free(options, false);
}
