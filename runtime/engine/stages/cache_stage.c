// The cache stage: serves fresh entries, revalidates stale ones, and uses a fetch lock so that only one
// process fetches an entry.
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "net/headers.h"
#include "request/freshness.h"
#include "request/url_template.h"

// A process that is killed while it holds a fetch lock sends no notification, so waiters poll.
#define DEAD_PEER_CHECK_INTERVAL (SECOND / 4)
#define FETCH_LOCK_MARGIN (5 * SECOND)

// How many queued calls have their cache entries prefetched, starting with the call being admitted.
enum { MAX_PREFETCH_CALLS = 16 };

static void append_length_prefixed(GString *out, const char *text) {
    size_t length = text ? strlen(text) : 0;
    g_string_append_len(out, (const char *)&length, sizeof length);
    slice_append(out, (Slice){text, length});
}

// Hashes the account, the query credential and the headers into `digest` and `plain_digest`.
static void compute_credential_digests(const Call *call, Credentials *credentials) {
    g_autoptr(GString) text = g_string_new(NULL);
    append_length_prefixed(text, call->operation->provider->account);
    append_length_prefixed(text, credentials->query_value);
    for (const struct curl_slist *header = credentials->headers; header; header = header->next)
        append_length_prefixed(text, header->data);
    credentials->plain_digest = hash_secret(slice_from_buffer(text));
    sanitize_blind_credentials(call->engine, text);
    credentials->digest = hash_secret(slice_from_buffer(text));
}

// The rule that the operation's `cache` gives for a request that is sent at `time`.
static CacheTtlRule get_configured_rule(const Call *call, Time time) {
    const GString *arguments = call->reuse.cache_arguments;
    return freshness_get_rule(call->operation,
                              arguments ? slice_from_buffer(arguments) : slice_from_string("{}"), time);
}

static void resolve_cache_arguments(Call *call) {
    const Operation *operation = call->operation;
    CallReuseState *reuse = &call->reuse;
    if (reuse->cache_arguments || !operation->cache || !operation->cache->past_date_arguments)
        return;
    reuse->cache_arguments = g_string_new(NULL);
    if (call->is_raw)
        url_template_match(operation, call->request.url->str, reuse->cache_arguments);
    else
        url_template_merge_defaults(reuse->cache_arguments, operation, slice_from_buffer(reuse->arguments));
}

bool cache_forbids_reuse(Call *call) {
    resolve_cache_arguments(call);
    return call->reuse.refreshes ||
           get_configured_rule(call, clock_now(call->engine->context->clock)).kind == CACHE_TTL_NONE;
}

// If `has_changed` is not NULL, blinds the credentials in the key and sets it to whether that changed the
// key.
static CacheKey compute_key(const Call *call, bool *has_changed) {
    const HttpRequest *http_request = &call->request;
    const Operation *operation = call->operation;
    const Hash *credential_digest =
        has_changed ? &http_request->credentials->digest : &http_request->credentials->plain_digest;
    g_autoptr(GString) text = g_string_sized_new(255);
    g_string_append_c(g_string_append(text, operation->provider->name), ' ');
    slice_append(text, slice_from_buffer(http_request->url));
    if (has_changed)
        *has_changed = sanitize_blind_credentials(call->engine, text) ||
                       !hash_equal(credential_digest, &http_request->credentials->plain_digest);
    int64_t resource = (int64_t)hash_bytes(slice_from_buffer(text)).low;
    g_string_append_c(text, '\0');
    g_string_append_len(text, (const char *)credential_digest, sizeof *credential_digest);
    g_string_append_len(text, (const char *)&call->oauth.identity, sizeof call->oauth.identity);
    g_string_append_c(g_string_append(text, http_request->method), (char)operation->format);
    if (operation->tool)
        g_string_append_len(text, operation->tool, (gssize)strlen(operation->tool) + 1);
    if (call->download)
        g_string_append_printf(text, "%c%s%c", '\0', download_get_path(call->download), '\0');
    if (http_request->body)
        slice_append(text, slice_from_buffer(http_request->body));
    if (has_changed && http_request->body)
        *has_changed |= sanitize_blind_credentials(call->engine, text);
    return (CacheKey){resource, hash_bytes(slice_from_buffer(text))};
}

