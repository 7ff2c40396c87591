#include "db/postgres/lease_heartbeat.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system/memory.h"
#include "db/postgres/pg_schema.h"

#define RETRY_INTERVAL (250 * MILLISECOND)
enum { RENEWALS_PER_LEASE = 6 };

struct LeaseHeartbeat {
    PgConnection connection;
    Duration interval;
    GThread *thread;
    atomic_bool is_stopping, must_listen;
    bool is_listening;
    int notification_fd;
    char *notification_path;
};

// The server's own timeouts do not apply to a process that is stopped halfway through sending a transaction.
static const char TERMINATE_EXPIRED_SESSIONS[] =
    "SELECT pg_terminate_backend(session.pid) FROM peers JOIN pg_stat_activity session"
    " ON application_name = 'ration ' || id AND usename = session_user"
    " WHERE wait_event_type = 'Client' AND xact_start IS NOT NULL AND " PG_LEASE_EXPIRED;

static bool should_continue(void *data) {
    LeaseHeartbeat *heartbeat = data;
    eventfd_read(heartbeat->connection.wakeup_fd, &(eventfd_t){0});
    return !heartbeat->is_stopping;
}

static bool renew_lease(PgConnection *connection) {
    return pg_connection_execute(connection, "UPDATE peers SET renewed_at = " PG_NOW " WHERE id = ?1",
                                 VALUES(INTEGER(connection->peer))) &&
           pg_connection_execute(connection, TERMINATE_EXPIRED_SESSIONS, NULL);
}

static void start_listening(LeaseHeartbeat *heartbeat) {
    g_autofree char *sql = g_strdup_printf("LISTEN \"%s\"", heartbeat->connection.address->schema);
    heartbeat->is_listening = pg_connection_execute(&heartbeat->connection, g_intern_string(sql), NULL);
    if (heartbeat->is_listening)
        futimens(heartbeat->notification_fd, NULL);
}

// Returns the monotonic time of the next renewal or reconnect.
static Duration run_heartbeat_step(LeaseHeartbeat *heartbeat, Duration renew_at) {
    PgConnection *connection = &heartbeat->connection;
    Duration now = g_get_monotonic_time();
    if (!connection->handle && (now >= renew_at || heartbeat->must_listen)) {
        heartbeat->is_listening = false;
        pg_connection_open(connection);
    }
    if (connection->handle && heartbeat->must_listen && !heartbeat->is_listening)
        start_listening(heartbeat);
    if (now >= renew_at)
        renew_at = now + (renew_lease(connection) ? heartbeat->interval : RETRY_INTERVAL);
    if (pg_connection_drain_notifications(connection))
        futimens(heartbeat->notification_fd, NULL);
    return !connection->handle && heartbeat->must_listen ? MIN(renew_at, now + RETRY_INTERVAL) : renew_at;
}

static void *run_heartbeat_loop(void *data) {
    LeaseHeartbeat *heartbeat = data;
    for (Duration renew_at = g_get_monotonic_time() + heartbeat->interval; should_continue(heartbeat);) {
        renew_at = run_heartbeat_step(heartbeat, renew_at);
        struct pollfd poll_fds[] = {{heartbeat->connection.wakeup_fd, POLLIN, 0},
                                    {pg_connection_get_socket(&heartbeat->connection), POLLIN, 0}};
        Duration wait = heartbeat->is_stopping ? 0 : MAX(renew_at - g_get_monotonic_time(), 0);
        poll(poll_fds, G_N_ELEMENTS(poll_fds), (int)(wait / MILLISECOND) + 1);
    }
    return NULL;
}

LeaseHeartbeat *lease_heartbeat_start(const PgAddress *address, int64_t peer, Duration lease_ttl,
                                      Error **error) {
    LeaseHeartbeat *heartbeat = g_new0(LeaseHeartbeat, 1);
    heartbeat->connection =
        (PgConnection){address,         peer,      MAX(lease_ttl / 3, SECOND),
                       should_continue, heartbeat, .wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    heartbeat->interval = lease_ttl / RENEWALS_PER_LEASE;
    heartbeat->notification_fd = memfd_create("notification", MFD_CLOEXEC);
    heartbeat->notification_path = g_strdup_printf("/proc/self/fd/%d", heartbeat->notification_fd);
    if (heartbeat->connection.wakeup_fd < 0 || heartbeat->notification_fd < 0) {
        fail(error, ERROR_STORE_FAILED, "cannot open the store %s: %s", address->name, g_strerror(errno));
        lease_heartbeat_stop(heartbeat);
        return NULL;
    }
    // The thread starts with all signals blocked, so that they are delivered to the thread that they must
    // interrupt.
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    heartbeat->thread = memory_start_thread("lease", run_heartbeat_loop, heartbeat);
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    return heartbeat;
}

void lease_heartbeat_stop(LeaseHeartbeat *heartbeat) {
    heartbeat->is_stopping = true;
    eventfd_write(heartbeat->connection.wakeup_fd, 1);
    if (heartbeat->thread)
        g_thread_join(heartbeat->thread);
    pg_connection_clear(&heartbeat->connection);
    if (heartbeat->connection.wakeup_fd >= 0)
        close(heartbeat->connection.wakeup_fd);
    if (heartbeat->notification_fd >= 0)
        close(heartbeat->notification_fd);
    g_free(heartbeat->notification_path);
    g_free(heartbeat);
}

const char *lease_heartbeat_subscribe(LeaseHeartbeat *heartbeat) {
    if (!atomic_exchange(&heartbeat->must_listen, true))
        eventfd_write(heartbeat->connection.wakeup_fd, 1);
    return heartbeat->notification_path;
}
