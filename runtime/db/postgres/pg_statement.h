// A PostgreSQL statement: a copy of its parameter values and, once executed, its rows. Both use the binary
// format.
#pragma once

#include "db/postgres/pg_address.h"
#include "db/query.h"

typedef struct {
    const Libpq *pq;
    const char *sql; // a string constant, as for store_query

    int value_count;
    Oid types[MAX_STATEMENT_VALUES];
    int lengths[MAX_STATEMENT_VALUES]; // -1 for NULL
    GString *values;                   // concatenated

    PGresult *result; // NULL until the result has arrived
    int row;
} Statement;

// The result is reference-counted. `values` may be NULL.
Statement *statement_new(const Libpq *pq, const char *sql, const Value *values);
void statement_unref(void *statement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statement, statement_unref)

// For a GHashTable.
guint statement_hash(const void *statement);
gboolean statement_equal(const void *one, const void *other);

// The functions below require `result`, and have the signatures that a Driver needs.
bool statement_next(Statement *statement);
const char *statement_get_column_name(void *statement, int column);
ValueKind statement_get_kind(void *statement, int column);
int64_t statement_get_integer(void *statement, int column);
const char *statement_get_text(void *statement, int column);
Slice statement_get_bytes(void *statement, int column);
