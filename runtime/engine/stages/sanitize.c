#include "engine/stages/sanitize.h"

#include "base/text.h"
#include "engine/pipeline.h"
#include "net/headers.h"
#include "secrets/detect.h"

// A script that signs each request has a new credential each time, so only the first MAX_FULL_RESCANS rescans
// cover all entries of this execution and recent large responses.
enum { MAX_FULL_RESCANS = 8, MAX_RESCAN_BODY_BYTES = 16384, RESCAN_OVERLAP_ENTRIES = 16 };

static void scan_for_tokens(const Call *call, const StoredResponse *response) {
    Secrets *secrets = call->engine->context->secrets;
    bool is_grant = !call->rpc && g_strcmp0(call->request.method, "POST") == 0;
    secrets_scan_response_body(secrets, response->body, response->is_json, is_grant);
    for (HeaderCursor field = {.remaining = response->headers}; headers_next(&field);)
        secrets_scan_response_field(secrets, field.name, field.value, is_grant);
    const char *query = call->redirect_count ? text_find(response->url, slice_from_string("?")) : NULL;
    if (query)
        secrets_scan_response_query(secrets, slice_from_range(query + 1, slice_end(response->url)));
}

void sanitize_scan_error_body(const Call *call) {
    secrets_scan_response_body(call->engine->context->secrets, call->response.body, call->response.is_json,
                               false);
}

// A response with a mutable URL, headers and body.
typedef struct {
    StoredResponse base;
    GString *url, *headers, *body;
} MutableResponse;

static MutableResponse mutable_response_init(const StoredResponse *response) {
    return (MutableResponse){*response, text_copy(response->url), text_copy(response->headers),
                             text_copy(response->body)};
}

static void mutable_response_clear(MutableResponse *copy) {
    g_string_free(copy->url, true);
    g_string_free(copy->headers, true);
    g_string_free(copy->body, true);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MutableResponse, mutable_response_clear)

static StoredResponse *mutable_response_finish(MutableResponse *copy) {
    copy->base.url = slice_from_buffer(copy->url);
    copy->base.headers = slice_from_buffer(copy->headers);
    if (!slice_equal(copy->base.body, slice_from_buffer(copy->body)))
        copy->base.body_id = 0;
    copy->base.body = slice_from_buffer(copy->body);
    return stored_response_copy(&copy->base);
}

StoredResponse *sanitize_response(const Call *call, const StoredResponse *response) {
    Secrets *secrets = call->engine->context->secrets;
    scan_for_tokens(call, response);
    if (!secrets_needs_sealing(secrets, response->body) &&
        !secrets_needs_sealing(secrets, response->headers) &&
        !secrets_needs_sealing(secrets, response->url) && !headers_find(response->headers, "set-cookie").data)
        return NULL;
    g_auto(MutableResponse) copy = mutable_response_init(response);
    g_string_truncate(copy.headers, 0);
    for (HeaderCursor field = {.remaining = response->headers}; headers_next(&field);)
        if (!header_has_name(&field, "set-cookie"))
            headers_append(copy.headers, &field);
    SealKey *key = store_get_seal_key(call->engine->reuse.store);
    secrets_seal(secrets, key, SEAL_PORTABLE, copy.url);
    bool needs_this_key = secrets_seal(secrets, key, SEAL_PORTABLE, copy.headers);
    if (secrets_seal(secrets, key, SEAL_PORTABLE, copy.body) || needs_this_key)
        copy.base.sealed_by = seal_key_get_id(key);
    return mutable_response_finish(&copy);
}

