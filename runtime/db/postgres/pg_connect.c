// Opens a PgConnection. libpq does not enforce `connect_timeout` on a non-blocking connect, so this file
// does.
#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "db/postgres/pg_connection.h"

#define DEFAULT_CONNECT_TIMEOUT (10 * SECOND)
#define MIN_CONNECT_TIMEOUT (2 * SECOND) // as in libpq

// Either end drops the connection after 5 s without a keepalive response, and the server then releases the
// write lock. LATIN1 round-trips any bytes as text, such as a file name. The URL comes between these two
// lists, so it can override the first but not the second.
#define DEFAULT_KEYWORDS "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"
#define DEFAULT_VALUES "2", "1", "3", "5000"
#define FIXED_KEYWORDS "client_encoding", "application_name", "host", "hostaddr", "port"

// Query plans are made once, often while the tables are still empty, so sequential scans are disabled.
static const char SESSION_SETTINGS[] =
    "SELECT set_config(name, value, false) FROM (VALUES ('search_path', quote_ident(?1)),"
    " ('tcp_keepalives_idle', '2'), ('tcp_keepalives_interval', '1'), ('tcp_keepalives_count', '3'),"
    " ('tcp_user_timeout', '5000'), ('idle_in_transaction_session_timeout', '5s'),"
    " ('default_transaction_isolation', 'read committed'),"
    " ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on')),"
    " ('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'),"
    " ('jit', 'off')) AS settings (name, value)";

// Matches a server's rejection, unless it is starting, stopping or full (SQLSTATE classes 57 and 53), and
// libpq's own permanent errors.
static const char FATAL_ERROR_PATTERN[] =
    ":  (?!57|53)[0-9A-Z]{5}: |no password supplied|certificate|SSL was required|invalid |could not match";

// The lists that name the hosts. Each has an item for every host, or one for all.
typedef struct {
    GStrv names, addresses, ports;
    guint count;
    Duration timeout; // for each address
} Hosts;

static void hosts_clear(Hosts *hosts) {
    g_strfreev(hosts->names);
    g_strfreev(hosts->addresses);
    g_strfreev(hosts->ports);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hosts, hosts_clear)

// Reads the connection's settings, which include the PG... variables and service files.
static bool read_hosts(PgConnection *connection, Hosts *hosts) {
    const Libpq *pq = &connection->address->pq;
    PQconninfoOption *settings = pq->conninfo(connection->handle);
    *hosts = (Hosts){g_strsplit(pg_get_setting(settings, "host"), ",", 0),
                     g_strsplit(pg_get_setting(settings, "hostaddr"), ",", 0),
                     g_strsplit(pg_get_setting(settings, "port"), ",", 0),
                     .timeout = MIN(connection->read_timeout, DEFAULT_CONNECT_TIMEOUT)};
    hosts->count = MAX(g_strv_length(hosts->names), g_strv_length(hosts->addresses));
    const char *timeout = pg_get_setting(settings, "connect_timeout");
    int64_t seconds = 0;
    bool is_valid = !*timeout || g_ascii_string_to_signed(timeout, 10, INT_MIN, INT_MAX, &seconds, NULL);
    if (*timeout)
        hosts->timeout =
            seconds > 0 ? MAX(seconds * SECOND, MIN_CONNECT_TIMEOUT) : MIN(connection->read_timeout, DAY);
    pq->conninfoFree(settings);
    connection->is_fatal_error = !is_valid;
    return is_valid || pg_connection_fail(connection, "`connect_timeout` must be a whole number of seconds");
}

static bool matches_host(GStrv list, guint host, const char *value) {
    return host >= g_strv_length(list) || !*list[host] || g_strcmp0(list[host], value) == 0;
}

// Returns how many hosts libpq has skipped, having started at the index `first_host`.
static guint count_skipped_hosts(const PgConnection *connection, const Hosts *hosts, guint first_host) {
    const Libpq *pq = &connection->address->pq;
    for (guint passed = 0; passed < hosts->count; passed++) {
        guint host = (first_host + passed) % hosts->count;
        if (matches_host(hosts->names, host, pq->host(connection->handle)) &&
            matches_host(hosts->addresses, host, pq->hostaddr(connection->handle)) &&
            matches_host(hosts->ports, host, pq->port(connection->handle)))
            return passed;
    }
    return 0;
}