void cache_make_key(Call *call) {
    CallReuseState *reuse = &call->reuse;
    Credentials *credentials = (Credentials *)call->request.credentials;
    if (!credentials->digest.low)
        compute_credential_digests(call, credentials);
    call->oauth.identity = oauth_session_poll_identity(credentials->oauth_session);
    bool is_blinded;
    reuse->key = compute_key(call, &is_blinded);
    if (is_blinded)
        reuse->format_2_key = compute_key(call, NULL);
    reuse->has_key = true;
    resolve_cache_arguments(call);
}

static Duration get_request_max_age(const Call *call) {
    return freshness_get_request_max_age(call->request.credentials->headers);
}

static CacheTtlRule get_effective_rule(const Call *call, Time time) {
    CacheTtlRule rule = get_configured_rule(call, time);
    // The headers of the final response do not give the lifetime of the redirect.
    bool http_applies = g_str_equal(call->request.method, "GET") && !call->redirect_count;
    // A tool's annotations are not known before it is sent, but only an idempotent tool can have an entry.
    bool may_be_idempotent =
        call->is_idempotent || (call->operation->is_idempotent_if_annotated && !call->transfer.sent_at);
    if (!may_be_idempotent || call->is_write || call->download || call->reuse.may_have_side_effects ||
        (rule.kind == CACHE_TTL_FROM_HEADERS && (!http_applies || get_request_max_age(call) < 0)))
        rule.kind = CACHE_TTL_NONE;
    return rule;
}

bool cache_depends_on_headers(const Call *call) {
    return !call->reuse.refreshes &&
           get_effective_rule(call, clock_now(call->engine->context->clock)).kind == CACHE_TTL_FROM_HEADERS;
}

Time cache_get_expiry(const Call *call, const StoredResponse *response) {
    CacheTtlRule rule = get_configured_rule(call, response->fetched_at);
    if (rule.kind != CACHE_TTL_FROM_HEADERS)
        return freshness_get_expiry(rule, response);
    if (!g_str_equal(call->request.method, "GET"))
        return FOREVER;
    Time expiry = freshness_is_explicit(response) ? freshness_get_expiry(rule, response) : FOREVER;
    return MIN(expiry, response->fetched_at + get_request_max_age(call));
}

static bool is_fresh(const Call *call, const StoredResponse *response, Time now) {
    const Engine *engine = call->engine;
    Time min_fetched_at = call->reuse.refreshes     ? call->started_at
                          : engine->options.refresh ? engine->reuse.started_at
                                                    : 0;
    CacheTtlRule rule = get_effective_rule(call, response->fetched_at);
    if (rule.kind == CACHE_TTL_FROM_HEADERS && freshness_get_age(response, now) >= get_request_max_age(call))
        return false;
    Time end = freshness_get_expiry(rule, response);
    // An entry with a future `fetched_at` was stored before the clock was set back, so its age is unknown.
    return response->fetched_at >= min_fetched_at && now < end &&
           (response->fetched_at <= now || end == FOREVER);
}

static void serve_offline(Call *call) {
    ReuseState *reuse = &call->engine->reuse;
    if (!call->reuse.cached_response) {
        call_fail(call, error_new(ERROR_NOT_RECORDED,
                                  "the cache has no reply to this call, and the run is --offline"));
        return;
    }
    call_succeed_with_stored(call, g_steal_pointer(&call->reuse.cached_response), "stale");
    if (!reuse->has_warned_of_stale)
        log_line(call->engine->context->log,
                 "warning: --offline uses replies that are out of date; that of %s.%s is %s old",
                 call->operation->provider->name, call->operation->name,
                 duration_format(call->response.age).text);
    reuse->has_warned_of_stale = true;
}

// Whether other processes should wait for this call's response instead of sending their own request.
static bool uses_fetch_lock(const Call *call, Time now) {
    CacheTtlRule rule = get_effective_rule(call, now);
    if (rule.kind != CACHE_TTL_FROM_HEADERS)
        return rule.kind != CACHE_TTL_NONE;
    const StoredResponse *stale = call->reuse.cached_response;
    return stale && get_request_max_age(call) > 0 && freshness_get_expiry(rule, stale) > stale->fetched_at;
}

