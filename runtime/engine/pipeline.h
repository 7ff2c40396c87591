// State shared by the pipeline stages. Each stage is a file:
//
//     journal > prepare > cache > coalesce > dispatch > admit > send > classify > settle > retry > finalize
//                                                         ^-----------------------------------'
//
// engine.c moves calls between the stages in each engine_run_once.
#pragma once

#include "auth/credentials.h"
#include "engine/call.h"
#include "engine/call_metrics.h"
#include "engine/plan.h"
#include "engine/reuse.h"
#include "engine/stages/download.h"
#include "engine/stages/oauth_session.h"
#include "net/rate_limit_headers.h"
#include "net/transfer.h"
#include "request/route.h"

typedef struct AdmissionQueue AdmissionQueue;
typedef struct Rpc Rpc; // engine/mcp/rpc.h

// A call is in one queue at a time, through its `link`.
struct Engine {
    Context *context;
    Loop *loop;
    Ledger *ledger;
    EngineOptions options;
    Config *config;
    Router *router;
    GHashTable *credentials;         // by operation
    GHashTable *oauth_sessions;      // by provider, or NULL
    Transport *transport;            // created at the first send, since TLS initialization is slow
    AdmissionQueue *admission_queue; // holds the calls that wait to be admitted

    GHashTable *servers; // of RemoteServer, by provider; NULL until the first MCP call

    ReuseState reuse;

    ConfirmCallback *confirm; // or NULL
    void *confirm_data;

    GQueue awaiting_confirmation;
    GQueue awaiting_token;
    GQueue backoff_queue; // calls in a delay before their next request
    GQueue in_flight;
    GQueue received; // calls whose transfers have ended, not yet settled
    GQueue finished; // calls whose callbacks have not run

    bool awaits_store; // blocked on the start of a transaction, so polling is safe
    int consecutive_disconnects;
    Error *persist_error; // see engine_get_persist_error
    Duration polled_at;   // by clock_get_uptime
    bool is_loop_lag_low; // little time passed between the last two polls
    Timer slow_check_timer;
    bool has_slow_calls; // admitted calls were not sent within the expected time
    uint64_t calls_started;
    int64_t budget_used; // requests that --max-calls counts
    EngineProgress progress;
};

// One HTTP request of a call: the first, or one that follows a redirect.
typedef struct {
    const Operation *operation; // whose limits and rules apply
    char *method;
    GString *url;  // without the credential
    GString *body; // or NULL
    GStrv caller_headers;
    bool is_cross_origin; // the chain has visited an origin outside the provider's `origins`
    bool is_body_dropped; // by a 303
    Charge *charge;
    const Credentials *credentials;
    Credentials *own_credentials; // owned; NULL if `credentials` is the engine's cached copy
} HttpRequest;

// The classification of one attempt.
typedef struct {
    Error *error;   // NULL for a success or a redirect
    char *location; // of a redirect
    RateLimitHeaders rate_headers;
    const ErrorRule *rule; // that matched the error
    bool is_rpc_failure;   // JSON-RPC or a tool reported an error, which the response body describes
    bool is_unprocessed;   // the server is known not to have executed the request
    bool was_counted;      // by the provider, possibly; set when the attempt is settled
    bool is_final;         // a retry cannot succeed
} AttemptResult;

struct Call {
    Engine *engine;
    CallFinishedCallback *finished; // NULL once its owner has freed it
    void *data;
    GList link;
    GQueue *queue;
    uint64_t serial;

    const Operation *operation; // as requested; a redirect may change that of `request`
    bool is_raw;                // made by URL, so an HTML response is not an error
    bool is_idempotent;
    bool is_write; // never cached or coalesced, even if it is idempotent
    bool is_stopping;
    bool is_confirmed;
    Duration timeout;
    TrimOptions trim;
    Download *download; // or NULL

    Time started_at, ended_at;
    CallReuseState reuse;
    CallMetrics metrics;
    CallOAuthState oauth;

    HttpRequest request;
    Rpc *rpc; // NULL unless it is an MCP call
    int redirect_count;
    int attempts;
    bool charged;
    Transfer transfer;
    AttemptResult attempt_result;
    Timer delay_timer;

