#include "store/runs/unreplayed_calls.h"

#include "db/query.h"

typedef struct {
    int64_t number;
    const char *provider, *operation; // interned
    GQueue *queue;                    // that holds `link`
    GList link;
} UnreplayedCall;

struct UnreplayedCalls {
    Store *store;
    int64_t run;
    GHashTable *by_number; // owns each UnreplayedCall
    GHashTable *by_task;   // of GQueue, by TaskId
    GQueue of_ended_tasks;
    bool matches_any_operation;
};

UnreplayedCalls *unreplayed_calls_new(Store *store, int64_t run) {
    UnreplayedCalls *calls = g_new(UnreplayedCalls, 1);
    *calls = (UnreplayedCalls){
        .store = store,
        .run = run,
        .by_number = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
        .by_task = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free),
    };
    return calls;
}

void unreplayed_calls_free(UnreplayedCalls *calls) {
    g_hash_table_unref(calls->by_number);
    g_hash_table_unref(calls->by_task);
    g_free(calls);
}

static void enqueue_call(UnreplayedCall *call, GQueue *queue) {
    call->queue = queue;
    g_queue_push_tail_link(queue, &call->link);
}

void unreplayed_calls_add(UnreplayedCalls *calls, int64_t number, TaskId task, const char *provider,
                          const char *operation) {
    GQueue *queue = g_hash_table_lookup(calls->by_task, &task);
    if (!queue) {
        queue = g_new0(GQueue, 1);
        g_hash_table_insert(calls->by_task, g_memdup2(&task, sizeof task), queue);
    }
    UnreplayedCall *call = g_new(UnreplayedCall, 1);
    *call =
        (UnreplayedCall){number, g_intern_string(provider), g_intern_string(operation), .link.data = call};
    enqueue_call(call, queue);
    g_hash_table_insert(calls->by_number, &call->number, call);
}

void unreplayed_calls_remove(UnreplayedCalls *calls, int64_t number) {
    UnreplayedCall *call = g_hash_table_lookup(calls->by_number, &number);
    if (!call)
        return;
    g_queue_unlink(call->queue, &call->link);
    g_hash_table_remove(calls->by_number, &number);
}

void unreplayed_calls_end_task(UnreplayedCalls *calls, TaskId task) {
    GQueue *queue = g_hash_table_lookup(calls->by_task, &task);
    while (queue && queue->head)
        enqueue_call(g_queue_pop_head_link(queue)->data, &calls->of_ended_tasks);
}

void unreplayed_calls_match_any_operation(UnreplayedCalls *calls) {
    calls->matches_any_operation = true;
}

size_t unreplayed_calls_get_count(const UnreplayedCalls *calls) {
    return g_hash_table_size(calls->by_number);
}

// With a NULL `operation`, every call matches.
static int64_t find_lowest_number(const GQueue *queue, const char *provider, const char *operation) {
    int64_t lowest = 0;
    for (const GList *link = queue ? queue->head : NULL; link; link = link->next) {
        const UnreplayedCall *call = link->data;
        if ((!lowest || call->number < lowest) && (!operation || (g_str_equal(call->provider, provider) &&
                                                                  g_str_equal(call->operation, operation))))
            lowest = call->number;
    }
    return lowest;
}

int64_t unreplayed_calls_find(const UnreplayedCalls *calls, TaskId task, const char *provider,
                              const char *operation) {
    if (calls->matches_any_operation)
        operation = NULL;
    int64_t own = find_lowest_number(g_hash_table_lookup(calls->by_task, &task), provider, operation);
    return own ? own : find_lowest_number(&calls->of_ended_tasks, provider, operation);
}

void unreplayed_calls_describe(const UnreplayedCalls *calls, int64_t number, GString *out) {
    store_begin_reading(calls->store);
    Rows rows = store_query(
        calls->store,
        "SELECT arguments, request_body, provider, operation FROM journal WHERE run = ?1 AND number = ?2",
        INTEGER(calls->run), INTEGER(number));
    if (rows_next(&rows)) {
        g_string_append_printf(out, "%s.%s with ", rows_get_text(&rows, 2), rows_get_text(&rows, 3));
        slice_append(out, rows_get_bytes(&rows, 0));
        if (rows_get_bytes(&rows, 1).length)
            slice_append(g_string_append_c(out, ' '), rows_get_bytes(&rows, 1));
    }
    rows_end(&rows);
    store_commit(calls->store, false, NULL);
}

void unreplayed_calls_dismiss(UnreplayedCalls *calls, int64_t number) {
    unreplayed_calls_remove(calls, number);
    store_begin(calls->store);
    store_execute(calls->store, "UPDATE journal SET has_side_effects = 0 WHERE run = ?1 AND number = ?2",
                  INTEGER(calls->run), INTEGER(number));
    store_commit(calls->store, false, NULL);
}
