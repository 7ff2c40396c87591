#include "engine/stages/identity.h"

#include "base/text.h"
#include "engine/pipeline.h"
#include "engine/stages/sanitize.h"
#include "request/url_template.h"
#include "secrets/names.h"

struct Identity {
    Engine *engine;
    GString *text;
    uint32_t credential_id; // see journal_take_entry
    Identity *format_2;     // as store format 2 defined it, for a run that began under that; else NULL
    bool is_format_2;
};

struct EphemeralTokens {
    Secrets *values;
    GHashTable *credential_ids; // by token value
};

static void append_part(GString *out, Slice part) {
    slice_append(out, part);
    g_string_append_c(out, '\0');
}

static Hash hash_blinded(const Engine *engine, const GString *text, SealKey *key) {
    g_autoptr(GString) blinded = text_copy(slice_from_buffer(text));
    secrets_blind(engine->context->secrets, key, false, blinded);
    return hash_bytes(slice_from_buffer(blinded));
}

static uint32_t compute_credential_id(const Identity *identity, const GString *credentials) {
    const EphemeralTokens *tokens = identity->engine->reuse.ephemeral_tokens;
    const char *token = tokens ? secrets_find_first(tokens->values, slice_from_buffer(credentials)) : NULL;
    if (tokens && (token || (token = secrets_find_first(tokens->values, slice_from_buffer(identity->text)))))
        return GPOINTER_TO_UINT(g_hash_table_lookup(tokens->credential_ids, token));
    if (!credentials->len)
        return 0;
    const Engine *engine = identity->engine;
    return (uint32_t)(identity->is_format_2 ? hash_bytes(slice_from_buffer(credentials))
                                            : hash_blinded(engine, credentials, engine_get_seal_key(engine)))
        .low;
}

static void append_url(GString *out, const Engine *engine, const CallRequest *request, bool is_format_2) {
    const Operation *operation = request->operation;
    g_autoptr(GString) url = g_string_new(request->url);
    if (operation && operation->provider->auth.kind == AUTH_QUERY)
        url_template_remove_parameter(url, operation->provider->auth.name);
    if (operation && is_format_2)
        secrets_mask_credentials(engine->context->secrets, url);
    append_part(out, slice_from_buffer(url));
}

static Identity *create_identity(Engine *engine, const CallRequest *request, bool is_format_2) {
    const Operation *operation = request->operation;
    GString *text = g_string_sized_new(127);
    g_autoptr(GString) credentials = g_string_new(NULL);
    append_part(text, slice_from_string(operation ? operation->provider->name : ""));
    append_part(text, slice_from_string(operation         ? operation->name
                                        : request->method ? request->method
                                                          : "GET"));
    append_part(text, slice_equal_string(request->arguments, "{}") ? (Slice){"", 0} : request->arguments);
    if (request->url)
        append_url(text, engine, request, is_format_2);
    for (const char *const *header = request->headers; header && *header; header++) {
        bool is_credential = is_format_2 ? header_was_credential(*header) : header_is_credential(*header);
        append_part(is_credential ? credentials : text, slice_from_string(*header));
    }
    if (request->download)
        append_part(text, slice_from_string(request->download));
    // Last, and after an empty part, since only it can hold a NUL.
    slice_append(g_string_append_c(text, '\0'), request->body);

    Identity *identity = g_new(Identity, 1);
    *identity = (Identity){engine, .text = text, .is_format_2 = is_format_2};
    identity->credential_id = compute_credential_id(identity, credentials);
    if (engine->reuse.ephemeral_tokens)
        secrets_mask(engine->reuse.ephemeral_tokens->values, text);
    return identity;
}

// The credential id of the calls that use a token issued to this call.
static uint32_t compute_token_issuer_id(const Identity *identity) {
    const Engine *engine = identity->engine;
    return (uint32_t)hash_blinded(engine, identity->text, engine_get_seal_key(engine)).low ^
           identity->credential_id;
}

Identity *identity_new(Engine *engine, const CallRequest *request) {
    Journal *journal = engine->reuse.journal;
    Identity *identity = create_identity(engine, request, false);
    if (!journal_has_task_ids(journal))
        identity->format_2 = create_identity(engine, request, true);
    if (journal_has_unreplayed_entries(journal) && journal_has_credential_ids(journal))
        journal_expect_credential(journal, compute_token_issuer_id(identity));
    return identity;
}

