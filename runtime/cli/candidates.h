// Shell completion candidates for a placeholder of a usage line, such as PROVIDER. No function here contacts
// a provider or reports an error.
#pragma once

#include <glib.h>

typedef struct {
    const char *prefix_filter; // only candidates that start with this are added
    const char *output_prefix; // prepended to each candidate, such as "--format="
    const char *config_file;   // this and the next two come from earlier arguments, or are NULL
    const char *provider;
    const char *operation;
    const char *path_kind; // "files" or "folders" if the shell should complete paths too, or NULL
    GString *lines;
} Candidates;

// Appends a line for `candidate` if it starts with `prefix_filter` and is printable. `description` may be
// NULL.
void candidates_add(Candidates *candidates, const char *candidate, const char *description);

// Adds nothing for a placeholder without enumerable values, such as DURATION.
void candidates_add_for_placeholder(Candidates *candidates, const char *placeholder);
