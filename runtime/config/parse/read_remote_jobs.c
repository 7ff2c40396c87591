// Parses a provider's `remote_jobs`.
#include "config/parse/read.h"

static void remote_job_free(void *data) {
    RemoteJob *job = data;
    g_free(job->name);
    g_strfreev(job->start);
    g_strfreev(job->poll);
    g_free(job->id);
    g_free(job->argument);
    g_free(job->state);
    g_strfreev(job->done);
    g_strfreev(job->failed);
    g_free(job);
}

static GStrv read_list(Fields *fields, const char *key) {
    fields_require(fields, key);
    GStrv list = fields_read_strings(fields, key);
    if (list && !*list)
        fields_add_error(fields, key, "`%s` must not be empty", key);
    return list;
}

static GStrv read_operation_names(Fields *fields, const char *key, const YamlNode *source) {
    GStrv names = read_list(fields, key);
    for (char **name = names; name && *name; name++)
        check_operation_reference(fields, key, *name, source);
    return names;
}

static bool lists_intersect(GStrv first, GStrv second) {
    for (char **name = first; name && second && *name; name++)
        if (g_strv_contains((const char *const *)second, *name))
            return true;
    return false;
}

static void check_job(Fields *fields, const RemoteJob *job, const Provider *provider) {
    if (lists_intersect(job->start, job->poll))
        fields_add_error(fields, "poll", "an operation cannot be in both `start` and `poll`");
    if (lists_intersect(job->done, job->failed))
        fields_add_error(fields, "failed", "a state cannot be in both `done` and `failed`");
    for (guint i = 0; i < provider->limits->len; i++) {
        const Limit *limit = provider->limits->pdata[i];
        if (limit->kind == LIMIT_CONCURRENT && lists_intersect(limit->operation_names, job->start) &&
            lists_intersect(limit->operation_names, job->poll))
            fields_add_error(fields, "poll",
                             "a poll would wait for the slot that its job holds; leave it out of the `only` "
                             "of limit `%s`",
                             limit->name);
    }
    for (guint i = 0; i < provider->remote_jobs->len; i++) {
        const RemoteJob *other = provider->remote_jobs->pdata[i];
        if (lists_intersect(other->start, job->start) || lists_intersect(other->poll, job->poll))
            fields_add_error(fields, NULL, "this shares an operation with `%s`; make one entry of the two",
                             other->name);
    }
}

static void read_remote_job(Fields *fields, const char *name, Provider *provider, const YamlNode *source) {
    RemoteJob *job = g_new(RemoteJob, 1);
    job->name = g_strdup(name);
    job->start = read_operation_names(fields, "start", source);
    job->id = fields_read_required_string(fields, "id");
    job->poll = read_operation_names(fields, "poll", source);
    job->argument = fields_read_required_string(fields, "argument");
    job->state = fields_read_required_string(fields, "state");
    job->done = read_list(fields, "done");
    job->failed = fields_read_strings(fields, "failed");
    fields_require(fields, "at_most");
    job->max_duration = fields_read_duration(fields, "at_most", SECOND);
    if (job->max_duration >= CALENDAR_MONTH)
        fields_add_error(fields, "at_most", "`at_most` must be 31d or less");
    check_job(fields, job, provider);
    g_ptr_array_add(provider->remote_jobs, job);
}

void remote_jobs_read(Fields *parent, Provider *provider) {
    provider->remote_jobs = g_ptr_array_new_with_free_func(remote_job_free);
    entries_read(parent, "remote_jobs", "a remote job", read_remote_job, provider);
}