static StoredResponse *find_entry(Store *store, const CallReuseState *reuse) {
    StoredResponse *response = cache_get(store, &reuse->key);
    return response || !reuse->format_2_key.resource ? response : cache_get(store, &reuse->format_2_key);
}

bool cache_try_serve(Call *call) {
    Engine *engine = call->engine;
    CallReuseState *reuse = &call->reuse;
    Time now = clock_now(engine->context->clock);
    g_clear_pointer(&reuse->cached_response, stored_response_unref);
    if (get_effective_rule(call, now).kind != CACHE_TTL_NONE) {
        reuse->cached_response = find_entry(engine->reuse.store, reuse);
        if (!reuse->cached_response && engine->options.plan)
            reuse->cached_response = find_entry(plan_get_real_store(engine->options.plan), reuse);
        if (reuse->cached_response &&
            sanitize_restore_response(engine, OPEN_CACHE_DATA, &reuse->cached_response) != OPENED_ALL)
            g_clear_pointer(&reuse->cached_response, stored_response_unref);
    }
    reuse->lookup_transaction = store_get_transaction_id(engine->reuse.store);

    if (store_get_error(engine->reuse.store)) {
        call_move(call, &engine->reuse.awaiting_peer_fetch); // a failed lookup is not a miss
        return true;
    }
    if (reuse->cached_response && is_fresh(call, reuse->cached_response, now))
        call_succeed_with_stored(call, g_steal_pointer(&reuse->cached_response), "cache");
    else if (engine->options.offline)
        serve_offline(call);
    else if (uses_fetch_lock(call, now) && cache_is_locked_by_peer(engine->reuse.store, &reuse->key, now))
        call_move(call, &engine->reuse.awaiting_peer_fetch);
    else
        return false;
    return true;
}

void cache_prefetch_calls(const GList *link, guint max_count) {
    if (!link || !store_is_shared(((Call *)link->data)->engine->reuse.store))
        return;
    for (; link && max_count; link = link->next, max_count--) {
        Call *call = link->data;
        Store *store = call->engine->reuse.store;
        if (!call->reuse.has_key && call->queue == &call->engine->reuse.pending_lookup)
            cache_make_key(call);
        call->reuse.prefetch_transaction = store_get_transaction_id(store);
        if (!call->reuse.has_key ||
            get_effective_rule(call, clock_now(call->engine->context->clock)).kind == CACHE_TTL_NONE)
            continue;
        cache_prefetch(store, &call->reuse.key);
        if (call->reuse.format_2_key.resource)
            cache_prefetch(store, &call->reuse.format_2_key);
    }
}

bool cache_try_serve_at_admission(Call *call) {
    const Engine *engine = call->engine;
    uint64_t transaction = store_get_transaction_id(engine->reuse.store);
    if (!call->reuse.has_key || call->redirect_count || call->reuse.lookup_transaction == transaction ||
        !uses_fetch_lock(call, clock_now(engine->context->clock)))
        return false;
    if (call->reuse.prefetch_transaction != transaction)
        cache_prefetch_calls(&call->link, MAX_PREFETCH_CALLS);
    return cache_try_serve(call);
}

static void add_conditional_header(CallReuseState *reuse, const char *condition, const char *validator) {
    Slice value = headers_find(reuse->cached_response->headers, validator);
    g_autofree char *line = value.length ? g_strdup_printf("%s: %.*s", condition, SLICE_ARGS(value)) : NULL;
    if (line)
        reuse->conditional_headers = curl_slist_append(reuse->conditional_headers, line);
}

// Only for the URL that returned the validators, and never if the caller has set a conditional header.
static bool may_revalidate(const Call *call) {
    return call->reuse.cached_response && !call->redirect_count && g_str_equal(call->request.method, "GET") &&
           !credentials_have_condition(call->request.credentials) &&
           slice_equal(call->reuse.cached_response->url, slice_from_buffer(call->request.url));
}

