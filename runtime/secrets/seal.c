// A marker is "[sealed:" and "]" around one of:
//     FLAGS.TAG.VARIABLE.CIPHERTEXT   the flags in hex, and the tag, which may be empty, and ciphertext in
//     base64 #INDEX                          the same value as an earlier marker of this text, counting from
//     0 nothing                         an opening that the text had of its own base64 a value of store
//     format 2
#include "secrets/seal.h"

#include <stdlib.h>

#include "base/text.h"
#include "secrets/detect.h"
#include "secrets/names.h"
#include "secrets/registry.h"

#define OPENING "[sealed:"
#define ESCAPE OPENING "]"
#define VARIABLE_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

enum { FLAGS_FIELD, TAG_FIELD, VARIABLE_FIELD, CIPHERTEXT_FIELD, FIELD_COUNT, STORED_FLAGS = 0xff };

// A password, unless it has a random part, gets no digest that a machine with another key could compute.
static bool is_private(const Secret *secret) {
    unsigned flags = secret->flags;
    return (flags & SECRET_GUESSABLE) &&
           ((flags & SECRET_PASSWORD) || ((flags & SECRET_CONFIRMED) && !(flags & SECRET_PORTABLE)));
}

static bool needs_stretching(const Secret *secret) {
    return (secret->flags & SECRET_GUESSABLE) && (secret->flags & SECRET_PORTABLE);
}

static Hash compute_tag(Secret *secret, Slice encoding) {
    if (!needs_stretching(secret))
        return cipher_compute_hmac(slice_from_string(secret->value), encoding);
    if (!secret->stretched.low)
        secret->stretched = cipher_stretch(secret->value);
    return cipher_compute_hmac((Slice){(const char *)&secret->stretched, sizeof(Hash)}, encoding);
}

static void append_base64(GString *out, const void *bytes, size_t length) {
    g_autofree char *encoded = g_base64_encode(bytes, length);
    g_string_append(out, encoded);
}

static void append_marker(SealKey *key, const Secret *secret, const Hash *tag, Slice value, GString *out) {
    const char *variable =
        secret->variable && !secret->variable[strspn(secret->variable, VARIABLE_CHARACTERS)]
            ? secret->variable
            : "";
    size_t start = g_string_append(out, OPENING)->len;
    g_string_append_printf(out, "%x.", secret->flags & STORED_FLAGS);
    if (tag)
        append_base64(out, tag, sizeof *tag);
    g_string_append_printf(out, ".%s.", variable);
    g_autoptr(GString) sealed = g_string_new(NULL);
    cipher_encrypt(key, (Slice){out->str + start, out->len - start}, value, sealed);
    append_base64(out, sealed->str, sealed->len);
    g_string_append_c(out, ']');
}

bool text_has_marker(Slice text) {
    return text_find(text, slice_from_string(OPENING));
}

bool secrets_needs_sealing(const Secrets *secrets, Slice text) {
    return text_has_marker(text) || secrets_find_first(secrets, text);
}

static void append_escaped(GString *out, Slice plain) {
    for (const char *opening; (opening = text_find(plain, slice_from_string(OPENING)));) {
        slice_append(out, slice_from_range(plain.data, opening));
        g_string_append(out, ESCAPE);
        plain = slice_from_range(opening + strlen(OPENING), slice_end(plain));
    }
    slice_append(out, plain);
}

static bool seal_needles(const Needles *needles, SealKey *key, SealScope scope, GString *text) {
    g_autoptr(GString) out = g_string_sized_new(text->len);
    g_autoptr(GHashTable) indices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *rest = text->str;
    bool needs_this_key = false;
    for (NeedleMatch match = {0}; needles_next(needles, slice_from_buffer(text), &match);
         rest = slice_end(match.text)) {
        append_escaped(out, slice_from_range(rest, match.text.data));
        g_autofree char *encoding = g_strndup(match.text.data, match.text.length);
        void *index;
        if (g_hash_table_lookup_extended(indices, encoding, NULL, &index)) {
            g_string_append_printf(out, OPENING "#%u]", GPOINTER_TO_UINT(index));
            continue;
        }
        index = GUINT_TO_POINTER(g_hash_table_size(indices));
        g_hash_table_insert(indices, g_steal_pointer(&encoding), index);
        Secret *secret = match.value;
        bool has_tag =
            scope == SEAL_PORTABLE && !is_private(secret) && !(secret->flags & SECRET_FROM_RESPONSE);
        Hash tag = has_tag ? compute_tag(secret, match.text) : (Hash){0};
        append_marker(key, secret, has_tag ? &tag : NULL, match.text, out);
        needs_this_key |= !has_tag;
    }
    append_escaped(out, slice_from_range(rest, text->str + text->len));
    slice_append(g_string_truncate(text, 0), slice_from_buffer(out));
    return needs_this_key;
}

