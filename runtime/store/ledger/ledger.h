// The ledger: the usage of each limit by every process that shares the store.
//
// Calls are admitted and settled between ledger_begin and ledger_commit, any number at a time. The ledger
// never sleeps: it returns how long a call has to wait.
#pragma once

#include "base/clock.h"
#include "db/store.h"
#include "quota/charge.h"
#include "quota/reported_quota.h"

typedef struct Ledger Ledger;

// Synchronizes `clock` with a shared store: see store_sync_clock.
Ledger *ledger_new(Store *store, Clock *clock);
void ledger_free(Ledger *ledger);

Store *ledger_get_store(Ledger *ledger);

// Attributes later calls to `run`. A job's run may use the capacity reserved for that job.
void ledger_set_run(Ledger *ledger, int64_t run);

void ledger_begin(Ledger *ledger);

// No admitted call may be sent before this succeeds. If it fails, each must be given to ledger_cancel_charge.
bool ledger_commit(Ledger *ledger, Error **error);
void ledger_cancel_charge(Ledger *ledger, const Charge *charge);

// Why a call was not admitted. Of several causes, the one with the longest wait.
typedef struct {
    const Limit *limit; // NULL for a pause that is not about one limit
    bool is_pause;
    bool is_unknown;          // a balance that has yet to be set
    bool exceeds_max;         // the call needs more than the limit's maximum
    bool is_for_value;        // a call with another distinct value might be admitted
    bool may_shorten;         // `wait` assumes the maximum latency for calls in flight
    const char *reserved_for; // the job, if only its reservation blocks the call; else NULL
    ErrorCode code;
    Duration wait;         // 0: until a call in flight ends. FOREVER: waiting will not help.
    Time opens_at;         // by the provider's clock
    int64_t blocking_peer; // another peer that has calls in flight under `limit`, or 0

    // If remote jobs use the slots, `wait` lasts until their deadline, and a poll may end it at any time.
    const char *job;        // the id of one, empty if that is not known; else NULL
    Duration job_idle_time; // the time since one was last started or polled
} AdmissionDenial;

// Charges every limit, or none. After a denial, another process that releases quota early notifies its peers.
bool ledger_admit(Ledger *ledger, Charge *charge, AdmissionDenial *denial);

// Extends the charge of a call whose send is delayed, so that it may arrive as late as the monotonic time
// `arrives_by`. False if the previous `arrives_by` has passed.
bool ledger_postpone(Ledger *ledger, Charge *charge, Duration arrives_by);

// The pause that a throttling response requests.
typedef struct {
    ErrorCode code;
    const Limit *limit;    // pauses only the calls that this covers
    bool is_for_operation; // or only this operation
    Duration wait;         // 0: until the limit's window ends or, without one, the day in UTC
} Throttle;

typedef enum { REMOTE_JOB_NONE, REMOTE_JOB_RUNNING, REMOTE_JOB_DONE, REMOTE_JOB_FAILED } RemoteJobState;

// The status of the remote job that a call starts or polls. A job that may have started counts as running.
typedef struct {
    RemoteJobState state;
    char *id; // NULL if it is not known
} RemoteJobStatus;

// The outcome of an admitted call. `sent_at` and `responded_at` are on the monotonic clock.
typedef struct {
    Duration sent_at;      // 0 if it was never sent
    Duration responded_at; // 0 if no response began
    Time date;             // the Date header of a live response, or 0
    bool is_free;
    Duration counts_in_windows_below; // a free call still counts in provider-wide windows shorter than this
    bool refunds_credits;
    RateReport report;
    bool is_throttled;
    Throttle throttle;
    RemoteJobStatus job;
} Settlement;

typedef struct {
    bool is_charged;           // part of the charge was not refunded
    Duration pause;            // caused by a throttling response
    const Limit *throttled_by; // if that is known
} SettlementResult;

SettlementResult ledger_settle(Ledger *ledger, Charge *charge, const Settlement *settlement);

// After a commit failed with a transient error: repeats its settlements in the current transaction.
void ledger_retry_settlements(Ledger *ledger);

// Each function below runs its own transaction.

typedef struct {
    const Limit *limit;
    bool is_known; // else it is a balance that has yet to be set, and the counts mean nothing
    int64_t max;   // the server's, once it has been learned
    int64_t used;
    int64_t remaining;
    Time resets_at;           // when units are next released; 0 if that does not depend on time
    Time paused_until;        // 0 unless a throttling response paused the calls that it covers
    int64_t reserved;         // the part of `remaining` that is reserved for other jobs
    const char *reserved_for; // one of those jobs
    int64_t counter;          // its id in the store
    Time now;                 // in the ledger's time
} LimitStatus;

// Appends a LimitStatus for each of the provider's limits, and one for SERVER_LIMIT if it has a reset time or
// a pause.
bool ledger_get_status(Ledger *ledger, const Provider *provider, GArray *statuses, Error **error);

bool ledger_set_remaining(Ledger *ledger, const Provider *provider, const Limit *limit, int64_t remaining,
                          Error **error);

// A limit's usage before a quota sync request.
typedef struct {
    int64_t used; // by calls that the provider has certainly counted
    Time window_end;
} UsageSnapshot;

bool ledger_snapshot_usage(Ledger *ledger, const Provider *provider, const Limit *limit,
                           UsageSnapshot *snapshot, Error **error);

// The usage that the provider reported. A missing value is negative; `remaining` or `used` is present.
typedef struct {
    int64_t remaining;
    int64_t used;
    int64_t max;
} UsageReport;

// Sets the remaining quota from `report`, minus the usage since `snapshot`.
bool ledger_apply_usage_report(Ledger *ledger, const Provider *provider, const Limit *limit,
                               UsageSnapshot snapshot, UsageReport report, Error **error);

// Removes the provider's pauses, and clears the remaining quota that its headers reported.
bool ledger_unpause(Ledger *ledger, const Provider *provider, Error **error);
