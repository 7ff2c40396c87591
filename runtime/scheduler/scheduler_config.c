#include "scheduler/scheduler_config.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "scheduler/worker/worker_process.h"

static void register_secrets(const Context *context, const SchedulerConfig *scheduler_config) {
    worker_process_register_secrets(context, scheduler_config->config);
    for (guint i = 0; i < scheduler_config->job_set->jobs->len; i++) {
        const Job *job = ((const ScheduledJob *)scheduler_config->job_set->jobs->pdata[i])->job;
        g_autofree char *webhook = job->webhook ? config_expand(job->webhook, "", NULL) : NULL;
        g_autofree char *pair = g_strconcat("webhook=", webhook, NULL);
        worker_process_register_secret_params(context, (char *[]){pair, NULL});
        worker_process_register_secret_params(context, job->params);
    }
}

static bool validate_jobs(const Context *context, SchedulerConfig *scheduler_config, Error **error) {
    g_autoptr(GPtrArray) errors = error_list_new();
    scheduler_config->job_set = job_set_validate(scheduler_config->config, clock_now(context->clock), errors);
    if (!scheduler_config->job_set->file)
        return fail(error, ERROR_INVALID_CONFIG, "there are no jobs; they go under `jobs:` in ration.yaml");
    for (guint i = 0; i < errors->len; i++) {
        const Error *job_error = errors->pdata[i];
        if (job_error->code != ERROR_NOT_FOUND)
            return error_propagate(error, error_copy(job_error));
        log_line(context->log, "warning: %s", job_error->message);
    }
    return true;
}

SchedulerConfig *scheduler_config_load(Context *context, Store *store, const char *config_file,
                                       Error **error) {
    g_autoptr(SchedulerConfig) scheduler_config = g_new0(SchedulerConfig, 1);
    if (!(scheduler_config->config = config_load(config_file, error)) ||
        !validate_jobs(context, scheduler_config, error))
        return NULL;
    scheduler_config->ledger = ledger_new(store, context->clock);
    register_secrets(context, scheduler_config);
    return g_steal_pointer(&scheduler_config);
}

void scheduler_config_free(SchedulerConfig *scheduler_config) {
    g_clear_pointer(&scheduler_config->ledger, ledger_free);
    g_clear_pointer(&scheduler_config->job_set, job_set_free);
    g_clear_pointer(&scheduler_config->config, config_free);
    g_free(scheduler_config);
}

char *scheduler_config_get_fingerprint(const SchedulerConfig *scheduler_config) {
    const GPtrArray *files = config_get_report(scheduler_config->config)->files;
    GString *fingerprint = g_string_new(NULL);
    for (guint i = 0; i < files->len; i++) {
        struct stat file = {0};
        stat(files->pdata[i], &file);
        g_string_append_printf(fingerprint, "%ju %jd %jd.%ld\n", (uintmax_t)file.st_ino,
                               (intmax_t)file.st_size, (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    }
    return g_string_free(fingerprint, false);
}