// Joins `list` starting at `first_host`. For 0 it returns NULL, which keeps the URL's list.
static char *join_rotated(GStrv list, guint first_host) {
    if (!first_host)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0, count = g_strv_length(list); i < count; i++)
        g_string_append(g_string_append(text, i ? "," : ""), list[(first_host + i) % count]);
    return g_string_free(text, false);
}

static void ignore_notice(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const char *message) {
}

static void start_connect(PgConnection *connection, const Hosts *hosts, guint first_host) {
    const PgAddress *address = connection->address;
    g_autofree char *application = g_strdup_printf("ration %" PRId64, connection->peer);
    g_autofree char *names = join_rotated(hosts->names, first_host),
                    *addresses = join_rotated(hosts->addresses, first_host),
                    *ports = join_rotated(hosts->ports, first_host);
    pg_connection_close(connection);
    connection->handle = address->pq.connectStartParams(
        (const char *[]){DEFAULT_KEYWORDS, "dbname", FIXED_KEYWORDS, NULL},
        (const char *[]){DEFAULT_VALUES, address->url, "LATIN1", application, names, addresses, ports, NULL},
        true);
    connection->prepared = g_hash_table_new(NULL, NULL);
    address->pq.setNoticeProcessor(connection->handle, ignore_notice, NULL);
    address->pq.setErrorVerbosity(connection->handle,
                                  PQERRORS_VERBOSE); // nothing else gives the SQLSTATE
}

// libpq writes a line for each address that it has tried; the last is the deciding error.
static void record_connect_failure(PgConnection *connection, bool has_timed_out) {
    const char *message = connection->address->pq.errorMessage(connection->handle);
    const char *last = g_strrstr(message, "\nconnection to server ");
    last = last ? last + 1 : message;
    connection->is_fatal_error = g_regex_match_simple(FATAL_ERROR_PATTERN, last, G_REGEX_RAW, 0);
    pg_connection_fail(connection, has_timed_out && !connection->is_fatal_error ? PG_TIMEOUT_MESSAGE : last);
}

static char *get_current_address(const PgConnection *connection) {
    const Libpq *pq = &connection->address->pq;
    return g_strjoin(" ", pq->host(connection->handle), pq->port(connection->handle),
                     pq->hostaddr(connection->handle), NULL);
}

// Returns false with `handle` still open if a server accepted the connection and then did not respond.
static bool poll_connect(PgConnection *connection, Duration timeout) {
    const Libpq *pq = &connection->address->pq;
    g_autofree char *address = NULL;
    Duration deadline = 0;
    bool has_timed_out = false;
    for (PostgresPollingStatusType step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK;
         step = pq->connectPoll(connection->handle)) {
        if (pq->status(connection->handle) == CONNECTION_BAD) {
            record_connect_failure(connection, has_timed_out);
            return false;
        }
        g_autofree char *previous_address = address;
        address = get_current_address(connection);
        if (g_strcmp0(address, previous_address) != 0)
            deadline = g_get_monotonic_time() + timeout;
        has_timed_out =
            !pg_connection_wait(connection, step == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline);
        if (has_timed_out && pq->status(connection->handle) != CONNECTION_STARTED)
            return false;
        // libpq treats this as a refused connection, and continues with the next address.
        if (has_timed_out)
            shutdown(pg_connection_get_socket(connection), SHUT_RDWR);
    }
    return true;
}

// libpq cannot abandon a server that has accepted the connection, so the connect is restarted from the next
// host.
static bool connect_any_host(PgConnection *connection) {
    g_auto(Hosts) hosts = {0};
    start_connect(connection, &hosts, 0);
    if (!read_hosts(connection, &hosts))
        return false;
    for (guint first_host = 0; !poll_connect(connection, hosts.timeout);) {
        if (!connection->handle)
            return false;
        first_host += count_skipped_hosts(connection, &hosts, first_host) + 1;
        if (first_host >= hosts.count)
            return pg_connection_fail(connection, PG_TIMEOUT_MESSAGE);
        start_connect(connection, &hosts, first_host);
    }
    return true;
}

bool pg_connection_open(PgConnection *connection) {
    const Libpq *pq = &connection->address->pq;
    if (!connect_any_host(connection))
        return false;
    if (pq->setnonblocking(connection->handle, true) != 0 || !pq->enterPipelineMode(connection->handle))
        return pg_connection_fail(connection, NULL);
    pq->setErrorVerbosity(connection->handle, PQERRORS_DEFAULT);
    if (!pg_connection_execute(connection, SESSION_SETTINGS, VALUES(TEXT(connection->address->schema))))
        pg_connection_close(connection);
    return connection->handle;
}
