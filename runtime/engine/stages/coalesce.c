// Single-flight coalescing: identical idempotent calls in one process share one request.
//
// A call follows an identical leader that has not finished. It also reuses a recently trimmed response if it
// has a different `trim`; repeating the same `trim` is polling, and sends a new request. A call that passes a
// response's `next_offset` continues in that response at any age, since the offset is not valid in another.
#include "engine/pipeline.h"

#define MAX_REUSE_LIFETIME MINUTE
enum { MAX_RECENT_RESPONSES = 256, MAX_RECENT_BYTES = 16 << 20 };

typedef struct {
    Hash variant;
    StoredResponse *response;
    Duration expires_at; // monotonic; applies to calls with another `trim`
    uint64_t transaction;
    GHashTable *served_trims; // set of serialized TrimOptions values
    GHashTable *next_offsets; // set of the `next_offset` values returned
} RecentResponse;

static void recent_response_free(void *data) {
    RecentResponse *recent = data;
    stored_response_unref(recent->response);
    g_hash_table_unref(recent->served_trims);
    g_hash_table_unref(recent->next_offsets);
    g_free(recent);
}

static void append_names(GString *out, const char *const *names) {
    for (; names && *names; names++)
        g_string_append_printf(out, "%s\n", *names);
    g_string_append_c(out, '|');
}

// Returns false if `trim` was served before.
static bool add_served_trim(RecentResponse *recent, const TrimOptions *trim) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%zu %zu %zu %s|", trim->offset, trim->max_rows, trim->max_bytes,
                    trim->select ? trim->select : "");
    append_names(text, trim->select_keys);
    append_names(text, trim->fields);
    return g_hash_table_add(recent->served_trims, g_string_free(text, false));
}

static GList *find_recent(const ReuseState *reuse, const Call *call) {
    GList *link = reuse->recent_responses.tail;
    while (link && !hash_equal(&((RecentResponse *)link->data)->variant, &call->reuse.key.variant))
        link = link->prev;
    return link;
}

static void remove_recent(ReuseState *reuse, GList *link) {
    reuse->recent_bytes -= ((RecentResponse *)link->data)->response->body.length;
    recent_response_free(link->data);
    g_queue_delete_link(&reuse->recent_responses, link);
}

static void serve_from_recent(Call *call, const RecentResponse *recent) {
    call->reuse.is_joined = true;
    call_succeed_with_stored(call, stored_response_ref(recent->response), "joined");
}

bool coalesce_try_continue(Call *call) {
    GList *link = call->trim.offset ? find_recent(&call->engine->reuse, call) : NULL;
    const RecentResponse *recent = link ? link->data : NULL;
    if (!recent || !g_hash_table_contains(recent->next_offsets, GSIZE_TO_POINTER(call->trim.offset)) ||
        cache_forbids_reuse(call))
        return false;
    serve_from_recent(call, recent);
    return true;
}

static bool try_serve_recent(Call *call) {
    ReuseState *reuse = &call->engine->reuse;
    GList *link = find_recent(reuse, call);
    if (!link)
        return false;
    RecentResponse *recent = link->data;
    if (cache_forbids_reuse(call) ||
        clock_get_monotonic(call->engine->context->clock) >= recent->expires_at ||
        !add_served_trim(recent, &call->trim)) {
        remove_recent(reuse, link);
        return false;
    }
    serve_from_recent(call, recent);
    return true;
}

// Responses of the current transaction are kept whatever their size, since they have not been delivered yet.
static void evict_oldest(ReuseState *reuse) {
    while (
        (reuse->recent_responses.length > MAX_RECENT_RESPONSES || reuse->recent_bytes > MAX_RECENT_BYTES) &&
        ((RecentResponse *)reuse->recent_responses.head->data)->transaction !=
            store_get_transaction_id(reuse->store))
        remove_recent(reuse, reuse->recent_responses.head);
}

