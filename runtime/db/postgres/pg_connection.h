// One connection to PostgreSQL, in pipeline mode: any number of statements take one round trip.
#pragma once

#include "db/postgres/pg_statement.h"

// Its owner sets the first fields, and leaves the rest zero.
typedef struct {
    const PgAddress *address;
    int64_t peer;
    Duration read_timeout; // after which the connection counts as lost
    bool (*should_continue)(
        void *data); // called many times a second during a wait; false closes the connection
    void *data;
    int wakeup_fd; // when it is readable, `should_continue` is called at once; or -1

    PGconn *handle; // NULL while disconnected
    GHashTable *prepared;
    guint last_prepared;
    char *error_message; // of the latest error, on one line
    char sqlstate[6];    // of the latest statement that failed
    bool is_fatal_error; // the latest pg_connection_open failed with an error that a retry cannot fix
} PgConnection;

typedef enum {
    PG_STATUS_OK,
    PG_STATUS_SQL_ERROR,    // a statement failed, and those after it did not run
    PG_STATUS_DISCONNECTED, // any of them may have run
} PgResultStatus;

bool pg_connection_open(PgConnection *connection);
void pg_connection_close(PgConnection *connection);
void pg_connection_clear(PgConnection *connection);

PgResultStatus pg_connection_run_pipeline(PgConnection *connection, Statement *const *statements,
                                          size_t count);

// Runs one statement, and returns it positioned at its first row. NULL on failure.
Statement *pg_connection_query(PgConnection *connection, const char *sql, const Value *values);
bool pg_connection_execute(PgConnection *connection, const char *sql, const Value *values);

// Reads pending input, and returns whether it contained a notification.
bool pg_connection_drain_notifications(PgConnection *connection);

// -1 without a connection.
int pg_connection_get_socket(const PgConnection *connection);

// The rest is for pg_connect.c.

#define PG_TIMEOUT_MESSAGE "the server does not answer"

// Records `message`, closes the connection and returns false. A NULL `message` selects libpq's error message.
bool pg_connection_fail(PgConnection *connection, const char *message);

// Polls the socket for `events`. False at `deadline` on the monotonic clock, or if `should_continue` returned
// false.
bool pg_connection_wait(PgConnection *connection, short events, Duration deadline);
