// Transactions and queries, for the modules that access the store's tables.
//
// A failure is sticky: after one, statements do nothing and queries return no rows, until store_commit
// reports it and rolls back. So the code between begin and commit needs no checks.
#pragma once

#include "base/slice.h"
#include "db/store.h"

typedef enum { VALUE_END, VALUE_INTEGER, VALUE_TEXT, VALUE_BYTES, VALUE_NULL } ValueKind;

typedef struct {
    ValueKind kind;
    int64_t integer;
    Slice bytes; // borrowed until the statement ends
} Value;

#define INTEGER(number) ((Value){VALUE_INTEGER, .integer = (number)})
#define TEXT(string) ((Value){VALUE_TEXT, .bytes.data = (string)})
#define BYTES(slice) ((Value){VALUE_BYTES, .bytes = (slice)})

// A statement's values.
#define VALUES(...) ((const Value[]){__VA_ARGS__, {0}})
enum { MAX_STATEMENT_VALUES = 40 };

typedef struct {
    Store *store;
    void *statement;
} Rows;

// Begins a write transaction, waiting for the write lock. Within another transaction, it becomes part of that
// one.
void store_begin(Store *store);

// Begins a read-only transaction. It reads a snapshot, and neither waits for nor blocks other transactions.
void store_begin_reading(Store *store);

// Every commit survives a kill. A `durable` one also survives a power failure.
bool store_commit(Store *store, bool durable, Error **error);

// Makes the transaction fail, unless it has already. Takes ownership of `error`.
void store_fail(Store *store, Error *error);

// Lets the transaction idle between statements. A shared store otherwise aborts it after a timeout.
void store_disable_idle_timeout(Store *store);

// These make the next commit durable, and make it notify the peers.
void store_require_durable(Store *store);
void store_notify_after_commit(Store *store);

// Outside a transaction: removes old copies of changed or deleted data from the disk, as far as other
// processes allow. With `shrinks` it also returns free space to the file system, which takes as long as
// copying the store.
void store_compact(Store *store, bool shrinks);

// A number that increases with each of this process's transactions.
uint64_t store_get_transaction_id(const Store *store);

// `sql` must be a string constant, since its address is the key of the prepared statement. The values bind to
// ?1, ?2, ...
#define store_query(store, sql, ...) store_query_values(store, sql, VALUES(__VA_ARGS__))
Rows store_query_values(Store *store, const char *sql, const Value *values);

// Declares that the transaction will probably run this query, and will not change its result before then. A
// shared store sends prefetched queries together, which saves a round trip for each.
#define store_prefetch(store, sql, ...) store_prefetch_values(store, sql, VALUES(__VA_ARGS__))
void store_prefetch_values(Store *store, const char *sql, const Value *values);

// Executes a statement. Returns the first column of its first row, or 0.
#define store_execute(store, sql, ...) rows_consume_integer(store_query(store, sql, __VA_ARGS__))
#define store_execute_plain(store, sql) rows_consume_integer(store_query_values(store, sql, NULL))
int64_t rows_consume_integer(Rows rows);

// Executes an INSERT into a table with an `id` column, and returns the new id.
#define store_insert(store, sql, ...) store_insert_values(store, sql, VALUES(__VA_ARGS__))
int64_t store_insert_values(Store *store, const char *sql, const Value *values);

// Returns the next id after the result of `max_id_query`, which it runs once per transaction. For a single
// table with many inserts, which then need no round trip each.
int64_t store_allocate_id(Store *store, const char *max_id_query);

bool rows_next(Rows *rows);
int64_t rows_get_integer(const Rows *rows, int column);
// These two are valid until the next row.
const char *rows_get_text(const Rows *rows, int column);
Slice rows_get_bytes(const Rows *rows, int column);
Value rows_get_value(const Rows *rows, int column);
// NULL past the last.
const char *rows_get_column_name(const Rows *rows, int column);
void rows_end(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_end)
