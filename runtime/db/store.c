// The driver-independent part of the store: opening, transactions and row access.
#include <inttypes.h>

#include "base/system/suspend.h"
#include "db/driver.h"
#include "db/migrations.h"

char *store_get_local_location(void) {
    return g_build_filename(g_get_user_state_dir(), "ration", "ration.db", NULL);
}

char *store_get_default_location(void) {
    const char *configured = g_getenv("RATION_STORE");
    return configured && *configured ? g_strdup(configured) : store_get_local_location();
}

// A mistyped URL must not become a file, with its own ledger and a password in its name.
bool store_is_url(const char *location) {
    return strstr(location, ":/") || strstr(location, "password=") || g_str_has_prefix(location, "postgres:");
}

Store *store_open(const char *location, Error **error) {
    return store_open_with(location, (StoreOpenOptions){0}, error);
}

Store *store_open_with(const char *location, StoreOpenOptions options, Error **error) {
    const Driver *driver = store_is_url(location) ? &POSTGRES_DRIVER : &SQLITE_DRIVER;
    Store *store = g_malloc0(driver->size);
    *store = (Store){driver, .peers = {store, peers_generate_id()}, .wait_handler = options.wait_handler};
    suspend_defer();
    driver->open(store, location);
    suspend_allow();
    store->wait_handler = (StoreWaitHandler){.timeout = STORE_DEFAULT_TIMEOUT};
    if (store->lost_commits_error && !options.allows_lost_commits)
        store_fail(store, error_copy(store->lost_commits_error));
    if (store->failure) {
        error_propagate(error, g_steal_pointer(&store->failure));
        g_clear_pointer(&store, store_close);
    }
    return store;
}

void store_close(Store *store) {
    suspend_defer();
    store->driver->close(store);
    suspend_allow();
    error_free(store->failure);
    error_free(store->lost_commits_error);
    g_clear_pointer(&store->saved_bodies, g_hash_table_unref);
    g_free(store->name);
    g_free(store);
}

const Error *store_get_lost_commits_error(const Store *store) {
    return store->lost_commits_error;
}

bool store_accept_lost_commits(Store *store, Error **error) {
    store_begin(store);
    if (store->lost_commits_error && !store->failure)
        store->driver->accept_lost_commits(store);
    g_clear_pointer(&store->lost_commits_error, error_free);
    return store_commit(store, true, error);
}

const char *store_get_name(const Store *store) {
    return store->name;
}

SealKey *store_get_seal_key(Store *store) {
    store->seal_key.is_ephemeral =
        g_str_equal(store->name, STORE_IN_MEMORY) || g_str_equal(store->name, STORE_TEMPORARY);
    return &store->seal_key;
}

bool store_is_shared(const Store *store) {
    return store->driver->is_shared;
}

Peers *store_get_peers(Store *store) {
    return &store->peers;
}

void store_set_wait_handler(Store *store, StoreWaitHandler handler) {
    store->wait_handler = handler;
}

void store_fail(Store *store, Error *error) {
    if (store->failure)
        error_free(error);
    else
        store->failure = error;
}

const Error *store_get_error(const Store *store) {
    return store->failure;
}

bool store_is_transient_error(const Error *failure) {
    return failure && failure->code == ERROR_STORE_FAILED && failure->retry_after;
}

bool store_check_version(Store *store, int64_t version) {
    if (version > g_strv_length((char **)MIGRATIONS))
        store_fail(store, error_new(ERROR_STORE_FAILED,
                                    "the store %s has format %" PRId64
                                    ", which only a newer Ration can read; upgrade this one",
                                    store->name, version));
    return !store->failure;
}

static void begin_transaction(Store *store, bool is_read_only) {
    if (store->transaction_depth++)
        return;
    suspend_defer();
    store->is_read_only = is_read_only;
    store->transaction_id++;
    store->must_be_durable = store->must_notify = false;
    store->last_allocated_id = 0;
    g_clear_pointer(&store->saved_bodies, g_hash_table_unref);
    if (!store->failure)
        store->driver->begin(store);
}

void store_begin(Store *store) {
    begin_transaction(store, false);
}

void store_begin_reading(Store *store) {
    begin_transaction(store, true);
}

bool store_commit(Store *store, bool durable, Error **error) {
    store->must_be_durable |= durable;
    if (--store->transaction_depth)
        return !store->failure || error_propagate(error, error_copy(store->failure));
    if (!store->failure)
        store->driver->commit(store);
    if (store->failure)
        store->driver->roll_back(store);
    suspend_allow();
    return !store->failure || error_propagate(error, g_steal_pointer(&store->failure));
}

void store_require_durable(Store *store) {
    store->must_be_durable = true;
}

void store_notify_after_commit(Store *store) {
    store->must_notify = true;
}

void store_wait_for_begin(Store *store) {
    if (store->driver->wait_for_begin && !store->failure)
        store->driver->wait_for_begin(store);
}

void store_disable_idle_timeout(Store *store) {
    if (store->driver->disable_idle_timeout && !store->failure)
        store->driver->disable_idle_timeout(store);
}

void store_compact(Store *store, bool shrinks) {
    suspend_defer();
    store->driver->compact(store, shrinks);
    suspend_allow();
}

uint64_t store_get_transaction_id(const Store *store) {
    return store->transaction_id;
}

Rows store_query_values(Store *store, const char *sql, const Value *values) {
    return (Rows){store, store->failure ? NULL : store->driver->query(store, sql, values)};
}

void store_prefetch_values(Store *store, const char *sql, const Value *values) {
    if (store->driver->prefetch && !store->failure)
        store->driver->prefetch(store, sql, values);
}

int64_t store_insert_values(Store *store, const char *sql, const Value *values) {
    return store->failure ? 0 : store->driver->insert(store, sql, values);
}

int64_t store_allocate_id(Store *store, const char *max_id_query) {
    if (!store->last_allocated_id)
        store->last_allocated_id = store_execute_plain(store, max_id_query);
    return ++store->last_allocated_id;
}

bool rows_next(Rows *rows) {
    return !rows->store->failure && rows->store->driver->next_row(rows->store, rows->statement);
}

int64_t rows_get_integer(const Rows *rows, int column) {
    return rows->store->driver->get_integer(rows->statement, column);
}

const char *rows_get_text(const Rows *rows, int column) {
    return rows->store->driver->get_text(rows->statement, column);
}

Slice rows_get_bytes(const Rows *rows, int column) {
    return rows->store->driver->get_bytes(rows->statement, column);
}

const char *rows_get_column_name(const Rows *rows, int column) {
    return rows->store->driver->get_column_name(rows->statement, column);
}

Value rows_get_value(const Rows *rows, int column) {
    ValueKind kind = rows->store->driver->get_kind(rows->statement, column);
    return kind == VALUE_INTEGER ? INTEGER(rows_get_integer(rows, column))
           : kind == VALUE_TEXT  ? TEXT(rows_get_text(rows, column))
           : kind == VALUE_BYTES ? BYTES(rows_get_bytes(rows, column))
                                 : (Value){.kind = VALUE_NULL};
}

void rows_end(Rows *rows) {
    if (rows->statement)
        rows->store->driver->end_statement(g_steal_pointer(&rows->statement));
}

int64_t rows_consume_integer(Rows rows) {
    int64_t integer = rows_next(&rows) ? rows_get_integer(&rows, 0) : 0;
    rows_end(&rows);
    return integer;
}
