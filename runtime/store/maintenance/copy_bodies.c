// Copies the bodies that copied rows reference. They are inserted under new ids, and then deduplicated
// against the target's.
#include "store/maintenance/copy_internal.h"
#include "store/maintenance/sweep.h"

// Limits how many bodies are in memory at once.
enum { BODIES_PER_BATCH = 32 };

static void collect_ids(GArray *ids, Rows selected) {
    g_auto(Rows) rows = selected;
    while (rows_next(&rows))
        g_array_append_vals(ids, &(int64_t){rows_get_integer(&rows, 0)}, 1);
}

static int compare_ids(const void *one, const void *other) {
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

// Sorted, with duplicates.
static GArray *find_referenced_ids(const Copy *copy) {
    GArray *ids = g_array_new(false, false, sizeof(int64_t));
    collect_ids(ids, store_query_values(copy->from, "SELECT body FROM cache", NULL));
    for (guint i = 0; i < copy->run_ranges->len; i++) {
        RunIdRange range = g_array_index(copy->run_ranges, RunIdRange, i);
        collect_ids(ids,
                    store_query(copy->from,
                                "SELECT body FROM journal WHERE run BETWEEN ?1 AND ?2 AND body <> 0 UNION ALL"
                                " SELECT body FROM notes WHERE run BETWEEN ?1 AND ?2 AND body <> 0",
                                INTEGER(range.first), INTEGER(range.last)));
    }
    g_array_sort(ids, compare_ids);
    return ids;
}

void copy_bodies(Copy *copy) {
    copy->body_offset = store_execute_plain(copy->to, "SELECT max(id) FROM bodies");
    g_autoptr(GArray) ids = find_referenced_ids(copy);
    for (guint next = 0; next < ids->len;) {
        int64_t first = g_array_index(ids, int64_t, next), last = first + BODIES_PER_BATCH - 1;
        g_auto(Rows) rows =
            store_query(copy->from, "SELECT id, fingerprint, bytes FROM bodies WHERE id BETWEEN ?1 AND ?2",
                        INTEGER(first), INTEGER(last));
        while (rows_next(&rows))
            store_execute(copy->to, "INSERT INTO bodies (id, fingerprint, bytes) VALUES (?1, ?2, ?3)",
                          INTEGER(rows_get_integer(&rows, 0) + copy->body_offset), rows_get_value(&rows, 1),
                          rows_get_value(&rows, 2));
        while (next < ids->len && g_array_index(ids, int64_t, next) <= last)
            next++;
    }
}

#define EXISTING_DUPLICATE(table)                                                                \
    "(SELECT min(had.id) FROM bodies come JOIN bodies had ON had.fingerprint = come.fingerprint" \
    " WHERE come.id = " table ".body AND had.fingerprint <> 0 AND had.id <= ?1 AND had.bytes = come.bytes)"
#define USE_DUPLICATES(table)                                                                            \
    "UPDATE " table " SET body = " EXISTING_DUPLICATE(table) " WHERE body > ?1 AND " EXISTING_DUPLICATE( \
        table) " IS NOT NULL"

void copy_merge_bodies(const Copy *copy) {
    static const char *const UPDATES[] = {USE_DUPLICATES("journal"), USE_DUPLICATES("notes"),
                                          USE_DUPLICATES("cache")};
    for (size_t i = 0; copy->body_offset && i < G_N_ELEMENTS(UPDATES); i++)
        store_execute(copy->to, UPDATES[i], INTEGER(copy->body_offset));
    sweep_bodies_now(copy->to);
}
