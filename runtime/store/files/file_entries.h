// The entries of a FileLog, in memory and in the store. Private to the files that implement
// store/files/file_log.h.
#pragma once

#include "base/hash.h"
#include "store/files/file_log.h"
#include "store/runs/run_attributes.h"

// The values are stored.
typedef enum {
    ENTRY_READ = 'r',
    ENTRY_COPY = 'c',       // of content that a read saw, saved before it was modified
    ENTRY_CHECKPOINT = 'k', // see file_checkpoints.c
    ENTRY_APPEND = 'a',
    ENTRY_REPLACE = 'w',
    ENTRY_MOVE = 'm',
} FileEntryKind;

enum {
    ENTRY_IS_PENDING = 1,      // written before the operation, which a kill may have prevented or cut short
    ENTRY_FOLLOWS_FAILURE = 2, // see journal_has_transient_failure
    ENTRY_FOLLOWS_STOP = 4,    // see journal_is_stopping
    ENTRY_LACKS_FILE = 8,      // the file did not exist before the operation
};

typedef struct LoggedFile LoggedFile;

typedef struct FileEntry {
    int64_t number;
    FileEntryKind kind;
    unsigned flags;
    TaskId task;
    int64_t position; // a hash of the kind, the file, the task's position and an ordinal
    FileRange range;  // of the file: what was read, copied or appended
    int64_t digest;   // of the last `digest_length` bytes of `range`
    int64_t digest_length;
    bool has_secret; // in those bytes, so that the digest would let a reader of the store test guesses at it

    // Only for the entries of earlier executions.
    LoggedFile *file;
    guint index;      // in the file's `entries`
    bool is_consumed; // this execution has repeated it, or it is deleted
    bool is_deleted;
    bool is_overwritten; // a later replacement or move has removed its bytes from the file
    struct FileEntry *next_with_digest;
} FileEntry;

// How many operations one task has made on one file.
typedef struct {
    TaskId task;
    int64_t read_count;
    int64_t last_response;
    int64_t append_count; // since `last_response`
} TaskCounters;

struct LoggedFile {
    int64_t id;         // a hash of `path`
    char *path;         // relative to the working directory if it is below that
    GPtrArray *entries; // of earlier executions, in order
    guint unconsumed_reads, unconsumed_appends, unconsumed_replacements; // the last includes moves
    guint unconsumed_before_failure; // appends without ENTRY_FOLLOWS_FAILURE
    GHashTable *counters;            // of TaskCounters, by task

    GArray *unlogged_reads; // of FileEntry: the reads since the last modification
    bool has_uncopied_read; // a logged read needs bytes that only the file itself holds
    bool has_copy;
    bool was_last_read_live;       // from the file itself rather than from an entry
    bool was_last_read_stale;      // from an entry that precedes a replacement which this execution has made
    guint replaced_entry_count;    // how many of `entries` precede the last such replacement
    bool was_read;                 // since its last replacement
    bool has_skipped_modification; // since its last real replacement
    bool has_warned;
    FileEntry checkpoint;       // of this execution; its number is 0 if there is none
    int64_t replacement_digest; // of the script's last replacement
    AtomicFile *skipped_file;   // the last replacement, if it was skipped and a read may need its content
};

struct FileLog {
    Store *store;
    const Context *context;
    int64_t run;
    Journal *journal;
    bool allows_divergence;
    bool has_commands; // see file_log_begin_command
    int64_t last_number;
    GHashTable *files;               // of LoggedFile, by id
    GHashTable *by_position;         // of FileEntry
    GHashTable *by_digest;           // of the first FileEntry in a chain of modifications
    GHashTable *substituted_digests; // the digests of appends that were skipped in favour of another text
    int64_t copied_bytes;
    int content_descriptor; // of the content that the last recorded read was given, or -1
};

// file_entries.c

// Finds or adds the file.
LoggedFile *file_log_get_file(FileLog *log, const char *path);

// A digest of `content` that is specific to `file` and `kind`.
int64_t file_compute_digest(const LoggedFile *file, FileEntryKind kind, Slice content);

// Whether the task at `position` is cancelled or the run is stopping.
bool file_log_is_stopping(const FileLog *log, TaskPosition position);

// An entry for the task's next operation of this `kind` on `file`.
FileEntry file_entry_create(FileLog *log, LoggedFile *file, FileEntryKind kind, TaskPosition position);

// The unconsumed entry with this position or the first with this digest, or NULL.
FileEntry *file_entry_find_by_position(const FileLog *log, int64_t position);
FileEntry *file_entry_find_by_digest(FileLog *log, int64_t digest);

void file_entry_consume(FileEntry *entry);

// Inside a transaction. The first gives the entry a number if it has none.
void file_entry_save(FileLog *log, const LoggedFile *file, FileEntry *entry);
void file_entry_delete(FileLog *log, FileEntry *entry);

// Sets `has_secret` from the bytes that the digest covers.
void file_entry_inspect_content(const FileLog *log, FileEntry *entry, Slice content);

// Saves a copy or a checkpoint with its `content`. False if that would exceed the limits on size.
bool file_entry_save_content(FileLog *log, const LoggedFile *file, FileEntry *entry, Slice content);

// Appends that content to `out`. False if it cannot be restored exactly.
bool file_entry_read_content(FileLog *log, const FileEntry *entry, GString *out);

// Whether `content`, a version of the file, has the bytes that `entry` describes.
bool file_entry_matches(const FileEntry *entry, Slice content);

// file_reads.c

// Inside the transaction that precedes a modification: logs the file's reads, and saves what they saw unless
// a resume can derive it. `is_append` says that the modification leaves the present bytes in the file.
void file_log_save_reads(FileLog *log, LoggedFile *file, bool is_append);

// file_checkpoints.c

// Inside the transaction that precedes a replacement or a move made while the run is stopping.
void file_log_save_checkpoint(FileLog *log, LoggedFile *file);

// Restores the file to its checkpoint and deletes the later entries, unless another process has changed it
// since.
void file_log_restore_checkpoint(FileLog *log, LoggedFile *file);

// file_replacements.c

// For a script that has succeeded: fails if it skipped a modification of `file` on the assumption that a
// recorded replacement or move would follow, and that never came.
bool file_log_check_replacements(FileLog *log, LoggedFile *file, Error **error);

// file_appends.c

// Truncates the file by the unconsumed appends at its end that have one of `flags`, and deletes their
// entries. It does nothing if the file does not end in exactly those appends.
void file_log_revert_appends(FileLog *log, LoggedFile *file, unsigned flags);

// The same for appends that followed a failure, once the script has repeated all that came before the
// failure.
void file_log_revert_after_failure(FileLog *log, LoggedFile *file);
