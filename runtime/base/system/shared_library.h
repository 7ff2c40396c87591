// Loads a library on first use, so that commands which do not need it start faster.
#pragma once

#include <stddef.h>

#include "base/error.h"

// A function of the library, and the offset of the struct member that takes its address.
typedef struct {
    const char *name;
    size_t offset;
} LibrarySymbol;

// Opens `file_name` and fills the members of `functions`. `symbols` ends with a NULL name. On a failure, the
// error has `code` and the dynamic linker's message.
bool shared_library_load(const char *file_name, const LibrarySymbol *symbols, void *functions, ErrorCode code,
                         Error **error);
