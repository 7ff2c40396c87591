#include "store/reporting/subtotals.h"

#include "store/reporting/call_counts.h"

enum { MIN_ENTRY_COUNT = 16, ENTRIES_PER_BATCH = 10000 };

typedef struct {
    const char *provider, *cost;
    int64_t account_id, step;

    int64_t first, last; // entry numbers; entries of other subtotals may lie between them
    Time since, until;   // when the earliest and the latest call ended
    int64_t calls, answered;
    CallCounts counts;
} Subtotal;

typedef struct {
    GHashTable *subtotals;
    GStringChunk *strings;
    Subtotal *latest; // most calls belong to the same subtotal as the previous one
} SubtotalSet;

static guint hash_subtotal(const void *data) {
    const Subtotal *subtotal = data;
    return g_str_hash(subtotal->cost) ^ (guint)(subtotal->account_id + subtotal->step);
}

static gboolean has_same_group(const void *one, const void *other) {
    const Subtotal *a = one, *b = other;
    return a->account_id == b->account_id && a->step == b->step && g_str_equal(a->cost, b->cost) &&
           g_str_equal(a->provider, b->provider);
}

static Subtotal *get_subtotal(SubtotalSet *set, Subtotal entry) {
    if (set->latest && has_same_group(set->latest, &entry))
        return set->latest;
    set->latest = g_hash_table_lookup(set->subtotals, &entry);
    if (!set->latest) {
        entry.provider = g_string_chunk_insert_const(set->strings, entry.provider);
        entry.cost = g_string_chunk_insert_const(set->strings, entry.cost);
        g_hash_table_add(set->subtotals, set->latest = g_memdup2(&entry, sizeof entry));
    }
    return set->latest;
}

static void add_entries(SubtotalSet *set, Store *store, int64_t run, int64_t after, int64_t last_number) {
    g_auto(Rows) rows =
        store_query(store,
                    "SELECT provider, cost, payer, number, ended_at, " CALL_ANSWERED ", " CALL_COUNT_COLUMNS
                    " FROM journal WHERE run = ?1 AND number > ?2 AND number <= ?3 ORDER BY number",
                    INTEGER(run), INTEGER(after), INTEGER(last_number));
    while (rows_next(&rows)) {
        int64_t number = rows_get_integer(&rows, 3);
        Time ended_at = rows_get_integer(&rows, 4);
        Subtotal *subtotal = get_subtotal(
            set, (Subtotal){rows_get_text(&rows, 0), rows_get_text(&rows, 1), rows_get_integer(&rows, 2),
                            ended_at / SUBTOTAL_STEP, .first = number, .since = ended_at});
        subtotal->last = number;
        subtotal->since = MIN(subtotal->since, ended_at);
        subtotal->until = MAX(subtotal->until, ended_at);
        subtotal->calls++;
        subtotal->answered += rows_get_integer(&rows, 5);
        call_counts_add(&subtotal->counts, &rows, 6);
    }
}

// -1 if the run was deleted.
static int64_t get_last_subtotaled_number(Store *store, int64_t run) {
    return store_execute(store, "SELECT " LAST_SUBTOTALED_NUMBER " + 1 FROM runs WHERE id = ?1",
                         INTEGER(run)) -
           1;
}

static void save_subtotals(const SubtotalSet *set, Store *store, int64_t run) {
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, set->subtotals);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const Subtotal *subtotal = key;
        store_execute(store,
                      "INSERT INTO subtotals VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
                      INTEGER(run), INTEGER(subtotal->last), INTEGER(subtotal->first),
                      TEXT(subtotal->provider), INTEGER(subtotal->account_id), TEXT(subtotal->cost),
                      INTEGER(subtotal->since), INTEGER(subtotal->until), INTEGER(subtotal->calls),
                      INTEGER(subtotal->answered), INTEGER(subtotal->counts.sent),
                      INTEGER(subtotal->counts.cached), INTEGER(subtotal->counts.failed));
    }
}

void subtotals_add(Store *store, int64_t run, int64_t last_number) {
    if (last_number < MIN_ENTRY_COUNT)
        return;
    g_autoptr(GHashTable) subtotals = g_hash_table_new_full(hash_subtotal, has_same_group, g_free, NULL);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    SubtotalSet set = {subtotals, strings, NULL};
    store_begin_reading(store);
    int64_t previous_last = get_last_subtotaled_number(store, run);
    for (int64_t after = previous_last; after < last_number; after += ENTRIES_PER_BATCH)
        add_entries(&set, store, run, after, MIN(after + ENTRIES_PER_BATCH, last_number));
    if (!store_commit(store, false, NULL) || !set.latest)
        return;
    store_begin(store);
    if (previous_last >= 0 && get_last_subtotaled_number(store, run) == previous_last)
        save_subtotals(&set, store, run);
    store_commit(store, false, NULL);
}
