#include "base/system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system/file_lock.h"

#define APPEND_LOCK_TIMEOUT MINUTE

const char *file_get_relative_path(const char *directory, const char *path) {
    size_t length = g_str_equal(directory, "/") ? 0 : strlen(directory);
    return strncmp(path, directory, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

char *file_resolve_write_path(const Context *context, const char *path) {
    const char *root = context->redirect_directory;
    if (!root)
        return g_strdup(path);
    g_autofree char *working_directory = g_get_current_dir();
    g_autofree char *absolute = g_canonicalize_filename(path, working_directory),
                    *absolute_root = g_canonicalize_filename(root, working_directory);
    const char *redirected = file_get_relative_path(absolute_root, absolute),
               *relative = file_get_relative_path(working_directory, absolute);
    if (redirected || relative)
        return g_build_filename(root, redirected ? redirected : relative, NULL);
    return g_build_filename(root, "_root", absolute, NULL);
}

char *file_resolve_read_path(const Context *context, const char *path) {
    g_autofree char *destination = file_resolve_write_path(context, path);
    return g_strdup(g_file_test(destination, G_FILE_TEST_EXISTS) ? destination : path);
}

int64_t file_get_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

char *file_get_absent_path(const char *path) {
    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_build_filename("/proc/self/absent", path, NULL)
                                                 : g_strdup(path);
}

static bool write_all(int descriptor, Slice text) {
    while (text.length > 0) {
        ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, text.data, text.length));
        if (written < 0)
            return false;
        text = (Slice){text.data + written, text.length - (size_t)written};
    }
    return true;
}

static char *format_descriptor_path(int descriptor) {
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

char *file_create_in_memory(Slice content, int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = memfd_create("recorded", MFD_CLOEXEC);
    return *descriptor >= 0 && write_all(*descriptor, content) ? format_descriptor_path(*descriptor) : NULL;
}

FileContent file_content_map(const char *path) {
    if (file_get_size(path) == 0)
        return (FileContent){.bytes = slice_from_string("")};
    GMappedFile *mapping = g_mapped_file_new(path, false, NULL);
    if (!mapping || !g_mapped_file_get_contents(mapping))
        return (FileContent){mapping, slice_from_string(""), .is_unreadable = !mapping};
    return (FileContent){mapping,
                         .bytes = {g_mapped_file_get_contents(mapping), g_mapped_file_get_length(mapping)}};
}

void file_content_unmap(FileContent *content) {
    g_clear_pointer(&content->mapping, g_mapped_file_unref);
}

bool file_content_contains(FileContent content, int64_t offset, Slice text) {
    return (size_t)offset < content.bytes.length &&
           memmem(content.bytes.data + offset, content.bytes.length - (size_t)offset, text.data, text.length);
}

bool file_set_read_error(const char *path, const GError *cause, Error **error) {
    if (g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_NOENT))
        return fail(error, ERROR_NOT_FOUND, "cannot read %s: there is no such file", path);
    return fail(error, ERROR_INVALID_INPUT, "cannot read %s: %s", path, cause->message);
}

static bool fail_with_errno(const char *path, Error **error) {
    return fail(error, ERROR_NOT_SAVED, "cannot write %s: %s", path, g_strerror(errno));
}

// Checks that `path` is a regular file or absent, and creates its parent directories. Sets `old` to the
// status of the existing file; its `st_mode` is 0 if there is none.
static bool prepare_destination(const char *path, struct stat *old, Error **error) {
    if (stat(path, old) != 0)
        old->st_mode = 0;
    else if (!S_ISREG(old->st_mode))
        return fail(error, ERROR_NOT_SAVED, "cannot write %s: it is not a regular file", path);
    g_autofree char *directory = g_path_get_dirname(path);
    return g_mkdir_with_parents(directory, 0777) == 0 ||
           fail(error, ERROR_NOT_SAVED, "cannot create the parent directory of %s: %s", path,
                g_strerror(errno));
}

struct AtomicFile {
    FILE *stream;
    char *target;
    char *temporary_path; // in the target's directory
    char *open_path;      // of `stream`, below /proc
    bool is_linked;       // whether the file exists at `temporary_path`
    bool target_exists;
};