OpenResult sanitize_restore_response(Engine *engine, OpenMode mode, StoredResponse **response) {
    if (!text_has_marker((*response)->body) && !text_has_marker((*response)->headers) &&
        !text_has_marker((*response)->url))
        return OPENED_ALL;
    Secrets *secrets = engine->context->secrets;
    // Credentials are otherwise read at a provider's first request.
    if (mode == OPEN_RUN_DATA && !engine->reuse.has_loaded_credentials && !engine->context->in_replay)
        credentials_register_all_secrets(engine->config, secrets);
    engine->reuse.has_loaded_credentials |= mode == OPEN_RUN_DATA;
    SealKey *key = engine_get_seal_key(engine);
    g_autoptr(StoredResponse) sealed = *response;
    g_auto(MutableResponse) copy = mutable_response_init(sealed);
    secrets_open(secrets, key, mode, copy.url);
    OpenResult headers = secrets_open(secrets, key, mode, copy.headers);
    OpenResult body = secrets_open(secrets, key, mode, copy.body);
    copy.base.was_sealed = true;
    *response = mutable_response_finish(&copy);
    return MAX(headers, body);
}

// A plan uses the real store's key, since its own store has only a copy of the ledger.
SealKey *engine_get_seal_key(const Engine *engine) {
    return store_get_seal_key(engine->options.plan ? plan_get_real_store(engine->options.plan)
                                                   : engine->reuse.store);
}

bool sanitize_blind_credentials(const Engine *engine, GString *text) {
    return secrets_blind(engine->context->secrets, engine_get_seal_key(engine), true, text);
}

// Takes ownership of `text`, and replaces all but its first `prefix_length` bytes by a digest.
static char *replace_by_digest(Engine *engine, char *text, size_t prefix_length) {
    GString *digest = g_string_new(text + prefix_length);
    secrets_replace_by_digest(engine->context->secrets, engine_get_seal_key(engine), digest);
    g_string_prepend_len(digest, text, (gssize)prefix_length);
    g_free(text);
    return g_string_free(digest, false);
}

void sanitize_charge(Engine *engine, Charge *charge) {
    for (size_t i = 0; i < charge->limit_charge_count; i++)
        for (char **value = charge->limit_charges[i].values; value && *value; value++)
            if (secrets_find_first(engine->context->secrets, slice_from_string(*value)))
                *value = replace_by_digest(engine, *value, strlen("="));
}

char *sanitize_job_id(Engine *engine, char *id) {
    return secrets_has_credential(engine->context->secrets, slice_from_string(id))
               ? replace_by_digest(engine, id, 0)
               : id;
}

static bool reseal_text(void *data, GString *text) {
    const Engine *engine = data;
    return secrets_reseal(engine->context->secrets, engine_get_seal_key(engine), text);
}

static bool must_rescan_journal(const Engine *engine) {
    const Journal *journal = engine->reuse.journal;
    return journal && journal_get_mode(journal) != JOURNAL_REPLAY && journal_get_length(journal) &&
           secrets_has_recent(engine->context->secrets);
}

bool sanitize_journal(Engine *engine) {
    const ReuseState *reuse = &engine->reuse;
    if (!must_rescan_journal(engine))
        return false;
    ResealRange range = {
        .after = reuse->rescanned_until - RESCAN_OVERLAP_ENTRIES,
        .max_size = MAX_RESCAN_BODY_BYTES,
        .any_size_after = journal_get_length(reuse->journal) -
                          (reuse->rescan_count < MAX_FULL_RESCANS ? RESCAN_OVERLAP_ENTRIES : 0),
    };
    return journal_reseal(reuse->journal, range, reseal_text, engine);
}

void sanitize_after_commit(Engine *engine) {
    ReuseState *reuse = &engine->reuse;
    if (must_rescan_journal(engine) && ++reuse->rescan_count >= MAX_FULL_RESCANS)
        reuse->rescanned_until = journal_get_length(reuse->journal);
    secrets_clear_recent(engine->context->secrets);
}

void sanitize_finish_run(Engine *engine) {
    if (!must_rescan_journal(engine))
        return;
    store_begin(engine->reuse.store);
    bool has_resealed = sanitize_journal(engine);
    if (store_commit(engine->reuse.store, false, NULL) && has_resealed)
        store_compact(engine->reuse.store, false);
    sanitize_after_commit(engine);
}