// Replaces any earlier response to the same request. Calls with another `trim` may reuse it for `lifetime`.
static RecentResponse *add_recent(Call *call, Duration lifetime) {
    ReuseState *reuse = &call->engine->reuse;
    GList *earlier = find_recent(reuse, call);
    if (earlier)
        remove_recent(reuse, earlier);
    RecentResponse *recent = g_new(RecentResponse, 1);
    *recent = (RecentResponse){
        .variant = call->reuse.key.variant,
        .response = call_share_response(call),
        .expires_at = clock_get_monotonic(call->engine->context->clock) + lifetime,
        .transaction = store_get_transaction_id(reuse->store),
        .served_trims = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .next_offsets = g_hash_table_new(NULL, NULL),
    };
    add_served_trim(recent, &call->trim);
    g_queue_push_tail(&reuse->recent_responses, recent);
    reuse->recent_bytes += recent->response->body.length;
    evict_oldest(reuse);
    return recent;
}

static Duration get_reuse_lifetime(Call *call) {
    g_autoptr(StoredResponse) response = call_share_response(call);
    return MIN(cache_get_expiry(call, response) - clock_now(call->engine->context->clock),
               MAX_REUSE_LIFETIME);
}

void coalesce_retain_for_continuation(Call *call) {
    bool is_from_cache = call->reuse.has_key && g_str_equal(call->response.source, "cache");
    GList *link = call->reuse.has_key ? find_recent(&call->engine->reuse, call) : NULL;
    RecentResponse *recent = link ? link->data : NULL;
    if (!recent || recent->response != call->reuse.stored_response)
        recent = is_from_cache ? add_recent(call, 0) : NULL;
    if (recent)
        g_hash_table_add(recent->next_offsets, GSIZE_TO_POINTER(call->response.next_offset));
}

// Whether the request of `call` has already been sent.
static bool is_sent(const Call *call) {
    const Engine *engine = call->engine;
    return call->queue == &engine->in_flight || call->queue == &engine->received ||
           call->queue == &engine->reuse.pending_persist;
}

bool coalesce_try_join(Call *call) {
    GHashTable *leaders = call->engine->reuse.leaders;
    if (!call->is_idempotent || call->is_write)
        return false;
    if (try_serve_recent(call))
        return true;
    Call *leader = g_hash_table_lookup(leaders, &call->reuse.key.variant);
    if (leader && leader != call && !(is_sent(leader) && cache_forbids_reuse(call))) {
        call->reuse.is_joined = true;
        call_move(call, &leader->reuse.followers);
        return true;
    }
    g_hash_table_replace(leaders, &call->reuse.key.variant, call);
    return false;
}

// Returns whether `call` was the leader for its key.
static bool remove_leader(Call *call) {
    GHashTable *leaders = call->engine->reuse.leaders;
    return call->reuse.has_key && g_hash_table_lookup(leaders, &call->reuse.key.variant) == call &&
           g_hash_table_remove(leaders, &call->reuse.key.variant);
}

// Removes `call` as leader and moves its followers back to `pending_lookup`.
static void requeue_followers(Call *call) {
    remove_leader(call);
    while (call->reuse.followers.head) {
        Call *follower = call->reuse.followers.head->data;
        follower->reuse.is_joined = false;
        call_move(follower, &call->engine->reuse.pending_lookup);
    }
}

void coalesce_on_finished(Call *call) {
    GQueue *followers = &call->reuse.followers;
    // A cancelled call did not use all its attempts, so its failure is not passed to its followers.
    if (call->error && call->is_stopping)
        requeue_followers(call);
    RecentResponse *recent = remove_leader(call) && !call->error && trim_is_requested(&call->trim)
                                 ? add_recent(call, get_reuse_lifetime(call))
                                 : NULL;
    while (followers->head) {
        Call *follower = followers->head->data;
        if (recent)
            add_served_trim(recent, &follower->trim);
        if (call->error)
            call_fail(follower, error_copy(call->error));
        else
            call_succeed_with_stored(follower, call_share_response(call), "joined");
    }
    if (call_may_have_written(call))
        coalesce_invalidate_all(&call->engine->reuse);
}

void coalesce_invalidate_all(ReuseState *reuse) {
    g_hash_table_remove_all(reuse->leaders);
    while (reuse->recent_responses.head)
        remove_recent(reuse, reuse->recent_responses.head);
}