bool secrets_seal(Secrets *secrets, SealKey *key, SealScope scope, GString *text) {
    return secrets_needs_sealing(secrets, slice_from_buffer(text)) &&
           seal_needles(secrets->encodings, key, scope, text);
}

void secrets_seal_whole(const Secrets *secrets, SealKey *key, GString *text) {
    g_autoptr(GString) value = text_copy(slice_from_buffer(text));
    const Secret *secret =
        secrets_has_value(secrets, value->str) ? g_hash_table_lookup(secrets->by_value, value->str) : NULL;
    append_marker(key, secret ? secret : &(Secret){.flags = SECRET_PROVISIONAL}, NULL,
                  slice_from_buffer(value), g_string_truncate(text, 0));
}

void secrets_seal_suspicious(const Secrets *secrets, SealKey *key, bool with_environment, GString *text) {
    g_autoptr(Secrets) found = secrets_new();
    for (NeedleMatch match = {0}; needles_next(secrets->encodings, slice_from_buffer(text), &match);) {
        const Secret *secret = match.value;
        registry_add(found, slice_from_string(secret->value), secret->flags, secret->variable);
    }
    for (Slice word = {0}; find_random_word(slice_from_buffer(text), &word);)
        if (!secrets_find_first(secrets, word))
            registry_add(found, word, SECRET_PROVISIONAL, NULL);
    g_auto(GStrv) variables = with_environment ? g_get_environ() : NULL;
    for (char **pair = variables; pair && *pair; pair++) {
        Slice value = slice_from_string(strchr(*pair, '=') ? strchr(*pair, '=') + 1 : "");
        if (value.length >= SHORTEST_SECRET && text_find(slice_from_buffer(text), value) &&
            !secrets_find_first(secrets, value))
            registry_add(found, value, SECRET_PROVISIONAL, NULL);
    }
    secrets_seal(found, key, SEAL_LOCAL, text);
}

void secrets_list_candidates(const Secrets *secrets, SealKey *key, GString *out) {
    for (guint i = 0; i < secrets->list->len; i++) {
        const Secret *secret = secrets->list->pdata[i];
        if (!(secret->flags & SECRET_CONFIRMED) && strlen(secret->value) >= SHORTEST_SECRET)
            append_marker(key, secret, NULL, slice_from_string(secret->value), out);
    }
}

// Moves `marker`, which starts empty, to the next one in `text`.
static bool find_marker(Slice text, Slice *marker) {
    const char *end = slice_end(text), *at = marker->data ? slice_end(*marker) : text.data;
    while ((at = text_find(slice_from_range(at, end), slice_from_string(OPENING)))) {
        const char *start = at;
        for (at += strlen(OPENING); at < end && (g_ascii_isalnum(*at) || (*at && strchr("+/=._#", *at)));)
            at++;
        if (at < end && *at == ']') {
            *marker = slice_from_range(start, at + 1);
            return true;
        }
    }
    return false;
}

// Decodes `text` in place.
static Slice decode_base64(char *text) {
    size_t length = 0;
    if (strlen(text) > 1)
        g_base64_decode_inplace(text, &length);
    return (Slice){text, length};
}

static void index_tag(Secrets *secrets, Hash tag, char *encoding) {
    g_hash_table_insert(secrets->by_tag, g_memdup2(&tag, sizeof tag), encoding);
}

// Appends the known secret that has this tag, or this digest of store format 2.
static bool append_tagged(Secrets *secrets, Slice tag, GString *out) {
    if (!secrets || tag.length < sizeof(Hash))
        return false;
    const GPtrArray *encodings = needles_list(secrets->encodings);
    while (secrets->tagged_count < encodings->len) {
        char *encoding = encodings->pdata[secrets->tagged_count++];
        index_tag(secrets, hash_secret(slice_from_string(encoding)), encoding);
        index_tag(secrets,
                  compute_tag(needles_get(secrets->encodings, encoding), slice_from_string(encoding)),
                  encoding);
    }
    Hash digest;
    memcpy(&digest, tag.data, sizeof digest);
    const char *encoding = g_hash_table_lookup(secrets->by_tag, &digest);
    g_string_append(out, encoding ? encoding : "");
    return encoding;
}

