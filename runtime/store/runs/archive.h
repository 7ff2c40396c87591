// Exports and imports a run as JSON Lines, with everything that a replay needs: a header line with the format
// version, one line for each of the run's rows in the store, and an end marker that detects truncation.
#pragma once

#include "base/system/file.h"
#include "store/runs/runs.h"

typedef struct {
    Store *store;
    const Context *context;
    const char *const *included_variables; // environment variables whose values are exported; or NULL

    // Outputs. The caller provides the two arrays, which receive new strings.
    GPtrArray *files; // paths of the embedded files
    GPtrArray *omitted_variables;
    bool has_redacted_data; // a redacted value may have been data, not a secret
} Export;

// Omits the run's project directory, and every journal key that was derived from a secret.
bool archive_write(Export *export, const Run *run, AtomicFile *file, Error **error);

// Reads the file at `path` into an empty `store`, and returns its run. The file is untrusted input.
Run *archive_read(Store *store, const char *path, Error **error);
