// Leases, which detect dead peers across machines, and the database's time.
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/system/machine.h"
#include "db/postgres/postgres.h"

#define DEFAULT_LEASE_TTL (30 * SECOND)

// The row of a dead peer that owned nothing blocks nobody, so it is deleted only after this long.
#define DEAD_PEER_RETENTION (30 * DAY)

static bool read_lease_ttl(Duration *lease_ttl, Error **error) {
    const char *text = g_getenv("RATION_LEASE");
    *lease_ttl = DEFAULT_LEASE_TTL;
    return !text || !*text ||
           (duration_parse(text, lease_ttl) && *lease_ttl >= SECOND && *lease_ttl <= DAY) ||
           fail(error, ERROR_INVALID_CONFIG, "RATION_LEASE must be a duration from 1s to 1d, not \"%s\"",
                text);
}

// Returns an id of this process's PID namespace, machine and boot. If /proc does not provide them, returns a
// random id that no peer shares.
static char *compute_pid_namespace_id(void) {
    g_autofree char *machine = machine_get_id(), *boot_id = NULL;
    g_autofree char *pid_namespace = g_file_read_link("/proc/self/ns/pid", NULL);
    if (!pid_namespace || !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL))
        return g_uuid_string_random();
    g_autofree char *identity = g_strconcat(machine, boot_id, pid_namespace, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
}

// Clones of a running machine differ only in their address.
#define WITH_CLIENT_ADDRESS(value) "concat(" value ", ' ', inet_client_addr())"

void pg_record_time_sample(Postgres *postgres, Statement *result, Duration sent_at) {
    result->row = 0;
    clock_offset_add_sample(&postgres->clock_offset, statement_get_integer(result, 0), sent_at,
                            clock_get_uptime());
    if (postgres->store.clock)
        clock_sync_to_remote(postgres->store.clock, &postgres->clock_offset);
}

void store_sync_clock(Store *store, Clock *clock) {
    store->clock = clock;
    if (clock && store_is_shared(store))
        clock_sync_to_remote(clock, &postgres_from_store(store)->clock_offset);
}

static void acquire_lease(Postgres *postgres) {
    Store *store = &postgres->store;
    Duration sent_at = clock_get_uptime();
    g_autoptr(Statement) inserted = pg_connection_query(
        &postgres->connection,
        "WITH forgotten AS (DELETE FROM peers WHERE renewed_at + ?5 < " PG_NOW ")"
        " INSERT INTO peers VALUES (?1, " WITH_CLIENT_ADDRESS("?2") ", ?3, ?4, " PG_NOW
                                                                    ") RETURNING renewed_at",
        VALUES(INTEGER(store->peers.own_id), TEXT(postgres->pid_namespace_id), INTEGER(getpid()),
               INTEGER(postgres->lease_ttl), INTEGER(DEAD_PEER_RETENTION)));
    if (!inserted) {
        fail(&store->failure, ERROR_STORE_FAILED, "cannot use the store %s: %s", store->name,
             postgres->connection.error_message);
        return;
    }
    pg_record_time_sample(postgres, inserted, sent_at);
    postgres->heartbeat =
        lease_heartbeat_start(&postgres->address, store->peers.own_id, postgres->lease_ttl, &store->failure);
}

void pg_register_peer(Postgres *postgres) {
    postgres->pid_namespace_id = compute_pid_namespace_id();
    if (read_lease_ttl(&postgres->lease_ttl, &postgres->store.failure))
        acquire_lease(postgres);
}

bool store_reacquire_lease(Store *store) {
    Postgres *postgres = postgres_from_store(store);
    if (!store_is_shared(store) || !postgres->has_lost_lease)
        return false;
    g_clear_pointer(&postgres->heartbeat, lease_heartbeat_stop);
    postgres->connection.peer = store->peers.own_id = peers_generate_id();
    pg_connection_open(&postgres->connection);
    acquire_lease(postgres);
    postgres->has_lost_lease = store->failure;
    g_clear_pointer(&store->failure, error_free);
    return !postgres->has_lost_lease;
}

void pg_unregister_peer(Postgres *postgres) {
    if (postgres->heartbeat) {
        lease_heartbeat_stop(postgres->heartbeat);
        postgres->store.wait_handler = (StoreWaitHandler){0};
        postgres->connection.read_timeout = SECOND;
        pg_connection_execute(&postgres->connection, "DELETE FROM peers WHERE id = ?1",
                              VALUES(INTEGER(postgres->connection.peer)));
    }
    g_free(postgres->pid_namespace_id);
}

void pg_queue_lease_query(Postgres *postgres) {
    postgres->lease_query = g_rc_box_acquire(pg_queue_statement(
        postgres,
        "SELECT " PG_NOW ", id, " PG_LEASE_EXPIRED
        ", CASE WHEN place = " WITH_CLIENT_ADDRESS("?1") " THEN pid END"
                                                         " FROM (SELECT) AS always LEFT JOIN peers ON true",
        VALUES(TEXT(postgres->pid_namespace_id))));
}

bool pg_seek_peer_row(Postgres *postgres, int64_t peer) {
    Statement *leases = postgres->lease_query;
    for (leases->row = -1; statement_next(leases);)
        if (statement_get_integer(leases, 1) == peer)
            return true;
    return false;
}

static bool is_presumed_dead(const Postgres *postgres, Statement *row) {
    pid_t local_pid = (pid_t)statement_get_integer(row, 3);
    // The outage that disconnected this process may also have prevented the others from renewing their
    // leases.
    bool has_just_reconnected = postgres->reconnected_at &&
                                g_get_monotonic_time() - postgres->reconnected_at < postgres->lease_ttl / 3;
    return (statement_get_integer(row, 2) && !has_just_reconnected) ||
           (local_pid && kill(local_pid, 0) != 0 && errno == ESRCH);
}

bool pg_is_peer_alive(Store *store, int64_t peer) {
    Postgres *postgres = postgres_from_store(store);
    store_begin(store);
    store_wait_for_begin(store);
    bool is_alive = store->failure;
    if (!is_alive && peer && pg_seek_peer_row(postgres, peer)) {
        is_alive = !is_presumed_dead(postgres, postgres->lease_query);
        if (!is_alive && !store->is_read_only)
            store_execute(store, "DELETE FROM peers WHERE id = ?1", INTEGER(peer));
    }
    return !store_commit(store, false, NULL) || is_alive;
}

pid_t pg_get_peer_pid(Store *store, int64_t peer) {
    Postgres *postgres = postgres_from_store(store);
    store_begin(store);
    store_wait_for_begin(store);
    bool is_found = !store->failure && pg_seek_peer_row(postgres, peer);
    pid_t pid = is_found ? (pid_t)statement_get_integer(postgres->lease_query, 3) : 0;
    store_commit(store, false, NULL);
    return pid;
}