typedef struct {
    Secrets *secrets;
    SealKey *key;
    OpenMode mode;
    bool is_export;
    bool has_masked_candidate;
    OpenResult result;
} Opener;

// Appends the value of the marker whose text between OPENING and "]" is `content`, and sets `secret->flags`
// and `secret->variable`. False if it does not open.
static bool decrypt_marker(const Opener *opener, Slice content, Secret *secret, GString *out) {
    g_autofree char *text = g_strndup(content.data, content.length);
    g_auto(GStrv) fields = g_strsplit(text, ".", FIELD_COUNT);
    if (g_strv_length(fields) < FIELD_COUNT) {
        Slice sealed = decode_base64(text);
        bool is_candidate = opener->mode == OPEN_RUN_DATA || opener->mode == OPEN_CACHE_DATA;
        secret->flags = sealed.length == sizeof(Hash) ? SECRET_CONFIRMED
                        : is_candidate                ? SECRET_FROM_RESPONSE | SECRET_PERSISTENT
                                                      : SECRET_PROVISIONAL;
        return cipher_decrypt_format_2(opener->key, sealed, out) ||
               append_tagged(opener->secrets, sealed, out);
    }
    secret->flags = strtoul(fields[FLAGS_FIELD], NULL, 16) & STORED_FLAGS;
    secret->variable = *fields[VARIABLE_FIELD] ? g_strdup(fields[VARIABLE_FIELD]) : NULL;
    Slice header = {content.data, content.length - strlen(fields[CIPHERTEXT_FIELD])};
    if (cipher_decrypt(opener->key, header, decode_base64(fields[CIPHERTEXT_FIELD]), out))
        return true;
    Slice tag = decode_base64(fields[TAG_FIELD]);
    // The script may not have read the variable yet.
    if (tag.length && opener->secrets && secret->variable && g_getenv(secret->variable))
        secrets_scan_variable(opener->secrets, secret->variable, g_getenv(secret->variable));
    return append_tagged(opener->secrets, tag, out);
}

static bool is_exported(const Secret *secret) {
    return secret && (secret->flags & (SECRET_EXPORTED | SECRET_CONFIRMED)) == SECRET_EXPORTED;
}

// The text that replaces a marker, as a new string.
static GString *open_marker(Opener *opener, Slice content) {
    GString *value = g_string_new(NULL);
    Secret secret = {0};
    bool is_open = decrypt_marker(opener, content, &secret, value);
    g_autofree char *variable = secret.variable;
    bool is_confirmed = secret.flags & SECRET_CONFIRMED, is_provisional = secret.flags & SECRET_PROVISIONAL;
    const Secret *known =
        is_open && opener->secrets ? needles_get(opener->secrets->encodings, value->str) : NULL;
    if (is_open && !is_provisional && opener->mode == OPEN_RUN_DATA)
        registry_add(opener->secrets, slice_from_string(known ? known->value : value->str), secret.flags,
                     variable);
    else if (is_open && !known && opener->mode == OPEN_CACHE_DATA)
        registry_add(opener->secrets, slice_from_buffer(value), SECRET_FROM_RESPONSE, NULL);
    if (!is_open)
        opener->result = MAX(opener->result, is_confirmed ? OPENED_BUT_CREDENTIALS : OPENED_PARTLY);
    bool is_masked = opener->is_export ? !is_exported(known) : opener->mode == OPEN_FOR_DISPLAY;
    if (is_open && (is_provisional || !is_masked))
        return value;
    opener->has_masked_candidate |= !is_confirmed;
    return g_string_assign(value, REDACTED);
}

static void free_string(void *text) {
    g_string_free(text, true);
}

