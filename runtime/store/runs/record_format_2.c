// The appends of a run that began under store format 2 or export format 1. Each has the attribute
// "append DIGEST COUNT", for the COUNTth append of one text to one file. Its value is "EXECUTION OFFSET",
// followed by " done" once the append is complete.
#include <inttypes.h>

#include "store/runs/record_internal.h"

static char *format_note_name(Record *record, const char *path, Slice lines) {
    Hash hash = hash_concatenation((Slice){path, strlen(path) + 1}, lines);
    guint count = GPOINTER_TO_UINT(g_hash_table_lookup(record->append_counts, &hash)) + 1;
    g_hash_table_insert(record->append_counts, g_memdup2(&hash, sizeof hash), GUINT_TO_POINTER(count));
    return g_strdup_printf("append %016" PRIx64 "%016" PRIx64 " %u", hash.high, hash.low, count);
}

bool record_has_format_2_append(Record *record, const char *path, FileAppend append) {
    if (!record->journal || journal_has_task_ids(record->journal))
        return false;
    g_autofree char *name = format_note_name(record, path, append.content);
    g_autoptr(GString) note = g_string_new(NULL);
    if (!run_attribute_read(record->store, record->id, name, note))
        return false;
    char *rest;
    int64_t execution = g_ascii_strtoll(note->str, &rest, 10), offset = g_ascii_strtoll(rest, &rest, 10);
    if (record_is_replay(record))
        return execution < record->run->execution_count &&
               record_replay_input(record, INPUT_FILE, path, note);

    bool is_done = *rest;
    g_auto(FileContent) content = file_content_map(path);
    if (file_content_contains(content, offset, append.content) ||
        (is_done && file_content_contains(content, 0, append.content)))
        return true;
    if (is_done)
        return false;
    return file_append(record->context, path, append, MIN(offset, file_get_size(path)), &(FileRange){0},
                       NULL);
}
