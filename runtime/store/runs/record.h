// What a run reads from its environment besides responses, and what it has done to files: all that a resume
// or a replay needs to see things as the run did. It is kept in the run's attributes.
#pragma once

#include "store/files/file_log.h"
#include "store/runs/input_log.h"
#include "store/runs/runs.h"

typedef struct Record Record;

// `run` must outlive it. If that is NULL or not stored, nothing is kept, and everything is read anew.
Record *record_new(Store *store, const Context *context, const Run *run, JournalMode mode);
void record_free(Record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Record, record_free)

// For a run that a script is about to execute: loads what its earlier executions have read and written.
// `journal` must outlive the record. See file_log_open for `allows_divergence`.
bool record_open_logs(Record *record, Journal *journal, bool allows_divergence, Error **error);

bool record_is_replay(const Record *record);

// NULL if the run has none.
Journal *record_get_journal(const Record *record);

// Inputs that only a replay takes from the record. They are written at the end of an execution, since only
// then is every secret in them known.
typedef enum {
    INPUT_SCRIPT,
    INPUT_MODULE,
    INPUT_CONFIG,
    INPUT_VARIABLE,
    INPUT_ZONE,
    INPUT_QUOTA,
    INPUT_FILE,
    INPUT_NO_FILE,
    INPUT_SECRET_CANDIDATES,
} InputKind;

// What the names of their run attributes start with.
#define INPUT_PREFIX "input "
#define VARIABLE_PREFIX INPUT_PREFIX "variable "

// The path within the name of an INPUT_FILE's attribute. NULL for any other attribute.
const char *record_get_file_path(const char *note);

// The first value of a name stands.
void record_save_input(Record *record, InputKind kind, const char *name, Slice value);

// In a replay, appends what was kept. False if nothing was, and in any other run.
bool record_replay_input(Record *record, InputKind kind, const char *name, GString *out);

// The environment variable `name`, or in a replay the value that the run read; NULL if it is not set. The
// result is in `buffer`, which must be empty. A replay reads the present value of one that its record lacks,
// or else REDACTED.
const char *record_read_variable(Record *record, const char *name, GString *buffer);

// The record of a variable is empty, or "=" and its value. This one is of a value that was left out.
#define ABSENT_VARIABLE "=" REDACTED

// Replaces the inputs of the execution before.
bool record_save(Record *record, Error **error);

// As input_log_take and input_log_add. A run that is not stored has no values.
const char *record_take_reading(Record *record, TaskId task, const char *source);
void record_add_reading(Record *record, TaskId task, const char *source, const char *value);

// Writes the readings, so that they survive a kill.
void record_flush(Record *record);

// A project's state is kept under its directory, unless this gives it a `name`, which must outlive the
// record.
void record_set_project_name(Record *record, const char *name);

// Stores `changes` as state_change does. Those of a REPL count as made by a run that starts now.
bool record_change_state(Record *record, Slice changes, Error **error);

// Appends the project's state, a JSON object, as it was when the run first looked.
bool record_read_state(Record *record, GString *out, Error **error);

// The file operations of a script. They go through the FileLog of a run that can be resumed, and below the
// context's `redirect_directory` if it has one.

typedef enum {
    READ_RECORDED,   // the file is kept for a replay
    READ_UNRECORDED, // a replay reads the file as it is then
    READ_HEADER,     // before an append
} ReadKind;

// The path at which to open `path` for reading, as a new string. It is valid until the next read.
char *record_read_file(Record *record, TaskPosition position, const char *path, ReadKind kind, Error **error);

bool record_append(Record *record, TaskPosition position, const char *path, FileAppend append, Error **error);

// As atomic_file_commit, for an AtomicFile of `path`. Takes `atomic_file`.
bool record_replace(Record *record, TaskPosition position, const char *path, AtomicFile *atomic_file,
                    Error **error);

// Whether the next content of `path` must go through an AtomicFile, because it may turn out to be there
// already.
bool record_needs_atomic_write(Record *record, const char *path);

// For a file that the script overwrites in place: the first returns the path to open, as a new string. Call
// the second once the file is complete.
char *record_begin_overwrite(Record *record, TaskPosition position, const char *path, Error **error);
bool record_end_overwrite(Record *record, TaskPosition position, const char *path, Error **error);

// As file_log_begin_download and file_log_end_download.
bool record_begin_download(Record *record, const char *path);
void record_end_download(Record *record, TaskId task, const char *path);

// Call it before the script runs a command.
bool record_begin_command(Record *record, Error **error);

// As file_log_move.
bool record_move(Record *record, TaskPosition position, const char *from, const char *to, int *system_error,
                 Error **error);

// As file_log_finish.
bool record_finish_files(Record *record, Error **error);
