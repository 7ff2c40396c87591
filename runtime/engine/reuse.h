// The stages that reuse responses so that no call is charged twice: engine/stages/journal_stage.c,
// engine/stages/coalesce.c and engine/stages/cache_stage.c before a call is sent, and
// engine/stages/finalize.c, which passes its result to each of them. Included by pipeline.h.
#pragma once

#include "engine/call.h"
#include "engine/stages/identity.h"
#include "net/file_watch.h"
#include "store/cache/cache.h"
#include "store/runs/journal.h"

// Per-engine state of these stages.
typedef struct {
    Store *store;
    Time started_at;
    Duration started_monotonic;

    Journal *journal;        // or NULL
    GSequence *replay_queue; // calls to replay, in journal order
    Timer replay_timer;
    ErrorCode replayed_error_code;
    bool is_last_failure_replayed; // no new call has failed since

    EphemeralTokens *ephemeral_tokens; // or NULL
    bool has_loaded_credentials;       // those of all providers are registered as secrets
    int64_t rescanned_until;           // see sanitize_journal
    int rescan_count;

    GArray *removed_intents; // numbers of the intent entries that this transaction removes

    GQueue deferred;        // new calls that wait for a resumed run to replay the others
    GQueue pending_lookup;  // not yet looked up in the cache
    GQueue pending_persist; // finished, but not yet stored

    GHashTable *leaders;     // calls that an identical one may join, by `key.variant`
    GQueue recent_responses; // for calls that differ only in `trim`; newest last
    size_t recent_bytes;

    GQueue awaiting_peer_fetch; // calls whose cache entry another process is fetching
    Timer peer_fetch_timer;
    FileWatch *notification_watch;
    bool has_warned_of_stale;
} ReuseState;

// Per-call state of these stages.
typedef struct {
    GString *arguments; // as the caller gave them
    bool refreshes;

    Identity *identity; // or NULL
    TaskId task, parent_task;
    GSequenceIter *replay_queue_node;
    JournalEntryRef entry_ref;
    int64_t intent;       // the write-ahead entry while the outcome is unknown, or 0
    bool has_taken_entry; // `entry_ref` is set, even if the call must be sent again
    bool is_replayed;
    bool is_foreign;            // its journal entry has a token that only another machine can decrypt
    bool may_have_side_effects; // it is not idempotent, and one of its requests may have run

    CacheKey key;
    CacheKey format_2_key;       // the same, not blinded: only to find what store format 2 has cached
    GString *cache_arguments;    // with the defaults, if the cache policy looks at one
    uint64_t lookup_transaction; // of the last cache lookup
    uint64_t prefetch_transaction;
    bool has_key;
    bool has_fetch_lock;
    StoredResponse *cached_response;        // the cache entry, or NULL
    struct curl_slist *conditional_headers; // the headers that revalidate `cached_response`

    GQueue followers;
    bool is_joined; // it shares the result of an identical call

    StoredResponse *stored_response; // owns the response bytes, unless they are in the call's transfer
} CallReuseState;

// engine/stages/journal_stage.c

// Computes the call's identity and looks it up in the journal. Returns true if the call is queued for replay,
// or has failed because a replay has no entry for it.
bool journal_try_replay(Call *call, const CallRequest *request);

// For a new call of a resume: queues it for replay from the entry of another task. Returns false if there is
// none.
bool journal_try_replay_from_any_task(Call *call);

// Whether a prepared call can be sent twice without side effects.
bool call_is_repeatable(const Call *call);

// Appends a prepared call's arguments for display to `arguments` and, for a call by URL that is not
// repeatable, the start of its body to `body`. Secrets are masked.
void call_describe_arguments(const Call *call, GString *arguments, GString *body);

// For a prepared call: fails if its journal entry cannot be decrypted here and the call is not repeatable.
bool journal_check_resend(const Call *call, Error **error);

// Call when the script is idle. Returns whether a queued call is due for replay; if the next is due later,
// starts a timer for it.
bool journal_poll_replay(Engine *engine);

