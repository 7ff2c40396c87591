#include "db/postgres/pg_schema.h"

#include "db/migrations.h"

static const char *const BASE_SCHEMA[] = {
    // Its lock is the store's write lock.
    "CREATE TABLE ration_format (version BIGINT NOT NULL)",
    "INSERT INTO ration_format VALUES (0)",

    "CREATE TABLE peers ("
    "  id BIGINT PRIMARY KEY,"
    "  place TEXT NOT NULL," // equal for peers in the same PID namespace
    "  pid BIGINT NOT NULL,"
    "  term BIGINT NOT NULL," // the lease's TTL
    "  renewed_at BIGINT NOT NULL,"
    "  sealed BIGINT NOT NULL DEFAULT 0,"  // the sequence number of its last commit
    "  barred BIGINT NOT NULL DEFAULT 0)", // commits up to this sequence number are fenced

    // Runs last in every write transaction: checks the lease and the fence, and records the commit.
    "CREATE FUNCTION seal(peer BIGINT, number BIGINT) RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
    "  UPDATE peers SET sealed = number, renewed_at = " PG_NOW " WHERE id = peer AND barred < number;"
    "  IF NOT FOUND THEN RAISE 'the lease is lost' USING ERRCODE = '" PG_NO_LEASE "'; END IF;"
    " END $$",

    // Allocates ids as SQLite does. A sequence would leave gaps, and would ignore the ids that store_copy
    // inserts.
    "CREATE FUNCTION next_id(name TEXT) RETURNS BIGINT LANGUAGE plpgsql AS $$ DECLARE free BIGINT; BEGIN"
    "  EXECUTE format('SELECT COALESCE(max(id), 0) + 1 FROM %I', name) INTO free; RETURN free;"
    " END $$",
};

// Rewrites the SQLite types of MIGRATIONS for PostgreSQL.
static const struct {
    const char *pattern, *replacement;
} DIALECT_REWRITES[] = {
    {"(CREATE TABLE (\\w+) [^;]*)INTEGER PRIMARY KEY", "\\1BIGINT PRIMARY KEY DEFAULT next_id('\\2')"},
    {"\\bBLOB\\b", "BYTEA"},
    {"\\bTEXT\\b", "TEXT COLLATE \"C\""},
    {" WITHOUT ROWID", ""},
};

static bool apply_migration(PgConnection *connection, const char *migration) {
    g_autofree char *script = g_strdup(migration);
    for (size_t i = 0; i < G_N_ELEMENTS(DIALECT_REWRITES); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(DIALECT_REWRITES[i].pattern, 0, 0, NULL);
        g_autofree char *previous = script;
        script = g_regex_replace(pattern, previous, -1, 0, DIALECT_REWRITES[i].replacement, 0, NULL);
    }
    g_autofree char *block = g_strconcat("DO $$ BEGIN ", script, " END $$", NULL);
    return pg_connection_execute(connection, g_intern_string(block), NULL);
}

// Negative on a failure.
static int64_t query_integer(PgConnection *connection, const char *sql, const Value *values) {
    g_autoptr(Statement) result = pg_connection_query(connection, sql, values);
    return result ? statement_get_integer(result, 0) : -1;
}

static bool create_base_schema(PgConnection *connection) {
    const char *schema = connection->address->schema;
    g_autoptr(Statement) found = pg_connection_query(
        connection,
        "SELECT count(*), count(relname), count(*) FILTER (WHERE relname = 'ration_format')"
        " FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid WHERE nspname = ?1",
        VALUES(TEXT(schema)));
    if (!found || statement_get_integer(found, 2))
        return found;
    if (statement_get_integer(found, 1)) {
        g_free(connection->error_message);
        connection->error_message = g_strdup_printf(
            "the schema %s holds another program's tables; name a new one with ?schema=NAME", schema);
        return false;
    }
    // IF NOT EXISTS would need the right to create schemas, even to do nothing.
    g_autofree char *create_sql = g_strdup_printf("CREATE SCHEMA \"%s\"", schema);
    bool ok = statement_get_integer(found, 0) ||
              pg_connection_execute(connection, g_intern_string(create_sql), NULL);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(BASE_SCHEMA); i++)
        ok = pg_connection_execute(connection, BASE_SCHEMA[i], NULL);
    return ok;
}

int64_t pg_migrate(PgConnection *connection) {
    static const char SELECT_VERSION[] = "SELECT version FROM ration_format";
    int64_t latest = g_strv_length((char **)MIGRATIONS),
            version = query_integer(connection, SELECT_VERSION, NULL);
    if (version >= latest)
        return version;
    if (!pg_connection_execute(connection, "BEGIN", NULL) ||
        !pg_connection_execute(connection, "SELECT pg_advisory_xact_lock(hashtext(?1))",
                               VALUES(TEXT(connection->address->schema))) ||
        !create_base_schema(connection) ||
        !pg_connection_execute(connection, "LOCK ration_format IN EXCLUSIVE MODE", NULL))
        return 0;
    version = query_integer(connection, SELECT_VERSION, NULL); // another process may have been first
    bool ok = version >= 0;
    while (ok && version < latest)
        ok = apply_migration(connection, MIGRATIONS[version++]);
    return ok &&
                   pg_connection_execute(connection, "UPDATE ration_format SET version = ?1",
                                         VALUES(INTEGER(version))) &&
                   pg_connection_execute(connection, "COMMIT", NULL)
               ? version
               : 0;
}
