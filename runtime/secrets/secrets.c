#include "base/text.h"
#include "format/json/write.h"
#include "secrets/names.h"
#include "secrets/registry.h"

enum { SHORTEST_MASKED_IN_OUTPUT = 12, MAX_EVICTABLE_COUNT = 8192 };

G_STATIC_ASSERT((int)SHORTEST_SECRET == (int)SHORTEST_NEEDLE);

Secrets *secrets_new(void) {
    Secrets *secrets = g_new(Secrets, 1);
    *secrets = (Secrets){
        .list = g_ptr_array_new(),
        .by_value = g_hash_table_new(g_str_hash, g_str_equal),
        .encodings = needles_new(),
        .output = needles_new(),
        .by_tag = g_hash_table_new_full(hash_get_table_hash, hash_equal, g_free, NULL),
        .script_words = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .warned_destinations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return secrets;
}

static void secret_free(void *data) {
    Secret *secret = data;
    g_free(secret->value);
    g_free(secret->variable);
    g_free(secret);
}

void secrets_free(Secrets *secrets) {
    g_ptr_array_set_free_func(secrets->list, secret_free);
    g_ptr_array_unref(secrets->list);
    g_hash_table_unref(secrets->by_value);
    needles_free(secrets->encodings);
    needles_free(secrets->output);
    g_clear_pointer(&secrets->recent, needles_free);
    g_hash_table_unref(secrets->by_tag);
    g_hash_table_unref(secrets->script_words);
    g_hash_table_unref(secrets->warned_destinations);
    g_free(secrets);
}

static bool mask_log_line(void *secrets, GString *line) {
    return secrets_mask(secrets, line);
}

Context *secrets_create_context(Clock *clock, uint32_t seed) {
    Context *context = context_new(clock, seed);
    context->secrets = secrets_new();
    log_set_filter(context->log, (LogFilter){mask_log_line, context->secrets, (GDestroyNotify)secrets_free});
    return context;
}

static void add_replaced(Needles *needles, Secret *secret, const char *text, const char *from,
                         const char *to) {
    g_autoptr(GString) replaced = strstr(text, from) ? g_string_new(text) : NULL;
    if (replaced && g_string_replace(replaced, from, to, 0))
        needles_add(needles, replaced->str, secret);
}

static void add_encodings(Needles *needles, Secret *secret) {
    const char *value = secret->value;
    if (strlen(value) < SHORTEST_SECRET)
        return;
    g_autofree char *in_url = g_uri_escape_string(value, NULL, false);
    g_autofree char *in_base64 = g_base64_encode((const guchar *)value, strlen(value));
    g_autoptr(GString) quoted = g_string_new(NULL);
    json_write_string(quoted, slice_from_string(value));
    const char *in_json = g_string_truncate(quoted, quoted->len - 1)->str + 1;
    needles_add(needles, value, secret);
    needles_add(needles, in_url, secret);
    needles_add(needles, in_base64, secret);
    needles_add(needles, in_json, secret);
    add_replaced(needles, secret, in_url, "%20", "+");
    add_replaced(needles, secret, in_url, "%2F", "/");
    add_replaced(needles, secret, in_json, "/", "\\/");
    add_replaced(needles, secret, value, "\"", "\"\"");
    add_replaced(needles, secret, value, "'", "''");
    for (char *at = in_url; (at = strchr(at, '%')); at += 3) {
        at[1] = g_ascii_tolower(at[1]);
        at[2] = g_ascii_tolower(at[2]);
    }
    needles_add(needles, in_url, secret);
}

static Secret *create_secret(Secrets *secrets, const char *value) {
    Secret *secret = g_new(Secret, 1);
    *secret = (Secret){g_strdup(value),
                       .flags = value_is_guessable(slice_from_string(value)) ? SECRET_GUESSABLE : 0};
    g_ptr_array_add(secrets->list, secret);
    g_hash_table_insert(secrets->by_value, secret->value, secret);
    secrets->evictable_count++;
    add_encodings(secrets->encodings, secret);
    return secret;
}

Secret *registry_add(Secrets *secrets, Slice value, unsigned flags, const char *variable) {
    g_autofree char *text = g_strndup(value.length ? value.data : "", value.length);
    if (strstr(text, REDACTED) || strstr(REDACTED, text))
        return NULL;
    Secret *secret = g_hash_table_lookup(secrets->by_value, text);
    secret = secret ? secret : create_secret(secrets, text);
    if (variable && !secret->variable)
        secret->variable = g_strdup(variable);
    unsigned added = (flags | (flags & SECRET_CONFIRMED ? SECRET_PERSISTENT : 0)) & ~secret->flags;
    secret->flags |= added;
    secrets->revision += (added & (SECRET_PERSISTENT | SECRET_CONFIRMED)) != 0;
    if (added & SECRET_PERSISTENT) {
        secrets->evictable_count--;
        secrets->recent = secrets->recent ? secrets->recent : needles_new();
        add_encodings(secrets->recent, secret);
    }
    if ((added & SECRET_CONFIRMED) && g_utf8_strlen(text, (gssize)strlen(text)) >= SHORTEST_MASKED_IN_OUTPUT)
        add_encodings(secrets->output, secret);
    // An encoding of another secret has that one's entry, which must protect it as well.
    Secret *encoded = added ? needles_get(secrets->encodings, text) : NULL;
    if (encoded)
        encoded->flags |= added & (SECRET_CONFIRMED | SECRET_LIKELY);
    return secret;
}

void registry_evict(Secrets *secrets) {
    if (secrets->evictable_count <= MAX_EVICTABLE_COUNT)
        return;
    g_autoptr(GPtrArray) all = secrets->list;
    secrets->list = g_ptr_array_new();
    needles_free(secrets->encodings);
    secrets->encodings = needles_new();
    g_hash_table_remove_all(secrets->by_tag);
    secrets->tagged_count = 0;
    for (guint i = 0; i < all->len; i++) {
        Secret *secret = all->pdata[i];
        if (!(secret->flags & SECRET_PERSISTENT) && secrets->evictable_count > MAX_EVICTABLE_COUNT / 2) {
            secrets->evictable_count--;
            g_hash_table_remove(secrets->by_value, secret->value);
            secret_free(secret);
        } else {
            g_ptr_array_add(secrets->list, secret);
            add_encodings(secrets->encodings, secret);
        }
    }
}

bool secrets_has_credential(const Secrets *secrets, Slice text) {
    for (NeedleMatch match = {0}; needles_next(secrets->encodings, text, &match);)
        if (((const Secret *)match.value)->flags & (SECRET_CONFIRMED | SECRET_LIKELY))
            return true;
    return needles_next(secrets->output, text, &(NeedleMatch){0});
}

void secrets_add(Secrets *secrets, const char *value) {
    registry_add(secrets, slice_from_string(value), SECRET_CONFIRMED, NULL);
}

void secrets_add_all(Secrets *secrets, const Secrets *source) {
    for (guint i = 0; i < source->list->len; i++) {
        const Secret *secret = source->list->pdata[i];
        registry_add(secrets, slice_from_string(secret->value), secret->flags, secret->variable);
    }
}

guint secrets_get_revision(const Secrets *secrets) {
    return secrets->revision;
}

bool secrets_has_value(const Secrets *secrets, const char *value) {
    const Secret *secret = g_hash_table_lookup(secrets->by_value, value);
    return secret && ((secret->flags & SECRET_CONFIRMED) || strlen(value) >= SHORTEST_SECRET);
}

const char *secrets_find_first(const Secrets *secrets, Slice text) {
    NeedleMatch match = {0};
    return needles_next(secrets->encodings, text, &match) ? ((const Secret *)match.value)->value : NULL;
}

static void write_redacted(G_GNUC_UNUSED void *data, G_GNUC_UNUSED NeedleMatch match, GString *out) {
    g_string_append(out, REDACTED);
}

bool secrets_mask(const Secrets *secrets, GString *text) {
    return needles_replace(secrets->encodings, text, write_redacted, NULL);
}

static void write_unless_credential(G_GNUC_UNUSED void *data, NeedleMatch match, GString *out) {
    const Secret *secret = match.value;
    slice_append(out, secret->flags & (SECRET_CONFIRMED | SECRET_LIKELY) ? slice_from_string(REDACTED)
                                                                         : match.text);
}

// The first pass finds a confirmed secret within a longer candidate.
bool secrets_mask_credentials(const Secrets *secrets, GString *text) {
    bool has_changed = needles_replace(secrets->output, text, write_redacted, NULL);
    return needles_replace(secrets->encodings, text, write_unless_credential, NULL) || has_changed;
}

// Of an environment value it masked only the random words.
static void write_as_format_2(G_GNUC_UNUSED void *data, NeedleMatch match, GString *out) {
    unsigned flags = ((const Secret *)match.value)->flags;
    if (flags & (SECRET_CONFIRMED | SECRET_LIKELY | SECRET_FROM_RESPONSE)) {
        g_string_append(out, REDACTED);
        return;
    }
    const char *rest = match.text.data;
    for (Slice word = {0}; (flags & SECRET_PERSISTENT) && find_random_word(match.text, &word);
         rest = slice_end(word))
        g_string_append(g_string_append_len(out, rest, word.data - rest), REDACTED);
    slice_append(out, slice_from_range(rest, slice_end(match.text)));
}

bool secrets_mask_as_format_2(const Secrets *secrets, GString *text) {
    return needles_replace(secrets->encodings, text, write_as_format_2, NULL);
}

Slice secrets_mask_output(const Context *context, const char *destination, Slice text, GString *buffer) {
    const Secrets *secrets = context->secrets;
    if (!needles_next(secrets->output, text, &(NeedleMatch){0}))
        return text;
    slice_append(g_string_truncate(buffer, 0), text);
    needles_replace(secrets->output, buffer, write_redacted, NULL);
    if (g_hash_table_add(secrets->warned_destinations, g_strdup(destination)))
        log_line(context->log, "warning: %s holds a credential, which is shown as " REDACTED, destination);
    return slice_from_buffer(buffer);
}

void secrets_mask_stdout(const Context *context, const char *destination, GString *text) {
    g_autoptr(GString) masked = g_string_new(NULL);
    if (context->stdout_is_log)
        secrets_mask(context->secrets, text);
    else if (secrets_mask_output(context, destination, slice_from_buffer(text), masked).data != text->str)
        slice_append(g_string_truncate(text, 0), slice_from_buffer(masked));
}

size_t secrets_get_output_overlap(const Secrets *secrets) {
    return needles_get_max_length(secrets->output);
}
