#include "db/sqlite/sqlite_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system/file.h"
#include "db/sqlite/commit_watermark.h"

enum { MIN_PAGE_BYTES = 512 };

Error *sqlite_files_corruption_error_new(const char *location, const char *cause) {
    return error_new(
        ERROR_STORE_FAILED,
        "the store %s is damaged: %s; restore it from a backup, or move it away to begin an empty "
        "one and state what is left with `ration quota set`",
        location, cause);
}

Error *sqlite_files_lost_commits_error_new(const char *location) {
    return error_new(
        ERROR_STORE_FAILED,
        "the store %s has lost its newest charges, so calls could exceed a limit: its -wal file "
        "was damaged or removed, or it is an older copy. Put back the newer files, or state what "
        "is left of each long limit with `ration quota set` or `ration quota --sync`, and then "
        "run `ration quota accept`",
        location);
}

static const char *get_errno_hint(int error_number) {
    switch (error_number) {
    case ENOSPC:
    case EDQUOT:
        return "; free some space on its disk";
    case EFBIG:
        return "; raise `ulimit -f`";
    case EACCES:
    case EPERM:
    case EROFS:
        return "; make it and its folder writable, since every call is counted there";
    case EMFILE:
        return "; raise `ulimit -n`";
    default:
        return "";
    }
}

Error *sqlite_files_system_error_new(const char *verb, const char *location, int error_number) {
    return error_new(ERROR_STORE_FAILED, "cannot %s the store %s: %s%s", verb, location,
                     g_strerror(error_number), get_errno_hint(error_number));
}

Error *sqlite_files_result_error_new(const char *location, sqlite3 *database, int result) {
    int primary_code = result & 0xFF;
    if (primary_code == SQLITE_CORRUPT || primary_code == SQLITE_NOTADB)
        return sqlite_files_corruption_error_new(location, sqlite3_errstr(result));
    int error_number = primary_code == SQLITE_FULL       ? ENOSPC
                       : primary_code == SQLITE_READONLY ? EACCES
                       : primary_code == SQLITE_IOERR || primary_code == SQLITE_CANTOPEN
                           ? sqlite3_system_errno(database)
                           : 0;
    if (error_number)
        return sqlite_files_system_error_new("use", location, error_number);
    return error_new(ERROR_STORE_FAILED, "cannot use the store %s: %s%s", location, sqlite3_errstr(result),
                     primary_code == SQLITE_IOERR ? "; check its disk, and any quota or `ulimit -f`" : "");
}

static int open_peers_file(const char *path, int access) {
    g_autofree char *peers = g_strconcat(path, PEERS_SUFFIX, NULL);
    return open(peers, access | O_CLOEXEC);
}

static bool has_watermark(const char *path) {
    int peers = open_peers_file(path, O_RDONLY);
    if (peers < 0)
        return false;
    CommitSequence sequence = 0;
    bool is_initialized = read(peers, &sequence, sizeof sequence) == sizeof sequence && sequence;
    close(peers);
    return is_initialized;
}

// The file keeps its length, since a process may have mapped it.
static bool clear_watermark(const char *path) {
    int peers = open_peers_file(path, O_WRONLY);
    if (peers < 0)
        return errno == ENOENT;
    bool is_cleared = write(peers, &(CommitSequence){0}, sizeof(CommitSequence)) == sizeof(CommitSequence);
    return close(peers) == 0 && is_cleared;
}

// Clears the old watermark first, or another process could find it beside the new file.
static bool create_database_file(const char *location) {
    g_autofree char *directory = g_path_get_dirname(location);
    if (g_mkdir_with_parents(directory, 0700) != 0 || !clear_watermark(location))
        return false;
    // Only a new file is opened here, because closing a descriptor drops every lock SQLite has on the file.
    int file = open(location, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file >= 0 ? close(file) == 0 : errno == EEXIST;
}

char *sqlite_files_prepare(const char *location, bool *is_initialized, Error **error) {
    g_autofree char *path = realpath(location, NULL);
    if (!path && !(errno == ENOENT && create_database_file(location) && (path = realpath(location, NULL)))) {
        error_propagate(error, sqlite_files_system_error_new("create", location, errno));
        return NULL;
    }
    *is_initialized = has_watermark(path);
    // SQLite would open an unwritable file read-only, and would delete the WAL of a truncated one.
    Error *failure = access(path, R_OK | W_OK) != 0 ? sqlite_files_system_error_new("use", location, errno)
                     : *is_initialized && file_get_size(path) < MIN_PAGE_BYTES
                         ? sqlite_files_corruption_error_new(location, "it has been emptied")
                         : NULL;
    if (!failure)
        return g_steal_pointer(&path);
    error_propagate(error, failure);
    return NULL;
}
