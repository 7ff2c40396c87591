// Sends a transaction's statements to PostgreSQL, and determines their outcome if the connection breaks.
#include "base/system/suspend.h"
#include "db/postgres/postgres.h"

#define RETRY_INTERVAL (200 * MILLISECOND)
#define POLL_INTERVAL (20 * MILLISECOND)

// After a timeout, operations fail immediately for this long, so that the process can exit without waiting
// again.
#define FAIL_FAST_DURATION (SECOND / 2)

// A server that does not respond may only be blocked by another process's long transaction.
#define MIN_READ_TIMEOUT (30 * SECOND)

Statement *pg_queue_statement(Postgres *postgres, const char *sql, const Value *values) {
    Statement *statement = statement_new(&postgres->address.pq, sql, values);
    g_ptr_array_add(postgres->unsent, statement);
    postgres->unsent_bytes += sizeof *statement + statement->values->len;
    return statement;
}

bool pg_should_continue(void *data) {
    Postgres *postgres = data;
    const StoreWaitHandler *handler = &postgres->store.wait_handler;
    const char *outage = postgres->unreachable_since ? postgres->connection.error_message : NULL;
    if (outage)
        suspend_yield(); // the connection that held any lock is gone
    return !handler->should_continue || handler->should_continue(handler->data, outage);
}

static bool fail_with_lost_lease(Postgres *postgres) {
    postgres->has_lost_lease = true;
    store_fail(&postgres->store,
               error_new(ERROR_STORE_FAILED,
                         "this process could not reach the store %s for over %s and has lost its lease, "
                         "so it can no longer spend or write; another may have taken over its work",
                         postgres->store.name, duration_format(postgres->lease_ttl).text));
    return false;
}

static bool fail_with_sql_error(Postgres *postgres) {
    if (g_str_equal(postgres->connection.sqlstate, PG_NO_LEASE))
        return fail_with_lost_lease(postgres);
    store_fail(&postgres->store, error_new(ERROR_STORE_FAILED, "cannot use the store %s: %s",
                                           postgres->store.name, postgres->connection.error_message));
    return false;
}

static bool fail_unreachable(Postgres *postgres) {
    Duration waited = postgres->timed_out_at - postgres->unreachable_since;
    Error *failure = error_new(ERROR_STORE_FAILED, "cannot reach the store %s", postgres->store.name);
    if (waited >= SECOND)
        error_append(failure, ", after trying for %s", duration_format(waited - waited % SECOND).text);
    error_append(failure, ": %s", postgres->connection.error_message);
    store_fail(&postgres->store, failure);
    return false;
}

static bool wait_before_retry(Postgres *postgres) {
    for (Duration slept = 0; slept < RETRY_INTERVAL; slept += POLL_INTERVAL) {
        if (g_get_monotonic_time() - postgres->unreachable_since >= postgres->store.wait_handler.timeout ||
            !pg_should_continue(postgres))
            return false;
        g_usleep(POLL_INTERVAL);
    }
    return true;
}

static bool reconnect(Postgres *postgres, Duration last_contact) {
    if (postgres->timed_out_at && g_get_monotonic_time() - postgres->timed_out_at < FAIL_FAST_DURATION)
        return fail_unreachable(postgres);
    bool is_first_attempt = !postgres->unreachable_since;
    if (is_first_attempt)
        postgres->unreachable_since = last_contact;
    for (; is_first_attempt || postgres->timed_out_at || wait_before_retry(postgres);
         is_first_attempt = false) {
        if (pg_connection_open(&postgres->connection)) {
            postgres->reconnected_at = g_get_monotonic_time();
            return true;
        }
        if (postgres->timed_out_at)
            break;
    }
    postgres->timed_out_at = g_get_monotonic_time();
    return fail_unreachable(postgres);
}

bool pg_connect(Postgres *postgres) {
    PgConnection *connection = &postgres->connection;
    for (Duration started_at = g_get_monotonic_time(); !pg_connection_open(connection);) {
        if (connection->is_fatal_error)
            return fail(&postgres->store.failure, ERROR_STORE_FAILED, "cannot open the store %s: %s",
                        postgres->store.name, connection->error_message);
        postgres->unreachable_since = started_at;
        if (!wait_before_retry(postgres)) {
            postgres->timed_out_at = g_get_monotonic_time();
            return fail_unreachable(postgres);
        }
    }
    postgres->unreachable_since = 0;
    return true;
}

