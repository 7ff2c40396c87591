// Loads a workflow script from a file.
#pragma once

#include "lua/vm.h"

typedef struct {
    Script script; // borrows the other fields
    char *source;
    char *directory;
} ScriptFile;

// Validates `params` and reads the file at `path`. Both must outlive `file`.
bool script_file_read(ScriptFile *file, const char *path, GStrv params, Error **error);
void script_file_clear(ScriptFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScriptFile, script_file_clear)
