// Extracts the id and state of a remote job from an attempt that starts or polls it.
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "format/json/scan.h"

enum { MAX_ID_BYTES = 256 };

// Returns the string or number at `path` as a new, sanitized string, or NULL.
static char *read_job_id(const Call *call, Slice value, const char *path) {
    Slice id;
    if (!value.length || !json_find(value, path, &id) || id.length > MAX_ID_BYTES || json_string_is(id, ""))
        return NULL;
    return json_get_kind(id) == JSON_STRING || json_get_kind(id) == JSON_NUMBER
               ? sanitize_job_id(call->engine, json_to_text(id))
               : NULL;
}

static bool contains_state(const char *state, char **states) {
    for (char **candidate = states; candidate && *candidate; candidate++)
        if (g_ascii_strcasecmp(state, *candidate) == 0)
            return true;
    return false;
}

static RemoteJobState read_job_state(const RemoteJob *job, Slice body) {
    Slice value;
    if (!body.length || !json_find(body, job->state, &value))
        return REMOTE_JOB_NONE;
    g_autofree char *state = json_to_text(value);
    return contains_state(state, job->failed) ? REMOTE_JOB_FAILED
           : contains_state(state, job->done) ? REMOTE_JOB_DONE
                                              : REMOTE_JOB_RUNNING;
}

// An error's body may have a field of the same name, as in {"status": "error"}, that is not about the job.
static Slice get_success_body(const Call *call) {
    bool is_success =
        call->transfer.result == TRANSFER_COMPLETE && call->transfer.status < 300 && call->response.is_json;
    const Error *error = call->attempt_result.error;
    return is_success && !(error && error_code_is_retryable(error->code)) ? call->response.body : (Slice){0};
}

static bool may_have_started(const Call *call, bool has_failed) {
    const AttemptResult *attempt = &call->attempt_result;
    bool is_redirected_unprocessed = attempt->location && call->transfer.status > 303;
    return call->transfer.sent_at && !attempt->is_unprocessed && !has_failed && !is_redirected_unprocessed;
}

RemoteJobStatus remote_job_read_status(const Call *call, bool has_failed) {
    const Operation *operation = call->request.operation;
    const RemoteJob *job = operation->started_job ? operation->started_job : operation->polled_job;
    if (!job || (operation->started_job && !may_have_started(call, has_failed)))
        return (RemoteJobStatus){0};
    if (call->engine->options.plan) // which cannot know how long a job takes
        return (RemoteJobStatus){.state = REMOTE_JOB_DONE};
    Slice body = get_success_body(call);
    RemoteJobState state = read_job_state(job, body);
    if (operation->started_job)
        return (RemoteJobStatus){state ? state : REMOTE_JOB_RUNNING, read_job_id(call, body, job->id)};
    // A poll by URL has no arguments.
    char *id = read_job_id(call, slice_from_buffer(call->reuse.arguments), job->argument);
    return (RemoteJobStatus){state, id ? id : read_job_id(call, body, job->id)};
}
