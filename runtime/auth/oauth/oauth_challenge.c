#include "auth/oauth/oauth_challenge.h"

#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_json.h"
#include "format/json/write.h"
#include "net/headers.h"

#define FILE_EXTENSION "challenge"

// Reads a token or a quoted string, and advances `*cursor` past it.
static char *read_value(const char **cursor) {
    GString *value = g_string_new(NULL);
    bool is_quoted = **cursor == '"';
    for (*cursor += is_quoted; **cursor && !strchr(is_quoted ? "\"" : ", \t", **cursor); ++*cursor) {
        *cursor += is_quoted && **cursor == '\\' && (*cursor)[1];
        g_string_append_c(value, **cursor);
    }
    *cursor += is_quoted && **cursor;
    return g_string_free(value, false);
}

// One header may contain several challenges: a token that is not followed by "=" starts the next one.
static void read_bearer_parameters(const char *cursor, GHashTable *parameters) {
    bool is_bearer = false;
    while (*(cursor += strspn(cursor, ", \t"))) {
        size_t length = strcspn(cursor, "=, \t");
        g_autofree char *token = g_ascii_strdown(cursor, (gssize)length);
        cursor += length + strspn(cursor + length, " \t");
        if (*cursor != '=') {
            is_bearer = g_str_equal(token, "bearer");
            continue;
        }
        cursor += strspn(cursor, "= \t");
        g_autofree char *value = read_value(&cursor);
        if (is_bearer && *value)
            g_hash_table_insert(parameters, g_steal_pointer(&token), g_steal_pointer(&value));
    }
}

OAuthChallenge oauth_challenge_parse(Slice headers) {
    g_autoptr(GHashTable) parameters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (HeaderCursor field = {.remaining = headers}; headers_next(&field);) {
        if (header_has_name(&field, "WWW-Authenticate")) {
            g_autofree char *value = g_strndup(field.value.data, field.value.length);
            read_bearer_parameters(value, parameters);
        }
    }
    OAuthChallenge challenge = {
        .metadata_url = g_strdup(g_hash_table_lookup(parameters, "resource_metadata")),
        .is_insufficient_scope =
            g_strcmp0(g_hash_table_lookup(parameters, "error"), "insufficient_scope") == 0,
    };
    oauth_scope_add(challenge.is_insufficient_scope ? &challenge.additional_scope : &challenge.scope,
                    g_hash_table_lookup(parameters, "scope"));
    return challenge;
}

void oauth_challenge_clear(OAuthChallenge *challenge) {
    g_free(challenge->metadata_url);
    g_free(challenge->scope);
    g_free(challenge->additional_scope);
}

OAuthChallenge oauth_challenge_load(const Provider *provider) {
    g_autofree char *path = oauth_file_get_path(provider, FILE_EXTENSION);
    g_autofree char *json = oauth_file_read(path, NULL);
    Slice content = slice_from_string(json ? json : "{}");
    return (OAuthChallenge){.metadata_url = oauth_json_get_string(content, "metadata_url"),
                            .scope = oauth_json_get_string(content, "scope"),
                            .additional_scope = oauth_json_get_string(content, "more_scope")};
}

void oauth_challenge_save(const Provider *provider, const OAuthChallenge *challenge) {
    g_auto(OAuthChallenge) old = oauth_challenge_load(provider);
    oauth_scope_add(&old.additional_scope, challenge->additional_scope);
    g_autoptr(GString) content = g_string_new("{");
    json_write_optional_text(content, "metadata_url",
                             challenge->metadata_url ? challenge->metadata_url : old.metadata_url);
    json_write_optional_text(content, "scope", challenge->scope ? challenge->scope : old.scope);
    json_write_optional_text(content, "more_scope", old.additional_scope);
    g_string_append_c(content, '}');

    // Concurrent calls receive identical challenges, so the file is written only if its content changes.
    g_autofree char *path = oauth_file_get_path(provider, FILE_EXTENSION);
    g_autofree char *saved_content = oauth_file_read(path, NULL);
    if (g_strcmp0(saved_content, content->str) != 0)
        oauth_file_write(path, content, NULL);
}

bool oauth_challenge_delete(const Provider *provider, Error **error) {
    g_autofree char *path = oauth_file_get_path(provider, FILE_EXTENSION);
    return oauth_file_remove(path, error);
}

void oauth_scope_add(char **scope, const char *additional) {
    g_autofree char *both = g_strjoin(" ", *scope ? *scope : "", additional, NULL);
    g_auto(GStrv) tokens = g_strsplit(both, " ", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GString *joined = g_string_new(NULL);
    for (char **token = tokens; *token; token++)
        if (**token && g_hash_table_add(seen, *token))
            g_string_append_printf(joined, "%s%s", joined->len ? " " : "", *token);
    g_free(*scope);
    *scope = g_string_free(joined, joined->len == 0);
}

bool oauth_scope_contains_all(const char *scope, const char *required) {
    g_autofree char *before = NULL;
    oauth_scope_add(&before, scope);
    g_autofree char *after = g_strdup(before);
    oauth_scope_add(&after, required);
    return g_strcmp0(before, after) == 0;
}
