// The engine moves calls through the pipeline stages. It does its work only inside engine_run_once.
#pragma once

#include "base/context.h"
#include "config/config.h"
#include "net/loop.h"
#include "store/ledger/ledger.h"
#include "store/runs/journal.h"

typedef struct Engine Engine;
typedef struct Plan Plan;

typedef struct {
    Duration max_wait;      // a call fails if it would wait longer for a limit
    int64_t max_calls;      // counted requests that may be sent; negative for no limit
    bool uses_config_keys;  // messages name those two as ration.yaml keys, not as flags
    bool refresh;           // cache entries from before the run count as stale
    bool disables_retries;  // one attempt per call, to report an outage at once
    bool offline;           // nothing is sent, and stale entries are accepted
    bool allows_divergence; // a resume continues where it would fail with resume_diverged
    bool is_quota_sync;     // the calls query the remaining quota: see engine/sync.h
    Plan *plan;             // makes it a dry run: see engine/plan.h
    // In a sandbox no credential is read, and a request for PATH goes to `sandbox_url`/PROVIDER/PATH. A
    // call to a provider that is not in `mock_providers` fails.
    const char *sandbox_url;
    const char *const *mock_providers;
} EngineOptions;

static inline const char *engine_get_wait_option_name(const EngineOptions *options) {
    return options->uses_config_keys ? "`wait`" : "--wait";
}

#define ENGINE_DEFAULTS ((EngineOptions){.max_wait = 2 * MINUTE, .max_calls = -1})

// All arguments must outlive the engine.
Engine *engine_new(Context *context, Loop *loop, Config *config, Ledger *ledger, EngineOptions options);

// Aborts the transfers in flight, except MCP control requests, and persists every finished call.
void engine_drain(Engine *engine);

// Every call must have been freed.
void engine_free(Engine *engine);

// Later calls are replayed from `journal` and appended to it, according to its mode. NULL disables that. The
// journal must outlive those calls.
void engine_set_journal(Engine *engine, Journal *journal);

// The number of the journal entry that will be replayed next, or 0 if no call waits for one.
int64_t engine_get_next_replayed_entry(const Engine *engine);

// The error that kept a response out of the journal, until a call has failed with it. Else NULL.
const Error *engine_get_persist_error(const Engine *engine);

// Whether the most recent failure had `code` and was replayed from the journal.
bool engine_has_replayed_failure(const Engine *engine, ErrorCode code);

// Returns whether calls of `operation` may consume `amount` of a low-quota limit; if not, they fail with
// `*error`. It runs with no call in flight and no transaction open, so it may block.
typedef bool ConfirmCallback(void *data, const Operation *operation, const LimitStatus *status,
                             int64_t amount, Error **error);
void engine_set_confirm_callback(Engine *engine, ConfirmCallback *confirm, void *data);

// One iteration: polls the event loop, settles and admits calls in one transaction, sends them, and runs the
// callbacks of finished calls. With `may_block` it waits if there is nothing to do. Never call it from a
// callback.
void engine_run_once(Engine *engine, bool may_block);

// For the store's wait handler: polls for responses without blocking, but only while the engine waits for a
// transaction to begin.
void engine_poll_io(Engine *engine);

typedef struct {
    int64_t finished; // calls
    int64_t sent;     // requests, with retries and redirects
    int64_t retried;
    int64_t reused; // calls served by the cache, the journal or an identical call
    int64_t in_flight;
    int64_t waiting;
    Duration wait_time; // with calls waiting and none in flight
} EngineProgress;

EngineProgress engine_get_progress(const Engine *engine);

// Appends what calls are waiting for, such as "acme: minute limit, resumes in 41 s". Several waits are joined
// by "; ". Returns whether there is any.
bool engine_describe_waits(const Engine *engine, GString *out);
