// Reads lines from a terminal, with libedit's editing, history and search.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct Editor Editor;

// The edit that Tab applies to the line.
typedef struct {
    int erase_count;   // the number of characters to delete before the cursor
    char *insert_text; // the text that replaces them, or NULL for no edit
    char *listing;     // complete lines to print below the input, or NULL
} Completion;

// `line_prefix` is the line up to the cursor. The editor frees the returned strings.
typedef Completion Completer(void *data, const char *line_prefix);

// The editor reads stdin and writes to `terminal`. `data` is passed to `completer`.
Editor *editor_new(FILE *terminal, Completer *completer, void *data, Error **error);
void editor_free(Editor *editor);

typedef enum { LINE_READ, LINE_CANCELLED, LINE_EOF } EditorReadResult;

// Appends the input, with its newline, to `line`. A paste or a history entry may be several lines.
EditorReadResult editor_read_line(Editor *editor, const char *prompt, GString *line);

// Adds `entry` to the in-memory history that the arrow keys and Ctrl-R search.
void editor_add_history(Editor *editor, const char *entry);
