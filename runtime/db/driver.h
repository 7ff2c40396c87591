// The interface between store.c and a database driver. A driver's own struct begins with a Store.
#pragma once

#include "db/query.h"

typedef struct Driver Driver;

struct Peers {
    Store *store;
    int64_t own_id;
};

struct Store {
    const Driver *driver;
    char *name; // for messages: the location without any password
    Peers peers;
    Clock *clock; // or NULL
    StoreWaitHandler wait_handler;
    Error *lost_commits_error; // see store_get_lost_commits_error

    int transaction_depth; // of nested transactions
    uint64_t transaction_id;
    bool is_read_only, must_be_durable, must_notify;
    int64_t last_allocated_id; // see store_allocate_id; 0 until its first call in this transaction
    GHashTable *saved_bodies;  // ids by bytes, of this transaction; see body_save
    Error *failure;
    SealKey seal_key;
};

// A driver reports a failure with store_fail. After one, only `end_statement`, `roll_back` and `close` are
// called.
struct Driver {
    bool is_shared;
    size_t size;
    void (*open)(Store *store, const char *location);
    void (*close)(Store *store);

    void (*begin)(Store *store);
    void (*commit)(Store *store);
    void (*roll_back)(Store *store);
    void (*compact)(Store *store, bool shrinks);
    void (*accept_lost_commits)(Store *store); // in a transaction; NULL if it never detects lost commits

    // These three are NULL for a local database.
    void (*wait_for_begin)(Store *store);
    void (*prefetch)(Store *store, const char *sql, const Value *values);
    void (*disable_idle_timeout)(Store *store);

    int64_t (*insert)(Store *store, const char *sql, const Value *values);
    void *(*query)(Store *store, const char *sql, const Value *values);
    bool (*next_row)(Store *store, void *statement);
    void (*end_statement)(void *statement);
    const char *(*get_column_name)(void *statement, int column); // NULL past the last
    ValueKind (*get_kind)(void *statement, int column);
    int64_t (*get_integer)(void *statement, int column);
    const char *(*get_text)(void *statement, int column);
    Slice (*get_bytes)(void *statement, int column);

    bool (*is_peer_alive)(Store *store, int64_t peer); // never called with this process's id
    pid_t (*get_peer_pid)(Store *store, int64_t peer); // 0 unless it runs on this machine
    const char *(*get_notification_path)(Store *store);
};

extern const Driver SQLITE_DRIVER, POSTGRES_DRIVER;

// Returns a random positive peer id.
int64_t peers_generate_id(void);

// Whether this program can read a store to which `version` MIGRATIONS were applied. If not, fails the store.
bool store_check_version(Store *store, int64_t version);
