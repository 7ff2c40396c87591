// File output for workflows: path redirection, atomic replacement and locked appends. Every writer uses this
// module, so that synthetic data never overwrites real results. Write errors have the code not_saved.
#pragma once

#include "base/context.h"

// Returns `path` relative to `directory`, or NULL if it is not below `directory`.
const char *file_get_relative_path(const char *directory, const char *path);

// Returns the path that a write to `path` uses, as a new string. That is `path`, unless the context has a
// `redirect_directory`: then a path below the working directory maps below `redirect_directory`, and any
// other below its _root/.
char *file_resolve_write_path(const Context *context, const char *path);

// Returns the path that a read of `path` uses, as a new string: the write path if that file exists, so that a
// sandboxed workflow reads back its own output, and otherwise `path`.
char *file_resolve_read_path(const Context *context, const char *path);

int64_t file_get_size(const char *path); // 0 if it does not exist

// A path that cannot be opened, for a read that must fail as if `path` did not exist. A new string.
char *file_get_absent_path(const char *path);

// Creates an anonymous file that holds `content`, and returns its path as a new string, or NULL on failure.
// `*descriptor` keeps it open; the previous `*descriptor` is closed unless it is -1.
char *file_create_in_memory(Slice content, int *descriptor);

// A memory-mapped file. `bytes` is empty if the file does not exist or `is_unreadable`.
typedef struct {
    GMappedFile *mapping;
    Slice bytes;
    bool is_unreadable;
} FileContent;

FileContent file_content_map(const char *path);
void file_content_unmap(FileContent *content);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FileContent, file_content_unmap)

// Whether `text` occurs at or after `offset`.
bool file_content_contains(FileContent content, int64_t offset, Slice text);

// Converts `cause` to not_found for a missing file, and otherwise to invalid_input. Always returns false.
bool file_set_read_error(const char *path, const GError *cause, Error **error);

// A temporary file that replaces its target atomically on commit. Every whole-file write uses one.
typedef struct AtomicFile AtomicFile;

// Creates the parent directories of the write path of `path`.
AtomicFile *atomic_file_new(const Context *context, const char *path, Error **error);
bool atomic_file_write(AtomicFile *file, Slice content, Error **error);

// Returns a path from which the content written so far can be read. It is valid until `file` is freed.
const char *atomic_file_get_path(AtomicFile *file);

// Flushes the content and calls fsync.
bool atomic_file_sync(AtomicFile *file, Error **error);

// Replaces the target atomically. An existing target keeps its permissions, and a symbolic link stays a link.
// Fails if any write failed. Afterwards `file` can only be freed.
bool atomic_file_commit(AtomicFile *file, Error **error);

// Discards uncommitted content.
void atomic_file_free(AtomicFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AtomicFile, atomic_file_free)

// Replaces the file at `path` with `content` atomically.
bool file_write(const Context *context, const char *path, Slice content, Error **error);

// Byte offsets; `end` is exclusive.
typedef struct {
    int64_t start, end;
} FileRange;

typedef struct {
    Slice header; // written first if the file is new or empty
    Slice content;
    bool is_raw; // if false, `content` starts on a new line
} FileAppend;

enum { FILE_NO_PARTIAL_APPEND = -1 };

// Appends all of `append` or nothing, under an exclusive file lock, and sets `range` to the bytes that it
// occupies. A killed process can leave a partial append: if the file's bytes from `partial_offset` to its end
// are a prefix of this append, only the remainder is written.
bool file_append(const Context *context, const char *path, FileAppend append, int64_t partial_offset,
                 FileRange *range, Error **error);

// Removes `tail` from the file, under the same lock as file_append. Returns false if the file does not end at
// `tail.end`. With `deletes_file`, `tail` is the whole file, which is deleted.
bool file_truncate(const char *path, FileRange tail, bool deletes_file);
