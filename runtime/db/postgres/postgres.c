// The PostgreSQL driver.
//
// As in SQLite, one process writes at a time. Statements are queued until a result is needed, so only a query
// that was not prefetched, and the commit, cost a round trip.
#include "db/postgres/postgres.h"

enum { MAX_UNSENT_BYTES = 4 << 20 };

static bool is_select(const char *sql) {
    return g_str_has_prefix(sql, "SELECT");
}

static Statement *enqueue_statement(Postgres *postgres, const char *sql, const Value *values) {
    if (postgres->unsent_bytes > MAX_UNSENT_BYTES)
        pg_flush_statements(postgres, false);
    postgres->has_written |= !is_select(sql);
    return g_rc_box_acquire(pg_queue_statement(postgres, sql, values));
}

// NULL if the query was not prefetched.
static Statement *find_prefetched(Postgres *postgres, const char *sql, const Value *values) {
    if (!g_hash_table_size(postgres->prefetched))
        return NULL;
    g_autoptr(Statement) key = statement_new(&postgres->address.pq, sql, values);
    return g_hash_table_lookup(postgres->prefetched, key);
}

static void prefetch_query(Store *store, const char *sql, const Value *values) {
    Postgres *postgres = postgres_from_store(store);
    if (!find_prefetched(postgres, sql, values))
        g_hash_table_add(postgres->prefetched, enqueue_statement(postgres, sql, values));
}

static bool returns_rows(const char *sql) {
    return is_select(sql) || g_str_has_prefix(sql, "WITH") || strstr(sql, "RETURNING");
}

static void *start_query(Store *store, const char *sql, const Value *values) {
    Postgres *postgres = postgres_from_store(store);
    Statement *statement = returns_rows(sql) ? find_prefetched(postgres, sql, values) : NULL;
    if (!statement)
        return enqueue_statement(postgres, sql, values);
    g_hash_table_steal(postgres->prefetched, statement);
    return statement;
}

static int64_t insert_row(Store *store, const char *sql, const Value *values) {
    g_autofree char *returning = g_strconcat(sql, " RETURNING id", NULL);
    return rows_consume_integer(store_query_values(store, g_intern_string(returning), values));
}

static bool next_row(Store *store, void *data) {
    Statement *statement = data;
    return (statement->result ||
            (returns_rows(statement->sql) && pg_flush_statements(postgres_from_store(store), false))) &&
           statement_next(statement);
}

static void begin_transaction(Store *store) {
    Postgres *postgres = postgres_from_store(store);
    if (store->is_read_only) {
        pg_queue_statement(postgres, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL);
    } else {
        pg_queue_statement(postgres, "BEGIN", NULL);
        pg_queue_statement(postgres, "LOCK ration_format IN EXCLUSIVE MODE", NULL);
    }
    pg_queue_lease_query(postgres);
}

static void wait_for_begin(Store *store) {
    if (!postgres_from_store(store)->is_open)
        pg_flush_statements(postgres_from_store(store), false);
}

static void disable_idle_timeout(Store *store) {
    pg_queue_statement(postgres_from_store(store), "SET LOCAL idle_in_transaction_session_timeout = 0", NULL);
}

static void reset_transaction(Postgres *postgres) {
    g_ptr_array_set_size(postgres->unsent, 0);
    g_hash_table_remove_all(postgres->prefetched);
    g_clear_pointer(&postgres->lease_query, statement_unref);
    postgres->unsent_bytes = 0;
    postgres->is_open = postgres->has_written = false;
}

// Every commit is durable, since clients that outlive a server crash continue to rely on their commits.
static void commit_transaction(Store *store) {
    Postgres *postgres = postgres_from_store(store);
    if (store->must_notify)
        pg_queue_statement(postgres, "SELECT pg_notify(?1, '')", VALUES(TEXT(postgres->address.schema)));
    bool is_empty = !postgres->is_open && !postgres->has_written && !store->must_notify;
    if (is_empty || pg_flush_statements(postgres, true))
        reset_transaction(postgres);
}

static void roll_back_transaction(Store *store) {
    Postgres *postgres = postgres_from_store(store);
    if (postgres->is_open && !pg_connection_execute(&postgres->connection, "ROLLBACK", NULL))
        pg_connection_close(&postgres->connection);
    reset_transaction(postgres);
}

// VACUUM FULL would block every process. A plain VACUUM only makes the space reusable.
static void compact_store(Store *store, bool shrinks) {
    pg_connection_execute(&postgres_from_store(store)->connection,
                          shrinks ? "VACUUM bodies, cache, journal, notes, runs" : "VACUUM runs", NULL);
}

static const char *get_notification_path(Store *store) {
    return lease_heartbeat_subscribe(postgres_from_store(store)->heartbeat);
}

static void open_store(Store *store, const char *location) {
    Postgres *postgres = postgres_from_store(store);
    PgConnection *connection = &postgres->connection;
    postgres->unsent = g_ptr_array_new_with_free_func(statement_unref);
    postgres->prefetched = g_hash_table_new_full(statement_hash, statement_equal, statement_unref, NULL);
    if (!pg_address_parse(&postgres->address, location, &store->failure))
        return;
    store->name = g_strdup(postgres->address.name);
    *connection =
        (PgConnection){&postgres->address, store->peers.own_id, STORE_DEFAULT_TIMEOUT, pg_should_continue,
                       postgres,           .wakeup_fd = -1};
    if (!pg_connect(postgres))
        return;
    int64_t version = pg_migrate(connection);
    if (!version)
        fail(&store->failure, ERROR_STORE_FAILED, "cannot open the store %s: %s", store->name,
             connection->error_message);
    if (store_check_version(store, version))
        pg_register_peer(postgres);
}

static void close_store(Store *store) {
    Postgres *postgres = postgres_from_store(store);
    roll_back_transaction(store);
    pg_unregister_peer(postgres);
    pg_connection_clear(&postgres->connection);
    g_ptr_array_unref(postgres->unsent);
    g_hash_table_unref(postgres->prefetched);
    pg_address_clear(&postgres->address);
}

const Driver POSTGRES_DRIVER = {
    .is_shared = true,
    .size = sizeof(Postgres),
    .open = open_store,
    .close = close_store,
    .begin = begin_transaction,
    .commit = commit_transaction,
    .roll_back = roll_back_transaction,
    .compact = compact_store,
    .wait_for_begin = wait_for_begin,
    .prefetch = prefetch_query,
    .disable_idle_timeout = disable_idle_timeout,
    .insert = insert_row,
    .query = start_query,
    .next_row = next_row,
    .end_statement = statement_unref,
    .get_column_name = statement_get_column_name,
    .get_kind = statement_get_kind,
    .get_integer = statement_get_integer,
    .get_text = statement_get_text,
    .get_bytes = statement_get_bytes,
    .is_peer_alive = pg_is_peer_alive,
    .get_peer_pid = pg_get_peer_pid,
    .get_notification_path = get_notification_path,
};
