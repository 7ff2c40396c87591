// Declarations shared by the PostgreSQL driver's files: postgres.c implements transactions, pg_peers.c
// leases, and pg_pipeline.c sends statements and recovers from connection failures.
#pragma once

#include "db/driver.h"
#include "db/postgres/lease_heartbeat.h"
#include "db/postgres/pg_schema.h"

typedef struct {
    Store store;
    PgAddress address;
    PgConnection connection;

    // State of the current transaction.
    GPtrArray *unsent; // of Statement
    size_t unsent_bytes;
    GHashTable *prefetched;
    Statement *lease_query; // see pg_queue_lease_query
    bool is_open;           // the server has executed part of it
    bool has_written;
    int64_t commit_sequence; // of its commit, once that is in `unsent`; else 0
    int64_t last_commit_sequence;

    // On the monotonic clock.
    Duration unreachable_since; // or 0
    Duration timed_out_at;      // or 0
    Duration reconnected_at;    // or 0

    LeaseHeartbeat *heartbeat;
    Duration lease_ttl;
    char *pid_namespace_id;
    bool has_lost_lease;

    ClockOffsetEstimate clock_offset;
} Postgres;

static inline Postgres *postgres_from_store(Store *store) {
    return (Postgres *)store;
}

// pg_pipeline.c

// Adds a statement to `unsent`, which owns it.
Statement *pg_queue_statement(Postgres *postgres, const char *sql, const Value *values);

// Sends all of `unsent` and waits for the results. False if the store has failed.
bool pg_flush_statements(Postgres *postgres, bool commits);

// Opens the first connection, retrying until the wait handler's timeout. False if the store has failed.
bool pg_connect(Postgres *postgres);

// The connection's `should_continue` callback.
bool pg_should_continue(void *postgres);

// pg_peers.c

// Acquires a lease, and reads the database's time.
void pg_register_peer(Postgres *postgres);
void pg_unregister_peer(Postgres *postgres);

// Queues `lease_query`, which selects the database's time and every peer's lease.
void pg_queue_lease_query(Postgres *postgres);

// Updates `clock_offset` from the first column of `result`. `sent_at` is the clock_get_uptime at which the
// query was sent.
void pg_record_time_sample(Postgres *postgres, Statement *result, Duration sent_at);

// Positions the executed `lease_query` at the row of `peer`. False if it has no lease.
bool pg_seek_peer_row(Postgres *postgres, int64_t peer);

bool pg_is_peer_alive(Store *store, int64_t peer);
pid_t pg_get_peer_pid(Store *store, int64_t peer);
