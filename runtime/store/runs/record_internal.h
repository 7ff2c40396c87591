// What record.c, record_files.c and record_format_2.c share.
#pragma once

#include "store/runs/record.h"
#include "store/runs/run_attributes.h"

struct Record {
    Store *store;
    const Context *context;
    const Run *run;
    const char *project; // its name, or NULL
    int64_t id;          // of the run, or 0 if nothing is kept
    JournalMode mode;
    GHashTable *inputs; // of GString, by the name of their attribute

    // NULL until record_open_logs. A replay and a REPL, which cannot be resumed, have no `file_log`.
    Journal *journal;
    InputLog *input_log;
    FileLog *file_log;

    GHashTable *known_files;   // that need no copy for a replay any more, by the path that the script passed
    GHashTable *first_appends; // by that path: the file's size before the run's first append, plus 1
    GHashTable *written;       // the absolute paths of those that this execution has replaced or removed
    size_t file_bytes;         // among the inputs
    int replay_fd;             // in a replay: the descriptor of the file that was last asked for, or -1

    GHashTable *append_counts; // see record_format_2.c
};

// record_format_2.c: for a run without task ids, whether an earlier execution has made this append. If a kill
// cut it short, this completes it. In a replay: whether the recorded copy of the file includes it.
bool record_has_format_2_append(Record *record, const char *path, FileAppend append);
