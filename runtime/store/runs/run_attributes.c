#include "store/runs/run_attributes.h"

#include "base/text.h"
#include "store/cache/stored_response.h"

// A longer value goes to `bodies`, where runs share it.
enum { MAX_INLINE_VALUE_BYTES = 4096 };

static bool append_attribute(Store *store, int64_t run, const char *name, GString *out) {
    g_auto(Rows) rows = store_query(store,
                                    "SELECT COALESCE(bytes, value) FROM notes LEFT JOIN bodies ON id = body"
                                    " WHERE run = ?1 AND name = ?2",
                                    INTEGER(run), TEXT(name));
    if (!rows_next(&rows))
        return false;
    slice_append(out, rows_get_bytes(&rows, 0));
    return true;
}

bool run_attribute_read(Store *store, int64_t run, const char *name, GString *out) {
    store_begin_reading(store);
    bool exists = append_attribute(store, run, name, out);
    return store_commit(store, false, NULL) && exists;
}

bool run_attribute_write(Store *store, int64_t run, const char *name, Slice value, Error **error) {
    store_begin(store);
    int64_t body = value.length > MAX_INLINE_VALUE_BYTES ? body_save(store, value) : 0;
    if (value.data)
        store_execute(store,
                      "INSERT INTO notes (run, name, value, body) VALUES (?1, ?2, ?3, ?4)"
                      " ON CONFLICT (run, name) DO UPDATE SET value = ?3, body = ?4",
                      INTEGER(run), TEXT(name), BYTES(body ? slice_from_string("") : value), INTEGER(body));
    else
        store_execute(store, "DELETE FROM notes WHERE run = ?1 AND name = ?2", INTEGER(run), TEXT(name));
    return store_commit(store, false, error);
}

#define HAS_PREFIX " WHERE run = ?1 AND name >= ?2 AND name < ?3"

// The first name that sorts after all those with `prefix`, as a new string.
static char *get_prefix_end(const char *prefix) {
    char *end = g_strdup(prefix);
    end[strlen(end) - 1]++;
    return end;
}

void run_attributes_visit(Store *store, int64_t run, const char *prefix, RunAttributeVisitor *visit,
                          void *data) {
    g_autofree char *end = get_prefix_end(prefix);
    g_autoptr(GString) value = g_string_new(NULL);
    g_auto(Rows) rows =
        store_query(store,
                    "SELECT name, COALESCE(bytes, value) FROM notes LEFT JOIN bodies ON id = body" HAS_PREFIX
                    " ORDER BY name",
                    INTEGER(run), TEXT(prefix), TEXT(end));
    while (rows_next(&rows)) {
        slice_append(g_string_truncate(value, 0), rows_get_bytes(&rows, 1));
        visit(data, rows_get_text(&rows, 0) + strlen(prefix), value);
    }
}

void run_attributes_delete(Store *store, int64_t run, const char *prefix) {
    g_autofree char *end = get_prefix_end(prefix);
    store_execute(store, "DELETE FROM notes" HAS_PREFIX, INTEGER(run), TEXT(prefix), TEXT(end));
}
