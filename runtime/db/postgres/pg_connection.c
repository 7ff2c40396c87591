#include "db/postgres/pg_connection.h"

#include <poll.h>

#define POLL_INTERVAL (20 * MILLISECOND)

enum { BINARY_FORMAT = 1 };

static void set_error_message(PgConnection *connection, const char *message) {
    g_autofree char *line = g_strndup(message, strcspn(message, "\n"));
    g_free(connection->error_message);
    connection->error_message = g_utf8_make_valid(line, -1);
}

void pg_connection_close(PgConnection *connection) {
    if (!connection->handle)
        return;
    connection->address->pq.finish(g_steal_pointer(&connection->handle));
    g_clear_pointer(&connection->prepared, g_hash_table_unref);
}

void pg_connection_clear(PgConnection *connection) {
    pg_connection_close(connection);
    g_free(connection->error_message);
}

bool pg_connection_fail(PgConnection *connection, const char *message) {
    set_error_message(connection,
                      message ? message : connection->address->pq.errorMessage(connection->handle));
    pg_connection_close(connection);
    return false;
}

int pg_connection_get_socket(const PgConnection *connection) {
    return connection->handle ? connection->address->pq.socket(connection->handle) : -1;
}

bool pg_connection_wait(PgConnection *connection, short events, Duration deadline) {
    do {
        struct pollfd poll_fds[] = {{pg_connection_get_socket(connection), events, 0},
                                    {connection->wakeup_fd, POLLIN, 0}};
        if (poll(poll_fds, G_N_ELEMENTS(poll_fds), POLL_INTERVAL / MILLISECOND) > 0 && poll_fds[0].revents)
            return true;
        if (!connection->should_continue(connection->data))
            return pg_connection_fail(connection, PG_TIMEOUT_MESSAGE);
    } while (g_get_monotonic_time() <= deadline);
    return false;
}

static bool wait_for_response(PgConnection *connection, short events) {
    return pg_connection_wait(connection, events,
                              g_get_monotonic_time() + MIN(connection->read_timeout, DAY)) ||
           pg_connection_fail(connection, PG_TIMEOUT_MESSAGE);
}

// PostgreSQL writes ?1 as $1.
static bool send_prepare(PgConnection *connection, const char *name, const Statement *statement) {
    g_autofree char *sql = g_strdup(statement->sql);
    for (char *placeholder = sql; (placeholder = strchr(placeholder, '?')); placeholder++)
        if (g_ascii_isdigit(placeholder[1]))
            *placeholder = '$';
    return connection->address->pq.sendPrepare(connection->handle, name, sql, statement->value_count,
                                               statement->types);
}

// Appends to `expected` the statement that each result will belong to: NULL for the result of a prepare.
static bool send_statement(PgConnection *connection, Statement *statement, GPtrArray *expected) {
    guint prepared_id = GPOINTER_TO_UINT(g_hash_table_lookup(connection->prepared, statement->sql));
    char name[16];
    g_snprintf(name, sizeof name, "%u", prepared_id ? prepared_id : ++connection->last_prepared);
    if (!prepared_id) {
        g_hash_table_insert(connection->prepared, (void *)statement->sql,
                            GUINT_TO_POINTER(connection->last_prepared));
        g_ptr_array_add(expected, NULL);
        if (!send_prepare(connection, name, statement))
            return false;
    }
    const char *values[MAX_STATEMENT_VALUES], *cursor = statement->values->str;
    int formats[MAX_STATEMENT_VALUES];
    for (int i = 0; i < statement->value_count; i++) {
        values[i] = statement->lengths[i] < 0 ? NULL : cursor;
        formats[i] = BINARY_FORMAT;
        cursor += MAX(statement->lengths[i], 0);
    }
    g_ptr_array_add(expected, statement);
    return connection->address->pq.sendQueryPrepared(connection->handle, name, statement->value_count, values,
                                                     statement->lengths, formats, BINARY_FORMAT);
}