    Response response;
    TrimResult trimmed;
    Error *error;
};

static inline bool call_may_have_written(const Call *call) {
    return call->reuse.may_have_side_effects ||
           (call->is_write && call->is_idempotent && (call->attempts || call->redirect_count));
}

// call.c

// Creates a call that is in no queue.
Call *call_new(Engine *engine, const CallRequest *request, CallFinishedCallback *finished, void *data);

// Moves a call to the tail of `queue`. NULL only removes it from its current queue.
void call_move(Call *call, GQueue *queue);

// Finish the call. call_fail takes ownership of `error` and adds the provider, operation, attempt count and
// charge status.
void call_succeed(Call *call);
void call_fail(Call *call, Error *error);

// Trims the response of a finished call and runs its callback, or frees the call if its owner has released
// it.
void call_deliver(Call *call);

// The wall-clock time at which the call's last request was sent.
Time call_get_send_time(const Call *call);

// engine/stages/prepare.c: validates a request and builds its HttpRequest. A call that fails here is not
// charged.
bool prepare_call(Call *call, const CallRequest *request, Error **error);
bool prepare_redirect(Call *call, Error **error);
bool attach_credentials(Call *call, Error **error);
void http_request_clear(HttpRequest *http_request);

// engine/stages/endpoint_check.c: fails, naming the key to set, if the configuration lacks the endpoint of
// the call's operation.
bool check_endpoint_configured(const Call *call, Error **error);

// engine/mcp/dispatch.c: queues a call for admission. An MCP tool call first waits for server discovery and
// argument validation.
void dispatch_call(Call *call);

// engine/stages/admission_queue.c
AdmissionQueue *admission_queue_new(Engine *engine);
void admission_queue_free(AdmissionQueue *queue);
void admission_queue_push(AdmissionQueue *queue, Call *call);

// Requeues a call whose admission was rolled back.
void admission_queue_requeue(AdmissionQueue *queue, Call *call);

// Whether admission_queue_admit_pending might admit a call now.
bool admission_queue_needs_recheck(const AdmissionQueue *queue);

// Inside a ledger transaction: moves the calls that the limits allow to `admitted`, in order of arrival, and
// fails those that would wait longer than `max_wait`.
void admission_queue_admit_pending(AdmissionQueue *queue, GQueue *admitted);

// After the transaction: watches for notifications from other processes, or fails every waiting call with
// `failure`.
void admission_queue_after_commit(AdmissionQueue *queue, const Error *failure);

size_t admission_queue_get_length(const AdmissionQueue *queue);
void admission_queue_describe_waits(const AdmissionQueue *queue, GString *out);

// engine/stages/confirmation.c. confirmation_defer_call returns true if it has moved the call to
// `awaiting_confirmation`, where it stays until confirmation_prompt_pending has prompted for it.
bool confirmation_defer_call(Call *call);
void confirmation_prompt_pending(Engine *engine);

// engine/stages/send.c
void send_calls(Engine *engine, GQueue *admitted);

// Inside a ledger transaction: extends the quota reservations of calls that are slow to connect.
void postpone_slow_calls(Engine *engine);

// After the transaction: moves their send deadlines to match.
void extend_slow_calls(Engine *engine);

// engine/stages/classify.c: sets `attempt_result` for a transfer that has ended and, if the server responded,
// `response`.
void classify_attempt(Call *call);
void attempt_result_clear(AttemptResult *attempt);

// engine/stages/response_error.c: creates the error for an error response. `error_field` is the JSON value
// that matched an error rule, or empty.
Error *response_error_new(const Call *call, ErrorCode code, Slice error_field);

// engine/stages/remote_job.c. `has_failed`: the provider reported that the call failed. The caller frees the
// id.
RemoteJobStatus remote_job_read_status(const Call *call, bool has_failed);

// engine/stages/settle.c, inside a ledger transaction. Returns the pause that a throttling response imposes
// on the call, or 0.
Duration settle_attempt(Call *call);

// engine/stages/retry.c: finishes or resubmits the call after a settled attempt.
void retry_or_finish(Call *call, Duration pause);
Duration retry_compute_backoff(const Engine *engine, const Provider *provider, int attempts);
