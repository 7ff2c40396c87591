// The quota that a provider's remote jobs use after the requests that started them have ended: slots of a
// concurrency limit, or credits that are refunded if the job fails.
//
// A row is written before its request is sent, since a process that is killed may still have started the job.
#pragma once

#include "store/ledger/counter.h"

// Whether the charge of `operation` on `limit` is transferred to the job that it starts.
bool remote_job_inherits_charge(const Operation *operation, const Limit *limit);

// Fills in `counter->jobs`.
void remote_jobs_load(Counter *counter, Time now);

// Inserts the row of a job that a request of this process is about to start, and returns its id.
int64_t remote_job_insert_pending(Counter *counter, const RemoteJob *kind, int64_t amount, Time now);

// The job will have ended by `until`.
void remote_job_set_deadline(Counter *counter, int64_t row_id, Time until);

// After the request has ended: the first if it started a job, the second if not. `id` is NULL if no response
// supplied it.
void remote_job_confirm(Counter *counter, int64_t row_id, const char *id, Time now);
void remote_job_delete(Counter *counter, int64_t row_id);

// After a poll found the job running, or ended. remote_job_end returns the amount that the job used.
void remote_job_touch(Counter *counter, const RemoteJob *kind, const char *id, Time now);
int64_t remote_job_end(Counter *counter, const RemoteJob *kind, const char *id);

// Deletes the least recently updated jobs, until `amount` units are released or no job remains.
void remote_jobs_evict(Counter *counter, int64_t amount, Time now);