// NULL if the connection is lost.
static PGresult *receive_result(PgConnection *connection) {
    const Libpq *pq = &connection->address->pq;
    while (pq->status(connection->handle) == CONNECTION_OK) {
        // A NULL comes between the results of two statements.
        PGresult *result = NULL;
        for (int attempt = 0; attempt < 2 && !result && !pq->isBusy(connection->handle); attempt++)
            result = pq->getResult(connection->handle);
        if (result)
            return result;
        int unsent = pq->flush(connection->handle);
        if (unsent >= 0 && !wait_for_response(connection, unsent ? POLLIN | POLLOUT : POLLIN))
            return NULL;
        if (unsent < 0 || !pq->consumeInput(connection->handle))
            break;
    }
    pg_connection_fail(connection, NULL);
    return NULL;
}

static PgResultStatus handle_error_result(PgConnection *connection, const PGresult *result) {
    const Libpq *pq = &connection->address->pq;
    const char *severity = pq->resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = pq->resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (g_strcmp0(severity, "ERROR") != 0) {
        pg_connection_fail(connection, message);
        return PG_STATUS_DISCONNECTED;
    }
    set_error_message(connection, message);
    g_strlcpy(connection->sqlstate, pq->resultErrorField(result, PG_DIAG_SQLSTATE),
              sizeof connection->sqlstate);
    // The prepares after the failed statement were skipped too.
    g_hash_table_remove_all(connection->prepared);
    return PG_STATUS_SQL_ERROR;
}

// The last result is that of the sync.
static PgResultStatus collect_results(PgConnection *connection, const GPtrArray *expected) {
    const Libpq *pq = &connection->address->pq;
    PgResultStatus outcome = PG_STATUS_OK;
    for (guint i = 0; outcome != PG_STATUS_DISCONNECTED; i++) {
        PGresult *result = receive_result(connection);
        if (!result)
            return PG_STATUS_DISCONNECTED;
        ExecStatusType status = pq->resultStatus(result);
        Statement *statement = i < expected->len ? expected->pdata[i] : NULL;
        if (status == PGRES_FATAL_ERROR)
            outcome = handle_error_result(connection, result);
        if (statement) {
            pq->clear(statement->result);
            statement->result = g_steal_pointer(&result);
        }
        pq->clear(result);
        if (status == PGRES_PIPELINE_SYNC)
            break;
    }
    return outcome;
}

PgResultStatus pg_connection_run_pipeline(PgConnection *connection, Statement *const *statements,
                                          size_t count) {
    if (!connection->handle)
        return PG_STATUS_DISCONNECTED;
    g_autoptr(GPtrArray) expected = g_ptr_array_sized_new(count);
    bool is_sent = true;
    for (size_t i = 0; is_sent && i < count; i++)
        is_sent = send_statement(connection, statements[i], expected);
    if (is_sent && connection->address->pq.pipelineSync(connection->handle))
        return collect_results(connection, expected);
    pg_connection_fail(connection, NULL);
    return PG_STATUS_DISCONNECTED;
}

Statement *pg_connection_query(PgConnection *connection, const char *sql, const Value *values) {
    g_autoptr(Statement) statement = statement_new(&connection->address->pq, sql, values);
    if (pg_connection_run_pipeline(connection, &statement, 1) != PG_STATUS_OK)
        return NULL;
    statement_next(statement);
    return g_steal_pointer(&statement);
}

bool pg_connection_execute(PgConnection *connection, const char *sql, const Value *values) {
    g_autoptr(Statement) statement = pg_connection_query(connection, sql, values);
    return statement;
}

bool pg_connection_drain_notifications(PgConnection *connection) {
    const Libpq *pq = &connection->address->pq;
    if (!connection->handle ||
        !(pq->consumeInput(connection->handle) || pg_connection_fail(connection, NULL)))
        return false;
    bool was_notified = false;
    for (PGnotify *notification; (notification = pq->notifies(connection->handle)); was_notified = true)
        pq->freemem(notification);
    return was_notified;
}
