// The SQLite driver.
//
// Peers coordinate through a small file beside the database. A process locks a byte range that starts at its
// peer id and whose length is its pid, and the kernel releases the lock however the process ends. A
// notification updates the file's modification time. The file also holds the commit watermark: see
// commit_watermark.h.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "db/migrations.h"
#include "db/sqlite/commit_watermark.h"
#include "db/sqlite/sqlite_busy.h"
#include "db/sqlite/sqlite_files.h"

#define APPLICATION_ID 0x5241544e // "RATN"

// A checkpoint at exit costs two fsyncs, and reading the WAL at the next start costs time proportional to its
// length.
enum { MIN_CLOSE_CHECKPOINT_PAGES = 100, MAX_WAL_PAGES = 2000 };

typedef struct {
    Store store;
    sqlite3 *database;
    GHashTable *statements; // by the address of their SQL
    BusyWait busy_wait;
    int wal_page_count;
    char *peers_path; // NULL for an in-memory or temporary store
    int peers_fd;
    CommitWatermark *watermark; // or NULL
} Sqlite;

static Sqlite *sqlite_from_store(Store *store) {
    return (Sqlite *)store;
}

static bool check_result(Store *store, int result) {
    if (result == SQLITE_BUSY)
        store_fail(store, busy_wait_create_error(&sqlite_from_store(store)->busy_wait));
    else if (result != SQLITE_OK)
        store_fail(store,
                   sqlite_files_result_error_new(store->name, sqlite_from_store(store)->database, result));
    return !store->failure;
}

