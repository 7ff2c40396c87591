// What a run has done to files, so that a resume changes no file twice and reads what the run read.
//
// The log has an entry for each append, replacement, removal and rename, and for each read of a file that the
// run modified afterwards. While a resumed script repeats those steps, the file on disk is ahead of it: a
// read gets the recorded content, and a modification is skipped. Each function here performs its operation or
// skips it.
//
// A function fails with resume_diverged where the result could not equal that of an uninterrupted run.
#pragma once

#include "base/system/file.h"
#include "store/runs/journal.h"

typedef struct FileLog FileLog;

// How far a task has come.
typedef struct {
    TaskId task;
    int64_t last_response; // the journal entry of its latest successful call, or 0
    bool is_cancelled;
} TaskPosition;

// Loads the entries of earlier executions, and undoes what the last one did to files while it was
// stopping. With `allows_divergence`, an operation that differs from its entry is performed as a new one.
FileLog *file_log_open(Store *store, const Context *context, int64_t run, Journal *journal,
                       bool allows_divergence, Error **error);
void file_log_free(FileLog *log);

// For a script that has succeeded: reverts the appends that followed a failure and were not made again, and
// checks that no file was left in a state that only an earlier execution produced.
bool file_log_finish(FileLog *log, Error **error);

// Inside the last transaction of an execution.
void file_log_end_execution(FileLog *log);

// The path at which to open `path` for reading, as a new string. It is valid until the next read.
char *file_log_read(FileLog *log, TaskPosition position, const char *path, Error **error);

// The same for a look at the header before an append, which is not logged.
char *file_log_peek(FileLog *log, const char *path);

// As file_append. `range` is where the append is in the file, whichever execution made it.
bool file_log_append(FileLog *log, TaskPosition position, const char *path, FileAppend append,
                     FileRange *range, Error **error);

// As atomic_file_commit. Takes `atomic_file`.
bool file_log_replace(FileLog *log, TaskPosition position, const char *path, AtomicFile *atomic_file,
                      Error **error);

// Whether an earlier execution made a replacement of `path` that this one has not repeated yet.
bool file_log_has_replacement(FileLog *log, const char *path);

// For a file that the caller overwrites in place: call the first before, and the second once it is complete.
bool file_log_begin_overwrite(FileLog *log, TaskPosition position, const char *path, Error **error);
bool file_log_end_overwrite(FileLog *log, TaskPosition position, const char *path, Error **error);

// Before a call that downloads to `path`: logs the file's reads, and saves what they saw. Returns whether the
// run went on to remove, rename or replace the file, so that a resume need not download it again if it is
// missing.
bool file_log_begin_download(FileLog *log, const char *path);

// After that call, if it has replaced the file.
void file_log_end_download(FileLog *log, TaskId task, const char *path);

// A command runs again in a resume, and must find the files as it did before. So once a run has started one,
// no replacement of its is skipped, nor the move of a file that exists.
bool file_log_begin_command(FileLog *log, Error **error);

// rename(2), or remove(3) if `to` is NULL. `*system_error` is its errno, or 0.
bool file_log_move(FileLog *log, TaskPosition position, const char *from, const char *to, int *system_error,
                   Error **error);