// Prefers O_TMPFILE, which leaves no file behind if the process is killed, but not every file system supports
// it.
static bool open_temporary(AtomicFile *file, mode_t old_mode) {
    g_autofree char *directory = g_path_get_dirname(file->target);
    g_autofree char *unique = g_uuid_string_random();
    file->temporary_path = g_strdup_printf("%s/.ration-%s", directory, unique);
    mode_t mode = old_mode ? old_mode & ACCESSPERMS : DEFFILEMODE;
    int descriptor = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) {
        descriptor = open(file->temporary_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
        file->is_linked = descriptor >= 0;
    }
    if (descriptor >= 0 && old_mode)
        fchmod(descriptor, mode); // restores the bits that the umask cleared
    file->stream = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    file->open_path = format_descriptor_path(descriptor);
    return file->stream;
}

AtomicFile *atomic_file_new(const Context *context, const char *path, Error **error) {
    g_autofree char *destination = file_resolve_write_path(context, path);
    g_autoptr(AtomicFile) file = g_new0(AtomicFile, 1);
    // With redirection a symbolic link is replaced, not followed, since it may point to a real result.
    file->target = context->redirect_directory ? NULL : realpath(destination, NULL);
    if (!file->target)
        file->target = g_strdup(destination);
    struct stat old;
    if (!prepare_destination(file->target, &old, error))
        return NULL;
    file->target_exists = old.st_mode != 0;
    if (open_temporary(file, old.st_mode))
        return g_steal_pointer(&file);
    fail_with_errno(destination, error);
    return NULL;
}

bool atomic_file_write(AtomicFile *file, Slice content, Error **error) {
    return content.length == 0 || fwrite(content.data, content.length, 1, file->stream) == 1 ||
           fail_with_errno(file->target, error);
}

const char *atomic_file_get_path(AtomicFile *file) {
    (void)fflush(file->stream); // atomic_file_commit reports a failure
    return file->open_path;
}

static bool link_at_path(AtomicFile *file, const char *path) {
    file->is_linked = linkat(AT_FDCWD, file->open_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
    return file->is_linked;
}

// Removes the file at `path` unless a process holds its lock.
static bool unlink_if_unlocked(const char *path) {
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat locked, current;
    bool is_removed = flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &locked) == 0 &&
                      lstat(path, &current) == 0 && locked.st_ino == current.st_ino && unlink(path) == 0;
    close(descriptor);
    return is_removed;
}

// A kill before the rename leaves the link behind. Its name is therefore derived from the target, so that the
// next writer removes it. The random name serves while another writer holds that one.
static bool link_temporary(AtomicFile *file) {
    if (file->is_linked)
        return true;
    g_autofree char *directory = g_path_get_dirname(file->target), *name = g_path_get_basename(file->target);
    g_autofree char *path = g_strdup_printf("%s/.ration-%08x", directory, g_str_hash(name));
    if (flock(fileno(file->stream), LOCK_EX | LOCK_NB) != 0 ||
        !(link_at_path(file, path) || (unlink_if_unlocked(path) && link_at_path(file, path))))
        return link_at_path(file, file->temporary_path);
    g_free(file->temporary_path);
    file->temporary_path = g_steal_pointer(&path);
    return true;
}

bool atomic_file_sync(AtomicFile *file, Error **error) {
    return (fflush(file->stream) == 0 && fsync(fileno(file->stream)) == 0) ||
           fail_with_errno(file->target, error);
}

bool atomic_file_commit(AtomicFile *file, Error **error) {
    if (ferror(file->stream))
        return fail(error, ERROR_NOT_SAVED, "cannot write %s: a part of it was not saved", file->target);
    // Without the fsync, a power failure could lose both the old and the new content.
    if (file->target_exists && !atomic_file_sync(file, error))
        return false;
    if (fflush(file->stream) != 0 || !link_temporary(file) || rename(file->temporary_path, file->target) != 0)
        return fail_with_errno(file->target, error);
    file->is_linked = false;
    flock(fileno(file->stream), LOCK_UN);
    return true;
}

void atomic_file_free(AtomicFile *file) {
    if (!file)
        return;
    if (file->is_linked)
        unlink(file->temporary_path);
    if (file->stream)
        (void)fclose(file->stream);
    g_free(file->temporary_path);
    g_free(file->open_path);
    g_free(file->target);
    g_free(file);
}

