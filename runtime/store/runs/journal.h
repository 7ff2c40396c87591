// A run's journal: the result of each of its calls.
//
// A run has executions: the first, and one for each resume. Calls with the same key are replayed in the order
// in which their task made them, or else in which any task did, so a script may be edited, and `map` may
// process its items in another order.
#pragma once

#include "base/hash.h"
#include "config/provider.h"
#include "store/cache/stored_response.h"
#include "store/runs/unreplayed_calls.h"

typedef struct Journal Journal;

typedef enum {
    JOURNAL_NEW,
    JOURNAL_RESUME, // replays final entries, and appends new entries for the other calls
    JOURNAL_REPLAY, // replays every entry, and appends nothing
} JournalMode;

// `execution` counts from 1. For a replay it is the run's last execution.
Journal *journal_open(Store *store, int64_t run, int64_t execution, JournalMode mode, Error **error);
void journal_close(Journal *journal);

JournalMode journal_get_mode(const Journal *journal);

// False for a run that began under store format 2 or export format 1. All its tasks have the id 0.
bool journal_has_task_ids(const Journal *journal);
#define NO_TASK_IDS_ATTRIBUTE "no task ids"

// A reference to an entry of an earlier execution.
typedef struct {
    int64_t number; // counts the run's calls in the order in which they ended
    Duration
        elapsed; // from the start of its execution to the call's end; 0 unless that execution was the last
    bool was_cancelled;
    bool has_foreign_key;     // its response has a token that only another machine can unseal
    bool has_ephemeral_token; // its response has a token that a resume requests again
    bool has_secrets;         // its key or its credential id was derived from a secret
} JournalEntryRef;

// Consumes the next unused entry that has this `key`, `credential_id` and `task`. False if there is none.
bool journal_take_task_entry(Journal *journal, Hash key, uint32_t credential_id, TaskId task,
                             JournalEntryRef *entry_ref);

// The same for an entry of any task.
//
// `credential_id` identifies the credential that the script passed to the call. The credential may have been
// replaced since, so if no entry has this id, an entry with another id matches, unless that id was passed to
// journal_expect_credential.
bool journal_take_entry(Journal *journal, Hash key, uint32_t credential_id, JournalEntryRef *entry_ref);
void journal_expect_credential(Journal *journal, uint32_t credential_id);
bool journal_has_credential_ids(const Journal *journal);

// Whether an entry's `keyed_by` is this process's key or, with `by_another_key`, any other.
bool journal_has_keyed_entries(const Journal *journal, bool by_another_key);

// Whether an entry of an earlier execution has not been consumed yet.
bool journal_has_unreplayed_entries(const Journal *journal);

// The entries with side effects from earlier executions that this execution has not consumed.
UnreplayedCalls *journal_get_unreplayed_calls(Journal *journal);

// A resume normally sends a call again if it failed transiently. Once a side effect has followed the failure,
// the failure is replayed instead, since the side effect may depend on it: journal_pin_failures marks that,
// inside a transaction. journal_unpin_failures undoes it for a run that has failed, which only a retry can
// repair.
void journal_pin_failures(Journal *journal);
void journal_unpin_failures(Store *store, int64_t run);

// How often journal_unpin_failures has been called for the run.
int64_t journal_get_retry_count(const Journal *journal);

// Whether the script has met a transient failure, in this execution or as a pinned one.
bool journal_has_transient_failure(const Journal *journal);

// Whether the script has met what an uninterrupted run would not: an interrupt, or a call that a quota or
// --offline prevented. What it does from then on is not part of the run that a resume continues.
bool journal_is_stopping(const Journal *journal);
void journal_set_stopping(Journal *journal);

typedef struct {
    // The `key` of a call that holds a secret is made with the SealKey whose id is `keyed_by`. A process that
    // lacks that SealKey finds the entry by `portable_key` in a resume, and by `replay_key` in a replay.
    Hash key;
    int64_t keyed_by;  // or 0
    Hash portable_key; // of the call with its secrets blinded
    Hash replay_key;   // of the call with its secrets masked
    uint32_t credential_id;
    TaskId task;
    uint64_t serial; // counts the execution's calls in the order in which they started
    const char *provider;
    const char *operation;
    Slice arguments; // for display: the JSON of the arguments, or the method and the URL
    const char *source;
    int64_t account_id; // see journal_compute_account_id
    const char *cost;   // a JSON object of amounts by limit
    const char *waits;  // the items of a JSON array
    Time started_at;
    Time ended_at;
    Duration age; // of the response
    Duration elapsed;
    int attempts;
    bool is_final;         // a resume must not make this call again
    bool has_side_effects; // it is not idempotent, and the server may have run it
    Slice request_body;    // the start of it, for such a call by URL

    // Exactly one is set.
    StoredResponse *response;
    Error *error;
} JournalEntry;

// Hashes the provider's URL and account, since another project may use the same name for another provider.
int64_t journal_compute_account_id(const Provider *provider);

// The number of its last entry.
int64_t journal_get_length(const Journal *journal);

// The total size of the response bodies that this execution has added.
size_t journal_get_added_bytes(const Journal *journal);

// The functions below must be called inside a transaction. No argument may contain a secret in plaintext.

// Returns the entry's number.
int64_t journal_add(Journal *journal, const JournalEntry *entry);
void journal_remove(Journal *journal, int64_t number);

// Fills in `source` (an interned string), `age`, `attempts`, and a `response` or an `error` for the caller to
// free.
void journal_read(Journal *journal, int64_t number, JournalEntry *entry);

// Records that `entry_ref` was replayed for the call with this `serial`. A later replay, which cannot
// distinguish entries that differ only in a secret, then consumes it at the same position.
void journal_record_replay_order(Journal *journal, const JournalEntryRef *entry_ref, uint64_t serial);

// The responses after entry number `after` that have at most `max_size` bytes, and all after
// `any_size_after`.
typedef struct {
    int64_t after;
    size_t max_size;
    int64_t any_size_after;
} ResealRange;

// Calls `reseal` on the headers and the body of each response in `range`, and stores those for which it
// returns true. Returns whether there were any.
typedef bool ResealCallback(void *data, GString *text);
bool journal_reseal(Journal *journal, ResealRange range, ResealCallback *reseal, void *data);

// The mean duration of the operation's recent calls that had one attempt and no wait. 0 if there were none.
Duration journal_get_mean_response_time(Store *store, const char *provider, const char *operation);