void cache_on_admitted(Call *call) {
    CallReuseState *reuse = &call->reuse;
    Time now = clock_now(call->engine->context->clock);
    g_clear_pointer(&reuse->conditional_headers, curl_slist_free_all);
    if (may_revalidate(call)) {
        add_conditional_header(reuse, "If-None-Match", "etag");
        add_conditional_header(reuse, "If-Modified-Since", "last-modified");
    }
    reuse->has_fetch_lock = reuse->has_key && uses_fetch_lock(call, now);
    if (reuse->has_fetch_lock)
        cache_acquire_fetch_lock(call->engine->reuse.store, &reuse->key,
                                 now + call->timeout + FETCH_LOCK_MARGIN);
}

const struct curl_slist *cache_build_request_headers(Call *call, const struct curl_slist *other_headers) {
    if (!call->reuse.conditional_headers)
        return other_headers;
    for (; other_headers; other_headers = other_headers->next)
        curl_slist_append(call->reuse.conditional_headers, other_headers->data);
    return call->reuse.conditional_headers;
}

void cache_on_settled(Call *call) {
    if (call->reuse.has_fetch_lock)
        cache_release_fetch_lock(call->engine->reuse.store, &call->reuse.key);
    call->reuse.has_fetch_lock = false;
}

bool cache_evict_on_etag_mismatch(Call *call) {
    CallReuseState *reuse = &call->reuse;
    if (call->response.status != 304 || !reuse->conditional_headers ||
        freshness_etags_match(reuse->cached_response->headers, call->response.headers))
        return false;
    cache_remove(call->engine->reuse.store, &reuse->key);
    g_clear_pointer(&reuse->cached_response, stored_response_unref);
    return true;
}

bool cache_try_serve_revalidated(Call *call) {
    if (call->response.status != 304 || !call->reuse.conditional_headers)
        return false;
    g_autoptr(GString) headers = g_string_new(NULL);
    StoredResponse confirmed = *call->reuse.cached_response;
    freshness_merge_headers(headers, confirmed.headers, call->response.headers);
    confirmed.headers = slice_from_buffer(headers);
    confirmed.fetched_at = call_get_send_time(call);
    call_succeed_with_stored(call, stored_response_copy(&confirmed), "revalidated");
    return true;
}

bool cache_may_store(const Call *call, const StoredResponse *response) {
    return call->reuse.has_key &&
           freshness_allows_storing(get_effective_rule(call, response->fetched_at), response);
}

void cache_on_finished(Call *call, StoredResponse *response) {
    Store *store = call->engine->reuse.store;
    CallReuseState *reuse = &call->reuse;
    if (call_may_have_written(call) && reuse->has_key)
        cache_remove_resource(store, reuse->key.resource);
    if (call_may_have_written(call) && reuse->format_2_key.resource)
        cache_remove_resource(store, reuse->format_2_key.resource);
    if (!response || !reuse->has_key ||
        !(g_str_equal(call->response.source, "network") || g_str_equal(call->response.source, "revalidated")))
        return;
    OAuthSession *session = call->request.credentials->oauth_session;
    if (session && oauth_session_poll_identity(session) != call->oauth.identity)
        return; // the signed-in user has changed since the key was computed
    if (cache_may_store(call, response))
        cache_put(store, &reuse->key, response,
                  freshness_get_expiry(get_effective_rule(call, response->fetched_at), response));
    else if (reuse->cached_response)
        cache_remove(store, &reuse->key);
}

static void requeue_peer_waiters(void *data) {
    ReuseState *reuse = data;
    timer_stop(&reuse->peer_fetch_timer);
    while (reuse->awaiting_peer_fetch.head)
        call_move(reuse->awaiting_peer_fetch.head->data, &reuse->pending_lookup);
}

void cache_after_commit(Engine *engine, const Error *failure) {
    ReuseState *reuse = &engine->reuse;
    while (failure && reuse->awaiting_peer_fetch.head)
        call_fail(reuse->awaiting_peer_fetch.head->data, error_copy(failure));
    if (!reuse->awaiting_peer_fetch.length || reuse->peer_fetch_timer.queue_node)
        return;
    reuse->peer_fetch_timer = (Timer){.callback = requeue_peer_waiters, .data = reuse};
    timer_start(&reuse->peer_fetch_timer, engine->loop, DEAD_PEER_CHECK_INTERVAL);
    if (!reuse->notification_watch)
        reuse->notification_watch =
            file_watch_new(engine->loop, peers_get_notification_path(store_get_peers(reuse->store)),
                           requeue_peer_waiters, reuse);
}