static void open_markers(Opener *opener, GString *text) {
    if (!text_has_marker(slice_from_buffer(text)))
        return;
    g_autoptr(GString) out = g_string_sized_new(text->len);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(free_string);
    const char *rest = text->str;
    for (Slice marker = {0}; find_marker(slice_from_buffer(text), &marker); rest = slice_end(marker)) {
        slice_append(out, slice_from_range(rest, marker.data));
        Slice content = slice_from_range(marker.data + strlen(OPENING), slice_end(marker) - 1);
        if (!content.length) {
            g_string_append(out, OPENING);
            continue;
        }
        size_t index = *content.data == '#' ? strtoul(content.data + 1, NULL, 10) : values->len;
        if (index >= values->len)
            g_ptr_array_add(values, open_marker(opener, content));
        slice_append(out, slice_from_buffer(values->pdata[MIN(index, values->len - 1)]));
    }
    slice_append(out, slice_from_range(rest, text->str + text->len));
    slice_append(g_string_truncate(text, 0), slice_from_buffer(out));
}

OpenResult secrets_open(Secrets *secrets, SealKey *key, OpenMode mode, GString *text) {
    Opener opener = {secrets, key, .mode = mode};
    open_markers(&opener, text);
    return opener.result;
}

bool secrets_has_recent(const Secrets *secrets) {
    return secrets->recent && needles_list(secrets->recent)->len;
}

void secrets_clear_recent(Secrets *secrets) {
    g_clear_pointer(&secrets->recent, needles_free);
}

bool secrets_reseal(Secrets *secrets, SealKey *key, GString *text) {
    if (!needles_next(secrets->recent, slice_from_buffer(text), &(NeedleMatch){0}))
        return false;
    g_autoptr(GString) plain = text_copy(slice_from_buffer(text));
    if (secrets_open(secrets, key, OPEN_CACHE_DATA, plain) != OPENED_ALL)
        return false;
    for (NeedleMatch match = {0}; needles_next(secrets->recent, slice_from_buffer(plain), &match);) {
        Secret *secret = match.value;
        secret->flags |= secret->variable ? 0 : SECRET_FROM_RESPONSE;
    }
    secrets_seal(secrets, key, SEAL_PORTABLE, plain);
    slice_append(g_string_truncate(text, 0), slice_from_buffer(plain));
    return true;
}

typedef struct {
    SealKey *key;
    bool credentials_only;
} Blinding;

static void write_blinded(void *data, NeedleMatch match, GString *out) {
    const Blinding *blinding = data;
    Secret *secret = match.value;
    bool is_credential = secret->flags & (SECRET_CONFIRMED | SECRET_LIKELY);
    if (is_private(secret) && !blinding->key) {
        g_string_append(out, REDACTED);
    } else if (is_private(secret) ||
               (needs_stretching(secret) && (is_credential || !blinding->credentials_only))) {
        Hash digest = is_private(secret) ? seal_key_compute_digest(blinding->key, match.text)
                                         : compute_tag(secret, match.text);
        append_base64(out, &digest, sizeof digest);
    } else {
        slice_append(out, match.text);
    }
}

bool secrets_blind(const Secrets *secrets, SealKey *key, bool credentials_only, GString *text) {
    return needles_replace(secrets->encodings, text, write_blinded, &(Blinding){key, credentials_only});
}

void secrets_replace_by_digest(const Secrets *secrets, SealKey *key, GString *text) {
    secrets_blind(secrets, key, false, text);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
    g_string_assign(text, digest);
}

bool secrets_include_in_export(Secrets *secrets, const char *name, const char *value) {
    g_autoptr(Secrets) parts = secrets_new();
    secrets_scan_variable(parts, name, value);
    bool is_allowed = true;
    for (guint i = 0; i < parts->list->len; i++) {
        const Secret *part = parts->list->pdata[i];
        const Secret *added =
            registry_add(secrets, slice_from_string(part->value), part->flags | SECRET_EXPORTED, name);
        is_allowed &= !added || is_exported(added);
    }
    return is_allowed;
}

static void write_for_export(void *data, NeedleMatch match, GString *out) {
    Opener *opener = data;
    const Secret *secret = match.value;
    opener->has_masked_candidate |= !is_exported(secret) && !(secret->flags & SECRET_CONFIRMED);
    slice_append(out, is_exported(secret) ? match.text : slice_from_string(REDACTED));
}

// The second pass is for what was stored before it was known to be a secret.
bool secrets_prepare_export(Secrets *secrets, SealKey *key, GString *text) {
    Opener opener = {secrets, key, OPEN_RUN_DATA, .is_export = true};
    open_markers(&opener, text);
    needles_replace(secrets->encodings, text, write_for_export, &opener);
    text_replace(text, slice_from_string(OPENING), ESCAPE);
    return opener.has_masked_candidate;
}