bool file_write(const Context *context, const char *path, Slice content, Error **error) {
    g_autoptr(AtomicFile) file = atomic_file_new(context, path, error);
    return file && atomic_file_write(file, content, error) && atomic_file_commit(file, error);
}

// The bytes of one append: a header or newline, then the content. They are not concatenated, since `body` may
// be large.
typedef struct {
    Slice prefix, body;
} AppendData;

static bool build_append_data(int descriptor, off_t size, FileAppend append, AppendData *out) {
    char last = '\n';
    if (size < 0 || (size > 0 && pread(descriptor, &last, 1, size - 1) != 1))
        return false;
    *out =
        (AppendData){size == 0 ? append.header : slice_from_string(append.is_raw || last == '\n' ? "" : "\n"),
                     append.content};
    return true;
}

// Removes the common prefix from `part` and `tail`. Returns false unless one is a prefix of the other.
static bool strip_common_prefix(Slice *part, Slice *tail) {
    size_t length = MIN(part->length, tail->length);
    if (!slice_equal((Slice){part->data, length}, (Slice){tail->data, length}))
        return false;
    *part = slice_from_range(part->data + length, slice_end(*part));
    *tail = slice_from_range(tail->data + length, slice_end(*tail));
    return true;
}

// Sets `out` to the unwritten remainder of an append that began at offset `start`. Returns false unless the
// file ends in a proper prefix of that append.
static bool find_unwritten_data(int descriptor, off_t start, off_t size, FileAppend append, AppendData *out) {
    size_t written_length = size - start;
    if (start == FILE_NO_PARTIAL_APPEND || start >= size ||
        !build_append_data(descriptor, start, append, out) ||
        written_length >= out->prefix.length + append.content.length)
        return false;
    g_autofree char *bytes = g_malloc(written_length);
    Slice tail = {bytes, written_length};
    return pread(descriptor, bytes, written_length, start) == (ssize_t)written_length &&
           strip_common_prefix(&out->prefix, &tail) && strip_common_prefix(&out->body, &tail);
}

static bool append_locked(int descriptor, FileAppend append, off_t partial_offset, FileRange *range) {
    off_t size = lseek(descriptor, 0, SEEK_END);
    AppendData data;
    bool is_continued = find_unwritten_data(descriptor, partial_offset, size, append, &data);
    if (!is_continued && !build_append_data(descriptor, size, append, &data))
        return false;
    *range = (FileRange){is_continued ? partial_offset : size,
                         size + (int64_t)(data.prefix.length + data.body.length)};
    if (write_all(descriptor, data.prefix) && write_all(descriptor, data.body))
        return true;
    int cause = errno;
    if (ftruncate(descriptor, size) == 0)
        errno = cause;
    return false;
}

bool file_append(const Context *context, const char *path, FileAppend append, int64_t partial_offset,
                 FileRange *range, Error **error) {
    g_autofree char *destination = file_resolve_write_path(context, path);
    struct stat old;
    if (!prepare_destination(destination, &old, error))
        return false;
    int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | (context->redirect_directory ? O_NOFOLLOW : 0);
    int descriptor = open(destination, flags, DEFFILEMODE);
    if (descriptor < 0)
        return fail_with_errno(destination, error);
    if (!file_lock_acquire(descriptor, destination, APPEND_LOCK_TIMEOUT, NULL, error)) {
        close(descriptor);
        return false;
    }
    bool succeeded =
        append_locked(descriptor, append, partial_offset, range) || fail_with_errno(destination, error);
    file_lock_close(descriptor);
    return succeeded;
}

bool file_truncate(const char *path, FileRange tail, bool deletes_file) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    if (!file_lock_acquire(descriptor, path, APPEND_LOCK_TIMEOUT, NULL, NULL)) {
        close(descriptor);
        return false;
    }
    bool succeeded = lseek(descriptor, 0, SEEK_END) == tail.end &&
                     (deletes_file ? unlink(path) : ftruncate(descriptor, tail.start)) == 0;
    file_lock_close(descriptor);
    return succeeded;
}
