#include "auth/oauth/oauth_tokens.h"

#include "auth/oauth/oauth_files.h"
#include "auth/oauth/oauth_json.h"
#include "format/json/scan.h"
#include "format/json/write.h"

typedef struct {
    const char *name;
    size_t offset;
} Member;

#define MEMBER(name) \
    { #name, offsetof(Tokens, name) }

static const Member STRING_MEMBERS[] = {
    MEMBER(identity),
    MEMBER(issuer),
    MEMBER(resource),
    MEMBER(token_endpoint),
    MEMBER(revocation_endpoint),
    MEMBER(client_id),
    MEMBER(client_secret),
    MEMBER(client_auth),
    MEMBER(registered_for),
    MEMBER(scope),
    MEMBER(access_token),
    MEMBER(refresh_token),
};
static const Member TIME_MEMBERS[] = {MEMBER(client_expires_at), MEMBER(refresh_at), MEMBER(expires_at)};

char *tokens_get_path(const Provider *provider) {
    return oauth_file_get_path(provider, "json");
}

Tokens *tokens_load(const Provider *provider, Error **error) {
    g_autofree char *path = tokens_get_path(provider);
    g_autofree char *json = oauth_file_read(path, error);
    if (!json)
        return NULL;
    g_autoptr(Tokens) tokens = g_new0(Tokens, 1);
    Slice object = slice_from_string(json), value;
    for (size_t i = 0; i < G_N_ELEMENTS(STRING_MEMBERS); i++)
        G_STRUCT_MEMBER(char *, tokens, STRING_MEMBERS[i].offset) =
            oauth_json_get_string(object, STRING_MEMBERS[i].name);
    for (size_t i = 0; i < G_N_ELEMENTS(TIME_MEMBERS); i++)
        if (json_get_member(object, TIME_MEMBERS[i].name, &value))
            json_parse_integer(value, &G_STRUCT_MEMBER(Time, tokens, TIME_MEMBERS[i].offset));
    bool is_complete = tokens->identity && tokens->issuer && tokens->token_endpoint && tokens->client_id;
    return is_complete ? g_steal_pointer(&tokens) : g_new0(Tokens, 1);
}

bool tokens_save(const Tokens *tokens, const Provider *provider, Error **error) {
    g_autoptr(GString) json = g_string_new("{");
    for (size_t i = 0; i < G_N_ELEMENTS(STRING_MEMBERS); i++)
        json_write_optional_text(json, STRING_MEMBERS[i].name,
                                 G_STRUCT_MEMBER(char *, tokens, STRING_MEMBERS[i].offset));
    for (size_t i = 0; i < G_N_ELEMENTS(TIME_MEMBERS); i++) {
        json_write_key(json, TIME_MEMBERS[i].name);
        json_write_integer(json, G_STRUCT_MEMBER(Time, tokens, TIME_MEMBERS[i].offset));
    }
    g_autofree char *path = tokens_get_path(provider);
    return oauth_file_write(path, g_string_append(json, "}\n"), error);
}

void tokens_free(Tokens *tokens) {
    if (!tokens)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(STRING_MEMBERS); i++)
        g_free(G_STRUCT_MEMBER(char *, tokens, STRING_MEMBERS[i].offset));
    g_free(tokens);
}

void tokens_register_secrets(const Tokens *tokens, Secrets *secrets) {
    const char *values[] = {tokens->access_token, tokens->refresh_token, tokens->client_secret};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        if (values[i])
            secrets_add(secrets, values[i]);
}

bool tokens_need_refresh(const Tokens *tokens, Time now) {
    return tokens->refresh_at && now >= tokens->refresh_at;
}

bool tokens_have_expired(const Tokens *tokens, Time now) {
    return tokens->expires_at && now >= tokens->expires_at;
}