typedef enum { COMMIT_UNKNOWN, COMMIT_SUCCEEDED, COMMIT_FENCED } CommitOutcome;

// The old connection may still execute this commit, or an earlier one that timed out, so the query also
// fences them: it sets `peers.barred` to the last commit sequence number.
static CommitOutcome resolve_commit_outcome(Postgres *postgres) {
    g_autoptr(Statement) result = pg_connection_query(
        &postgres->connection,
        "WITH own AS (UPDATE peers SET barred = ?2 WHERE id = ?1 RETURNING sealed)"
        " SELECT max(sealed) FROM own",
        VALUES(INTEGER(postgres->connection.peer), INTEGER(postgres->last_commit_sequence)));
    if (!result && postgres->connection.handle)
        fail_with_sql_error(postgres);
    else if (result && !postgres->commit_sequence)
        return COMMIT_FENCED;
    else if (result && statement_get_kind(result, 0) == VALUE_NULL)
        fail_with_lost_lease(postgres);
    else if (result)
        return statement_get_integer(result, 0) == postgres->commit_sequence ? COMMIT_SUCCEEDED
                                                                             : COMMIT_FENCED;
    return COMMIT_UNKNOWN;
}

// Returns whether the statements can simply be sent again.
static bool recover_connection(Postgres *postgres, Duration last_contact) {
    CommitOutcome outcome = COMMIT_UNKNOWN;
    while (outcome == COMMIT_UNKNOWN && !postgres->store.failure && reconnect(postgres, last_contact))
        outcome = resolve_commit_outcome(postgres);
    if (outcome != COMMIT_FENCED || !postgres->is_open)
        return outcome == COMMIT_FENCED;
    // What the transaction has read may have changed since.
    Error *failure = error_new(ERROR_STORE_FAILED,
                               "the connection to the store %s broke, and nothing was changed; try again",
                               postgres->store.name);
    failure->retry_after = SECOND;
    store_fail(&postgres->store, failure);
    return false;
}

// Each commit attempt has its own sequence number.
static PgResultStatus send_queued_statements(Postgres *postgres, bool commits) {
    GPtrArray *unsent = postgres->unsent;
    guint count = unsent->len;
    postgres->commit_sequence = commits && postgres->has_written ? ++postgres->last_commit_sequence : 0;
    if (postgres->commit_sequence)
        pg_queue_statement(postgres, "SELECT seal(?1, ?2)",
                           VALUES(INTEGER(postgres->connection.peer), INTEGER(postgres->commit_sequence)));
    if (commits)
        pg_queue_statement(postgres, "COMMIT", NULL);
    postgres->connection.read_timeout = MAX(postgres->store.wait_handler.timeout, MIN_READ_TIMEOUT);
    PgResultStatus outcome =
        pg_connection_run_pipeline(&postgres->connection, (Statement **)unsent->pdata, unsent->len);
    g_ptr_array_set_size(unsent, (int)count);
    return outcome;
}

bool pg_flush_statements(Postgres *postgres, bool commits) {
    if (postgres->has_lost_lease && !postgres->store.is_read_only)
        return fail_with_lost_lease(postgres);
    PgResultStatus outcome;
    Duration started_at, sent_at;
    do {
        started_at = g_get_monotonic_time();
        sent_at = clock_get_uptime();
        outcome = send_queued_statements(postgres, commits);
    } while (outcome == PG_STATUS_DISCONNECTED && recover_connection(postgres, started_at));

    if (postgres->connection.handle)
        postgres->unreachable_since = postgres->timed_out_at = 0;
    if (outcome == PG_STATUS_SQL_ERROR)
        fail_with_sql_error(postgres);
    if (outcome == PG_STATUS_OK && postgres->lease_query && !postgres->is_open) {
        pg_record_time_sample(postgres, postgres->lease_query, sent_at);
        // The SQL function seal() would reject the transaction, but only after all its work.
        if (!postgres->store.is_read_only && !pg_seek_peer_row(postgres, postgres->connection.peer))
            fail_with_lost_lease(postgres);
    }
    postgres->is_open = postgres->lease_query && outcome != PG_STATUS_DISCONNECTED;
    g_ptr_array_set_size(postgres->unsent, 0);
    postgres->unsent_bytes = 0;
    return !postgres->store.failure;
}