// Inside a transaction.
void journal_replay_next(Engine *engine);
void journal_on_admitted(Call *call);
void journal_on_settled(Call *call);
void journal_on_finished(Call *call, StoredResponse *response);
void journal_redo_intent_removals(Engine *engine); // after a rollback

// After the transaction. journal_on_admission_rollback is for an admitted call whose transaction was rolled
// back.
void journal_on_admission_rollback(Call *call);
void journal_after_commit(Engine *engine);

// engine/stages/deferral.c

// Moves a prepared call to `pending_lookup`, or to `deferred` while a resumed run has calls left to replay.
void deferral_submit_call(Call *call);

// Call when the script is idle. Once `replay_queue` is empty, replays, fails or releases the deferred calls.
void deferral_release_calls(Engine *engine);

// engine/stages/coalesce.c

// If the call's `offset` is the `next_offset` of a recent response, finishes the call with that response and
// returns true.
bool coalesce_try_continue(Call *call);

// Returns true if the call shares the response of an identical call, now or when that finishes. Otherwise an
// idempotent call that does not write becomes the leader for its key.
bool coalesce_try_join(Call *call);
void coalesce_on_finished(Call *call);

// For a call whose trimmed response has a `next_offset`: retains the response for the call that passes that
// offset.
void coalesce_retain_for_continuation(Call *call);

// After a write to a provider: prevents later calls from sharing the response of an earlier one.
void coalesce_invalidate_all(ReuseState *reuse);

// engine/stages/cache_stage.c

void cache_make_key(Call *call);

// Whether `refresh` or `cache: never` requires a response to a request that is sent after the call started.
bool cache_forbids_reuse(Call *call);

// Whether the headers of its response decide if an identical call may reuse that response.
bool cache_depends_on_headers(const Call *call);

// When the call's response goes stale, whether or not it is stored. FOREVER if nothing gives it a lifetime.
Time cache_get_expiry(const Call *call, const StoredResponse *response);

// Returns the call's conditional headers followed by `other_headers`, which must outlive the request.
const struct curl_slist *cache_build_request_headers(Call *call, const struct curl_slist *other_headers);

// Inside a transaction. Returns true if the call needs no request: it was served from the cache, was moved to
// `awaiting_peer_fetch`, or failed because the run is offline.
bool cache_try_serve(Call *call);

// On a shared store, prefetches the cache entries of up to `max_count` calls from `link` on. See
// store_prefetch.
void cache_prefetch_calls(const GList *link, guint max_count);

// Repeats cache_try_serve just before admission, since another process may have stored the entry meanwhile.
bool cache_try_serve_at_admission(Call *call);

void cache_on_admitted(Call *call);
void cache_on_settled(Call *call);
bool cache_may_store(const Call *call, const StoredResponse *response);
void cache_on_finished(Call *call, StoredResponse *response);

// If the new response is a 304 whose ETag differs from the cached one, removes the cache entry and returns
// true.
bool cache_evict_on_etag_mismatch(Call *call);

// If the new response is a 304 to `conditional_headers`, finishes the call with the cached response and
// returns true.
bool cache_try_serve_revalidated(Call *call);

// After the transaction: schedules another lookup for the calls in `awaiting_peer_fetch`, or fails them with
// `failure`.
void cache_after_commit(Engine *engine, const Error *failure);

// engine/stages/finalize.c

void reuse_state_init(ReuseState *reuse, Store *store, const Clock *clock);
void reuse_state_clear(ReuseState *reuse);
void call_reuse_state_clear(Call *call);

// Finishes a call with a response that it did not fetch. Takes ownership of `response`.
void call_succeed_with_stored(Call *call, StoredResponse *response, const char *source);

// Returns a new reference to the response of a successful call. It may outlive the call.
StoredResponse *call_share_response(Call *call);

// At the start of a transaction: see store_prefetch.
void prefetch_transaction_reads(Engine *engine);

// Inside a transaction: the first serves, coalesces or dispatches the calls in `pending_lookup`; the second
// stores the results of those in `pending_persist`.
void look_up_pending_calls(Engine *engine);
void finalize_calls(Engine *engine);