static void run_script(Store *store, const char *sql) {
    if (!store->failure)
        check_result(store, sqlite3_exec(sqlite_from_store(store)->database, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *get_prepared_statement(Sqlite *sqlite, const char *sql) {
    sqlite3_stmt *statement = g_hash_table_lookup(sqlite->statements, sql);
    if (!statement &&
        check_result(&sqlite->store, sqlite3_prepare_v2(sqlite->database, sql, -1, &statement, NULL)))
        g_hash_table_insert(sqlite->statements, (void *)sql, statement);
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int index, const Value *value) {
    Slice slice = value->bytes;
    if (value->kind == VALUE_INTEGER)
        return sqlite3_bind_int64(statement, index, value->integer);
    if (value->kind == VALUE_NULL)
        return sqlite3_bind_null(statement, index);
    if (value->kind == VALUE_TEXT)
        return sqlite3_bind_text(statement, index, slice.data, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, index, slice.length ? slice.data : "", slice.length, SQLITE_STATIC);
}

static void *start_query(Store *store, const char *sql, const Value *values) {
    sqlite3_stmt *statement = get_prepared_statement(sqlite_from_store(store), sql);
    for (int i = 0; statement && values && values[i].kind != VALUE_END; i++)
        check_result(store, bind_value(statement, i + 1, &values[i]));
    return statement;
}

static int64_t insert_row(Store *store, const char *sql, const Value *values) {
    rows_consume_integer(store_query_values(store, sql, values));
    return sqlite3_last_insert_rowid(sqlite_from_store(store)->database);
}

static bool next_row(Store *store, void *statement) {
    int result = sqlite3_step(statement);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        check_result(store, result);
    return result == SQLITE_ROW;
}

static void end_statement(void *statement) {
    sqlite3_reset(statement);
}

static const char *get_column_name(void *statement, int column) {
    return sqlite3_column_name(statement, column);
}

static ValueKind get_kind(void *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    return type == SQLITE_INTEGER ? VALUE_INTEGER
           : type == SQLITE_TEXT  ? VALUE_TEXT
           : type == SQLITE_BLOB  ? VALUE_BYTES
                                  : VALUE_NULL;
}

static int64_t get_integer(void *statement, int column) {
    return sqlite3_column_int64(statement, column);
}

static const char *get_text(void *statement, int column) {
    return (const char *)sqlite3_column_text(statement, column);
}

static Slice get_bytes(void *statement, int column) {
    const char *data = sqlite3_column_blob(statement, column);
    return (Slice){data ? data : "", sqlite3_column_bytes(statement, column)};
}

static struct flock create_peer_lock(int64_t peer, off_t length) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = peer, .l_len = length};
}

static bool is_peer_alive(Store *store, int64_t peer) {
    struct flock lock = create_peer_lock(peer, 1);
    return fcntl(sqlite_from_store(store)->peers_fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

// An open file description's lock has no `l_pid`.
static pid_t get_peer_pid(Store *store, int64_t peer) {
    struct flock lock = create_peer_lock(peer, 1);
    bool is_locked =
        fcntl(sqlite_from_store(store)->peers_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_locked ? (pid_t)lock.l_len : 0;
}

static void notify_peers(Store *store) {
    if (sqlite_from_store(store)->peers_fd >= 0)
        futimens(sqlite_from_store(store)->peers_fd, NULL);
}

static const char *get_notification_path(Store *store) {
    return sqlite_from_store(store)->peers_path;
}

static void begin_transaction(Store *store) {
    store_execute_plain(store, store->is_read_only ? "BEGIN" : "BEGIN IMMEDIATE");
    if (!store->is_read_only && !store->failure)
        sqlite_from_store(store)->busy_wait.has_timed_out = false;
}

// Syncing after the commit, rather than as part of it, keeps no other process waiting for the disk.
static void sync_wal(Store *store) {
    sqlite3_file *wal_file = NULL;
    check_result(store, sqlite3_file_control(sqlite_from_store(store)->database, "main",
                                             SQLITE_FCNTL_JOURNAL_POINTER, (void *)&wal_file));
    if (wal_file && wal_file->pMethods)
        check_result(store, wal_file->pMethods->xSync(wal_file, SQLITE_SYNC_NORMAL | SQLITE_SYNC_DATAONLY));
}

static void commit_transaction(Store *store) {
    CommitWatermark *watermark = sqlite_from_store(store)->watermark;
    // A store that has lost commits must not reach the watermark through new commits.
    CommitSequence sequence = store->must_be_durable && watermark && !store->lost_commits_error
                                  ? commit_sequence_increment(store)
                                  : 0;
    store_execute_plain(store, "COMMIT");
    if (store->must_be_durable && !store->failure)
        sync_wal(store);
    if (sequence && !store->failure)
        commit_watermark_advance(watermark, sequence);
    if (store->must_notify && !store->failure)
        notify_peers(store);
}

static void roll_back_transaction(Store *store) {
    sqlite3_exec(sqlite_from_store(store)->database, "ROLLBACK", NULL, NULL, NULL);
}

static void compact_store(Store *store, bool shrinks) {
    sqlite3 *database = sqlite_from_store(store)->database;
    if (shrinks && store_execute_plain(store, "PRAGMA freelist_count"))
        sqlite3_exec(database, "VACUUM", NULL, NULL, NULL);
    sqlite3_busy_handler(database, busy_wait_briefly, NULL);
    sqlite3_wal_checkpoint_v2(database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_handler(database, busy_wait_for_lock, &sqlite_from_store(store)->busy_wait);
}

// Before SQLite 3.51.3, a checkpoint can damage the file if another process restarts the log as it begins
// (the "WAL-reset bug"). A reader either keeps the log from restarting, or leaves the checkpoint nothing to
// write.
//
// The log restarts only if nothing was added during the checkpoint, so busy writers have to be blocked.
static void checkpoint_wal(sqlite3 *database, const char *name, bool blocks_writers) {
    const char *begin_sql = blocks_writers ? "BEGIN IMMEDIATE" : "BEGIN; PRAGMA user_version";
    sqlite3 *reader = NULL;
    if (sqlite3_open_v2(sqlite3_db_filename(database, name), &reader,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
        sqlite3_busy_handler(reader, busy_wait_briefly, NULL) == SQLITE_OK &&
        sqlite3_exec(reader, begin_sql, NULL, NULL, NULL) == SQLITE_OK)
        sqlite3_wal_checkpoint(database, name);
    sqlite3_close(reader);
}

static int on_wal_commit(void *data, sqlite3 *database, const char *name, int wal_page_count) {
    Sqlite *sqlite = data;
    sqlite->wal_page_count = wal_page_count;
    if (wal_page_count >= MAX_WAL_PAGES)
        checkpoint_wal(database, name, wal_page_count >= MAX_WAL_PAGES * 3 / 2);
    return SQLITE_OK;
}

// The version of the store, which must be empty or one that this program can read.
static int64_t read_checked_version(Store *store) {
    int64_t version = store_execute_plain(store, "PRAGMA user_version");
    bool is_ours = version ? store_execute_plain(store, "PRAGMA application_id") == APPLICATION_ID
                           : store_execute_plain(store, "SELECT count(*) FROM sqlite_master") == 0;
    if (!is_ours)
        store_fail(store, error_new(ERROR_STORE_FAILED,
                                    "%s is another program's database, not a Ration store", store->name));
    return store_check_version(store, version) ? version : 0;
}

// Changing the mode takes a lock for which SQLite does not call the busy handler.
static void enable_wal(Store *store) {
    int result, attempt_count = 0;
    do
        result =
            sqlite3_exec(sqlite_from_store(store)->database, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
    while (result == SQLITE_BUSY &&
           busy_wait_for_lock(&sqlite_from_store(store)->busy_wait, attempt_count++));
    check_result(store, result);
}

static void migrate_schema(Store *store, bool must_have_tables) {
    store_execute_plain(store, "BEGIN"); // read-only, so it does not wait for a lock
    int64_t version = read_checked_version(store);
    store_execute_plain(store, "COMMIT");
    if (must_have_tables && !version)
        store_fail(store, sqlite_files_corruption_error_new(store->name,
                                                            "its tables are gone, or its -wal file is"));
    if (!store->failure)
        enable_wal(store); // each time, since a copy made by VACUUM INTO has lost it
    if (!MIGRATIONS[version] || store->failure)
        return;

    begin_transaction(store);
    version = read_checked_version(store); // another process may have been first
    while (MIGRATIONS[version])
        run_script(store, MIGRATIONS[version++]);
    g_autofree char *version_sql = g_strdup_printf(
        "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64, APPLICATION_ID, version);
    run_script(store, version_sql);
    store_execute_plain(store, "COMMIT");
}

static void register_peer(Sqlite *sqlite, const char *path) {
    sqlite->peers_path = g_strconcat(path, PEERS_SUFFIX, NULL);
    sqlite->peers_fd = open(sqlite->peers_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock lock = create_peer_lock(sqlite->store.peers.own_id, getpid());
    if (sqlite->peers_fd < 0 || fcntl(sqlite->peers_fd, F_OFD_SETLK, &lock) != 0 ||
        !(sqlite->watermark = commit_watermark_open(sqlite->peers_fd)))
        store_fail(&sqlite->store, sqlite_files_system_error_new("open", sqlite->peers_path, errno));
}

// Copies the store's commit sequence number to the mapped watermark. Holds the write lock so that no commit
// occurs between the read and the copy.
static void init_watermark(Store *store) {
    begin_transaction(store);
    commit_sequence_init(store);
    store_execute_plain(store, "COMMIT");
    begin_transaction(store);
    CommitSequence sequence = commit_sequence_read(store);
    sync_wal(store);
    if (!store->failure)
        *sqlite_from_store(store)->watermark = sequence;
    roll_back_transaction(store);
}

static void verify_watermark(Store *store) {
    CommitSequence recorded = *sqlite_from_store(store)->watermark; // first, since others may be committing
    CommitSequence sequence = commit_sequence_read(store);
    bool is_same_store = commit_sequence_is_same_store(recorded, sequence);
    if (is_same_store ? sequence < recorded : recorded && !sequence)
        store->lost_commits_error = sqlite_files_lost_commits_error_new(store->name);
    else if (!is_same_store && !store->failure)
        init_watermark(store);
}

static void accept_lost_commits(Store *store) {
    // A WAL that was truncated after a partial checkpoint leaves pages from different commits.
    if (store_execute_plain(store, "SELECT count(*) FROM pragma_quick_check WHERE quick_check <> 'ok'"))
        store_fail(store, sqlite_files_corruption_error_new(store->name,
                                                            "PRAGMA quick_check found inconsistent pages"));
    commit_sequence_write(store, *sqlite_from_store(store)->watermark);
}

static void finalize_statement(void *statement) {
    sqlite3_finalize(statement);
}

static void open_store(Store *store, const char *location) {
    Sqlite *sqlite = sqlite_from_store(store);
    store->name = g_strdup(location);
    sqlite->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize_statement);
    sqlite->peers_fd = -1;
    const char *temporary_name = g_str_equal(location, STORE_IN_MEMORY)   ? ":memory:"
                                 : g_str_equal(location, STORE_TEMPORARY) ? ""
                                                                          : NULL;
    bool is_initialized = false;
    g_autofree char *path =
        temporary_name ? NULL : sqlite_files_prepare(location, &is_initialized, &store->failure);
    // Memory statistics take a lock for each allocation. After the first store is opened, this call fails
    // harmlessly.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    if (store->failure ||
        !check_result(store, sqlite3_open_v2(path ? path : temporary_name, &sqlite->database,
                                             SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)))
        return;
    sqlite->busy_wait = (BusyWait){store, .path = sqlite3_db_filename(sqlite->database, "main")};
    sqlite3_busy_handler(sqlite->database, busy_wait_for_lock, &sqlite->busy_wait);
    sqlite3_wal_hook(sqlite->database, on_wal_commit, sqlite);
    run_script(store,
               "PRAGMA cache_spill = 1500"); // so that the commit writes a long response's pages together
    run_script(
        store,
        "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 33554432");
    migrate_schema(store, is_initialized);
    if (path && !store->failure)
        register_peer(sqlite, path);
    if (path && !store->failure)
        verify_watermark(store);
}

static void close_store(Store *store) {
    Sqlite *sqlite = sqlite_from_store(store);
    g_hash_table_unref(sqlite->statements);
    // This also leaves a rejected database unmodified.
    if (sqlite->database && sqlite->wal_page_count < MIN_CLOSE_CHECKPOINT_PAGES)
        sqlite3_db_config(sqlite->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_close(sqlite->database);
    g_clear_pointer(&sqlite->watermark, commit_watermark_close);
    if (sqlite->peers_fd >= 0)
        close(sqlite->peers_fd);
    g_free(sqlite->peers_path);
}

const Driver SQLITE_DRIVER = {
    .size = sizeof(Sqlite),
    .open = open_store,
    .close = close_store,
    .begin = begin_transaction,
    .commit = commit_transaction,
    .roll_back = roll_back_transaction,
    .compact = compact_store,
    .accept_lost_commits = accept_lost_commits,
    .insert = insert_row,
    .query = start_query,
    .next_row = next_row,
    .end_statement = end_statement,
    .get_column_name = get_column_name,
    .get_kind = get_kind,
    .get_integer = get_integer,
    .get_text = get_text,
    .get_bytes = get_bytes,
    .is_peer_alive = is_peer_alive,
    .get_peer_pid = get_peer_pid,
    .get_notification_path = get_notification_path,
};
