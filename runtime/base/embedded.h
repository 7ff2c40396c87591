// The files of stdlib/, compiled into the binary.
#pragma once

#include "base/slice.h"

typedef struct {
    const char *path; // below stdlib/, such as "ration/init.lua"
    Slice content;    // followed by a NUL
} EmbeddedFile;

// Sorted by path; ends with an entry whose path is NULL.
extern const EmbeddedFile embedded_files[];

// NULL if there is no such file.
const EmbeddedFile *embedded_find(const char *path);

// Returns the file's path without `prefix` and `suffix`, as a new string; NULL if it lacks either.
char *embedded_extract_name(const EmbeddedFile *file, const char *prefix, const char *suffix);
