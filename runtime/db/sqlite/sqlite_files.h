// The files of a SQLite store: creates them, detects truncation, and builds error messages.
//
// SQLite treats an empty file as a new database. So once a store has its tables, the peers file beside it
// gets a nonzero watermark, and such a store is never initialized again unless its file has been deleted.
#pragma once

#include <sqlite3.h>

#include "base/error.h"

#define PEERS_SUFFIX "-peers"

// Creates the file with mode 0600 if it is missing, and returns its real path: two links to one store must
// use the same peers file. Sets `is_initialized` if the store must already have tables.
char *sqlite_files_prepare(const char *location, bool *is_initialized, Error **error);

// Error constructors. Each message includes advice on what to do next.
Error *sqlite_files_corruption_error_new(const char *location, const char *cause);
Error *sqlite_files_lost_commits_error_new(const char *location);
Error *sqlite_files_system_error_new(const char *verb, const char *location, int error_number);
Error *sqlite_files_result_error_new(const char *location, sqlite3 *database, int result);
