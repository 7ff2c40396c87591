// The REPL's history file. Only its owner can read it, and credentials in it are masked.
#pragma once

#include "base/context.h"
#include "config/config.h"

enum { MAX_HISTORY_ENTRIES = 2000 };

typedef struct HistoryFile HistoryFile;

HistoryFile *history_file_new(const Context *context, Config *config);
void history_file_free(HistoryFile *file);

// Returns the entries, oldest first. The caller frees the list.
GStrv history_file_read(const HistoryFile *file);

// Appends `entry`, unless it is NULL, and masks every currently known credential in the whole file. Safe to
// call from several processes at once. Only the first failure is logged.
void history_file_update(HistoryFile *file, const char *entry);
