// Undoes the replacements and moves that a script made after it caught a quota or an interrupt, since an
// uninterrupted run would not have made them. The first of them saves the file's content as a checkpoint.
#include <unistd.h>

#include "db/query.h"
#include "store/files/file_entries.h"

// Until the execution ends, the checkpoint is pending. Then it gets the digest of the file as the execution
// left it.
void file_log_save_checkpoint(FileLog *log, LoggedFile *file) {
    if (file->checkpoint.number)
        return;
    g_auto(FileContent) content = file_content_map(file->path);
    file->checkpoint = (FileEntry){
        .kind = ENTRY_CHECKPOINT,
        .flags = ENTRY_IS_PENDING | (g_file_test(file->path, G_FILE_TEST_EXISTS) ? 0 : ENTRY_LACKS_FILE),
    };
    if (!content.is_unreadable)
        file_entry_save_content(log, file, &file->checkpoint, content.bytes);
}

void file_log_end_execution(FileLog *log) {
    GHashTableIter files;
    g_hash_table_iter_init(&files, log->files);
    for (void *value; g_hash_table_iter_next(&files, NULL, &value);) {
        LoggedFile *file = value;
        if (file->checkpoint.number) {
            g_auto(FileContent) content = file_content_map(file->path);
            file->checkpoint.flags &= ~ENTRY_IS_PENDING;
            file->checkpoint.digest = file_compute_digest(file, ENTRY_CHECKPOINT, content.bytes);
            file_entry_inspect_content(log, &file->checkpoint, content.bytes);
            file_entry_save(log, file, &file->checkpoint);
        }
    }
}

static bool restore_content(FileLog *log, const FileEntry *checkpoint) {
    const LoggedFile *file = checkpoint->file;
    g_auto(FileContent) current = file_content_map(file->path);
    if (!(checkpoint->flags & ENTRY_IS_PENDING) &&
        checkpoint->digest != file_compute_digest(file, ENTRY_CHECKPOINT, current.bytes))
        return false;
    if (checkpoint->flags & ENTRY_LACKS_FILE)
        return unlink(file->path) == 0 || !g_file_test(file->path, G_FILE_TEST_EXISTS);
    g_autoptr(GString) content = g_string_new(NULL);
    return file_entry_read_content(log, checkpoint, content) &&
           file_write(log->context, file->path, slice_from_buffer(content), NULL);
}

void file_log_restore_checkpoint(FileLog *log, LoggedFile *file) {
    guint index = 0;
    while (index < file->entries->len && ((FileEntry *)file->entries->pdata[index])->kind != ENTRY_CHECKPOINT)
        index++;
    if (index == file->entries->len)
        return;
    guint end = restore_content(log, file->entries->pdata[index]) ? file->entries->len : index + 1;
    store_begin(log->store);
    for (; index < end; index++)
        file_entry_delete(log, file->entries->pdata[index]);
    store_commit(log->store, false, NULL);
}
