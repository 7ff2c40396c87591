// A PostgreSQL store's tables: those of MIGRATIONS, and those that only this driver needs.
#pragma once

#include "db/postgres/pg_connection.h"

// The database's time.
#define PG_TIME(timestamp) "CAST(extract(epoch FROM " timestamp ") * 1000000 AS BIGINT)"
#define PG_NOW PG_TIME("clock_timestamp()")

// SQL condition on a row of `peers`: its lease has expired. No lease could be renewed while the server was
// down, so the server's start counts as a renewal.
#define PG_LEASE_EXPIRED "greatest(renewed_at, " PG_TIME("pg_postmaster_start_time()") ") + term < " PG_NOW

// The SQLSTATE that the SQL function seal(peer, number) raises for a peer without a lease.
#define PG_NO_LEASE "RA001"

// Creates or migrates the tables. Returns the store's version, which may be later than this program's, or 0
// with the connection's `error_message` set.
int64_t pg_migrate(PgConnection *connection);
