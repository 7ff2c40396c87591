// The store: one database that all of a user's processes share, or all of a team's. Errors are store_failed.
#pragma once

#include "base/clock.h"
#include "db/peers.h"
#include "secrets/cipher.h"

typedef struct Store Store;

// Both return new strings: the file in the user's state directory; and RATION_STORE, or else that file.
char *store_get_local_location(void);
char *store_get_default_location(void);

// Whether `location` looks like a URL, even a malformed one, and so may contain a password.
bool store_is_url(const char *location);

// A location for a store that lasts only as long as it is open.
#define STORE_IN_MEMORY ":memory:"

// The same for large data: beyond a few megabytes, it spills to an unlinked temporary file.
#define STORE_TEMPORARY ":scratch:"

// `location` is the path of a SQLite file, or a postgres:// URL. Creates the store if necessary, and migrates
// an older one.
Store *store_open(const char *location, Error **error);
void store_close(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_close)

// Its location without any password.
const char *store_get_name(const Store *store);

// The key under which this process seals what it stores there.
SealKey *store_get_seal_key(Store *store);

// Whether it is across a network, where other machines and people can read it.
bool store_is_shared(const Store *store);

Peers *store_get_peers(Store *store);

// Between transactions: if this process has lost its lease, registers it as a new peer, which owns nothing,
// and returns true.
bool store_reacquire_lease(Store *store);

// Synchronizes `clock` with a shared store's time from now on. `clock` must outlive the store's last
// transaction, unless it is replaced with NULL.
void store_sync_clock(Store *store, Clock *clock);

#define STORE_DEFAULT_TIMEOUT (2 * MINUTE)

// How a process waits for the store.
typedef struct {
    Duration timeout; // for a store that is unreachable, or locked by another process
    // Called many times a second; returning false ends the wait with an error. `outage` is why the store
    // cannot be used, or NULL while it is only slow. It must not use the store.
    bool (*should_continue)(void *data, const char *outage);
    void *data;
} StoreWaitHandler;

void store_set_wait_handler(Store *store, StoreWaitHandler handler);

typedef struct {
    StoreWaitHandler wait_handler; // used only while opening
    bool allows_lost_commits;
} StoreOpenOptions;

// Unlike store_open, it can wait for a shared store, and open one that has lost commits.
Store *store_open_with(const char *location, StoreOpenOptions options, Error **error);

// Returns an error if the store has lost durable commits, until the user accepts that. Else NULL.
const Error *store_get_lost_commits_error(const Store *store);
bool store_accept_lost_commits(Store *store, Error **error);

// Within a transaction: waits until a shared store has begun it, which it otherwise does at the first query.
void store_wait_for_begin(Store *store);

// The error that failed the current transaction, or NULL.
const Error *store_get_error(const Store *store);

// Whether `failure` is non-NULL and only a broken connection: the transaction changed nothing, the store is
// reachable again, and the transaction can be retried.
bool store_is_transient_error(const Error *failure);