void identity_free(Identity *identity) {
    g_clear_pointer(&identity->format_2, identity_free);
    g_string_free(identity->text, true);
    g_free(identity);
}

// The ways in which an entry may be keyed. A lookup tries each, so it does not depend on which secrets are
// known.
typedef enum {
    KEY_PLAIN,
    KEY_KEYED,
    KEY_PORTABLE,
    KEY_WITHOUT_CREDENTIALS,
    KEY_MASKED,
    KEY_KIND_COUNT
} KeyKind;

static Hash compute_key(const Identity *identity, KeyKind kind) {
    const Engine *engine = identity->engine;
    if (kind == KEY_PORTABLE)
        return hash_blinded(engine, identity->text, NULL);
    Hash plain = hash_bytes(slice_from_buffer(identity->text));
    if (kind == KEY_PLAIN)
        return plain;
    if (kind == KEY_KEYED)
        return seal_key_compute_digest(engine_get_seal_key(engine),
                                       (Slice){(const char *)&plain, sizeof plain});
    g_autoptr(GString) masked = text_copy(slice_from_buffer(identity->text));
    if (kind == KEY_WITHOUT_CREDENTIALS)
        secrets_mask_credentials(engine->context->secrets, masked);
    else if (identity->is_format_2)
        secrets_mask_as_format_2(engine->context->secrets, masked);
    else
        secrets_mask(engine->context->secrets, masked);
    return hash_bytes(slice_from_buffer(masked));
}

void identity_fill_entry(const Identity *identity, JournalEntry *entry) {
    entry->credential_id = identity->credential_id;
    if (!secrets_find_first(identity->engine->context->secrets, slice_from_buffer(identity->text))) {
        entry->key = entry->replay_key = compute_key(identity, KEY_PLAIN);
        return;
    }
    entry->key = compute_key(identity, KEY_KEYED);
    entry->portable_key = compute_key(identity, KEY_PORTABLE);
    entry->replay_key = compute_key(identity, KEY_MASKED);
    entry->keyed_by = seal_key_get_id(engine_get_seal_key(identity->engine));
}

static bool may_have_key(const Journal *journal, KeyKind kind) {
    bool is_replay = journal_get_mode(journal) == JOURNAL_REPLAY;
    return kind == KEY_PLAIN || (kind == KEY_KEYED && journal_has_keyed_entries(journal, false)) ||
           (kind == KEY_PORTABLE && !is_replay && journal_has_keyed_entries(journal, true)) ||
           (kind > KEY_PORTABLE && is_replay);
}

bool identity_take_entry(const Identity *identity, TaskId task, bool from_any_task,
                         JournalEntryRef *entry_ref) {
    Journal *journal = identity->engine->reuse.journal;
    for (KeyKind kind = KEY_PLAIN; kind < KEY_KIND_COUNT; kind++) {
        if (!may_have_key(journal, kind))
            continue;
        Hash key = compute_key(identity, kind);
        if (journal_take_task_entry(journal, key, identity->credential_id, task, entry_ref) ||
            (from_any_task && journal_take_entry(journal, key, identity->credential_id, entry_ref)))
            return true;
    }
    return identity->format_2 && identity_take_entry(identity->format_2, task, from_any_task, entry_ref);
}

void ephemeral_tokens_add(EphemeralTokens **tokens, const char *token, const Identity *identity) {
    if (!*tokens) {
        *tokens = g_new(EphemeralTokens, 1);
        **tokens =
            (EphemeralTokens){secrets_new(), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    }
    secrets_add((*tokens)->values, token);
    if (!g_hash_table_contains((*tokens)->credential_ids, token))
        g_hash_table_insert((*tokens)->credential_ids, g_strdup(token),
                            GUINT_TO_POINTER(compute_token_issuer_id(identity)));
}

void ephemeral_tokens_free(EphemeralTokens *tokens) {
    secrets_free(tokens->values);
    g_hash_table_unref(tokens->credential_ids);
    g_free(tokens);
}
