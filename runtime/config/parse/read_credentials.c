// Parses `auth` and `headers`. Their variables remain unexpanded, and no error quotes their content.
#include "base/text.h"
#include "base/url.h"
#include "config/parse/read.h"

#define HEADER_NAME_RULE "may hold only letters, digits and marks such as - and _"

static const char *const AUTH_KEYS[] = {[AUTH_BEARER] = "bearer",
                                        [AUTH_HEADER] = "header",
                                        [AUTH_QUERY] = "query",
                                        [AUTH_BASIC] = "basic",
                                        [AUTH_OAUTH] = "oauth"};

static char *read_secret(Fields *fields, const char *key) {
    char *value = fields_read_template(fields, key);
    if (value && has_control_character(value))
        fields_add_error(fields, key, "`%s` must hold no line break or other control character", key);
    else if (value && *value == '$' && value[1] &&
             !value[1 + strspn(value + 1, G_CSET_A_2_Z G_CSET_DIGITS "_")])
        fields_add_error(fields, key, "write a variable in `%s` as \"${NAME}\", with the braces and quotes",
                         key);
    return value;
}

static char *read_user_and_password(Fields *parent) {
    Fields fields = fields_open_into(parent->errors, fields_read_node(parent, "basic"), "`basic`");
    fields.holds_secrets = true;
    fields_require(&fields, "user");
    g_autofree char *user = read_secret(&fields, "user");
    g_autofree char *password = read_secret(&fields, "password");
    return fields_close(&fields, NULL) ? g_strconcat(user, ":", password, NULL) : NULL;
}

static char *read_basic(Fields *fields) {
    if (fields_read_node(fields, "basic")->kind == YAML_MAP)
        return read_user_and_password(fields);
    char *value = read_secret(fields, "basic");
    if (value && !strchr(value, ':') && !strstr(value, "${"))
        fields_add_error(fields, "basic", "`basic` must be \"user:password\" or {user: ..., password: ...}");
    return value;
}

static AuthKind read_auth_kind(Fields *fields) {
    AuthKind kind = AUTH_NONE;
    int count = 0;
    for (AuthKind candidate = AUTH_BEARER; candidate < G_N_ELEMENTS(AUTH_KEYS); candidate++) {
        if (fields_read_node(fields, AUTH_KEYS[candidate])) {
            kind = candidate;
            count++;
        }
    }
    bool requires_value = kind == AUTH_HEADER || kind == AUTH_QUERY;
    if ((fields_read_node(fields, "value") != NULL) == requires_value && count == 1)
        return kind;
    fields_add_error(
        fields, NULL,
        "`auth` must be one of oauth, {bearer: KEY}, {header: NAME, value: KEY}, {query: NAME, value: KEY} "
        "and {basic: \"USER:PASSWORD\"}");
    return AUTH_NONE;
}

static void read_credential(Fields *fields, Auth *auth) {
    const char *kind_key = AUTH_KEYS[auth->kind];
    bool is_named = auth->kind == AUTH_HEADER || auth->kind == AUTH_QUERY;
    const char *value_key = is_named ? "value" : kind_key;
    auth->name = is_named ? fields_read_string(fields, kind_key) : NULL;
    auth->value = auth->kind == AUTH_BASIC ? read_basic(fields) : read_secret(fields, value_key);
    auth->source_location = yaml_format_location(fields_read_node(fields, value_key));
    if (auth->name && (auth->kind == AUTH_HEADER ? !text_is_header_name(auth->name) : !*auth->name))
        fields_add_error(fields, kind_key, "`%s` is the name that the key goes under, and " HEADER_NAME_RULE,
                         kind_key);
    if (auth->value && !*auth->value)
        fields_add_error(fields, value_key, "`%s` must not be empty", value_key);
}

static char *read_url(Fields *fields, const char *key) {
    char *url = fields_read_string(fields, key);
    g_autofree char *origin = url ? url_get_origin(g_strstrip(url)) : NULL;
    if (url && !origin)
        fields_add_error(fields, key, "`%s` must be a URL that starts with https://", key);
    return url;
}

static void read_oauth(Fields *parent, Auth *auth) {
    const YamlNode *node = fields_read_node(parent, "oauth");
    Fields fields = fields_open_into(parent->errors, node, "`oauth`");
    fields.holds_secrets = true;
    auth->source_location = yaml_format_location(node);
    OAuthSettings *settings = &auth->oauth;
    settings->client_id = read_secret(&fields, "client_id");
    settings->client_secret = read_secret(&fields, "client_secret");
    settings->client_metadata_url = read_url(&fields, "client_metadata_url");
    settings->issuer = read_url(&fields, "issuer");
    settings->scopes = fields_read_strings(&fields, "scopes");
    settings->callback_port = (uint16_t)fields_read_integer(&fields, "callback_port", 1, UINT16_MAX, 0);
    if (settings->client_secret && !settings->client_id)
        fields_add_error(&fields, "client_secret", "`client_secret` needs a `client_id`");
    fields_close(&fields, NULL);
}

void auth_read(Fields *parent, Auth *auth) {
    const YamlNode *node = fields_read_node(parent, "auth");
    if (node && node->kind == YAML_TEXT) {
        *auth = (Auth){AUTH_OAUTH, .source_location = yaml_format_location(node)};
        if (g_ascii_strcasecmp(node->text, "oauth") != 0)
            fields_add_error(parent, "auth",
                             "`auth` must be a mapping, such as {bearer: KEY}, or the word oauth");
        return;
    }
    Fields fields = fields_open_into(parent->errors, node, "`auth`");
    fields.holds_secrets = true;
    auth->kind = read_auth_kind(&fields);
    if (auth->kind == AUTH_OAUTH)
        read_oauth(&fields, auth);
    else if (auth->kind != AUTH_NONE)
        read_credential(&fields, auth);
    fields_close(&fields, NULL);
}

void auth_clear(Auth *auth) {
    g_free(auth->name);
    g_free(auth->value);
    g_free(auth->source_location);
    g_free(auth->oauth.client_id);
    g_free(auth->oauth.client_secret);
    g_free(auth->oauth.client_metadata_url);
    g_free(auth->oauth.issuer);
    g_strfreev(auth->oauth.scopes);
}

static void header_clear(void *data) {
    HeaderSetting *header = data;
    g_free(header->name);
    g_free(header->value);
    g_free(header->source_location);
}

// Whether one of the first `count` keys of `map` equals `name`, compared case-insensitively.
static bool contains_key(const char *name, const YamlNode *map, guint count) {
    for (guint i = 0; i < count; i++)
        if (g_ascii_strcasecmp(yaml_get_key(map, i)->text, name) == 0)
            return true;
    return false;
}

static const char *get_header_error(const YamlNode *map, guint index) {
    const char *name = yaml_get_key(map, index)->text;
    const YamlNode *value = yaml_get_item(map, index);
    if (!text_is_header_name(name))
        return "a header's name " HEADER_NAME_RULE "; write `Name: value`";
    if (g_ascii_strcasecmp(name, "Content-Length") == 0 || g_ascii_strcasecmp(name, "Transfer-Encoding") == 0)
        return "Ration sets Content-Length and Transfer-Encoding itself";
    if (contains_key(name, map, index))
        return "this header is given twice; header names are case-insensitive";
    if (!value->text || (value->kind == YAML_NULL && value->length == 0))
        return "a header needs one value; put quotes around one that holds { } [ ] # or a comma";
    if (strlen(value->text) != value->length || has_control_character(value->text))
        return "a header must hold no line break or other control character";
    return NULL;
}

static void read_header(Fields *fields, guint index, GArray *headers) {
    const YamlNode *key = yaml_get_key(fields->map, index);
    const YamlNode *value = fields_read_node(fields, key->text);
    const char *reason = get_header_error(fields->map, index);
    if (reason) {
        fields_take_error(fields, yaml_create_error(key, "%s", reason));
    } else if (value) {
        HeaderSetting header = {g_strdup(key->text), fields_read_template(fields, key->text),
                                yaml_format_location(value)};
        g_array_append_val(headers, header);
    }
}

GArray *headers_read(Fields *parent, const GArray *inherited) {
    GArray *headers = g_array_new(false, false, sizeof(HeaderSetting));
    g_array_set_clear_func(headers, header_clear);
    const YamlNode *map = fields_read_map(parent, "headers");
    for (guint i = 0; inherited && i < inherited->len; i++) {
        const HeaderSetting *inherited_header = &g_array_index(inherited, HeaderSetting, i);
        if (contains_key(inherited_header->name, map, yaml_get_count(map)))
            continue;
        HeaderSetting copy = {g_strdup(inherited_header->name), g_strdup(inherited_header->value),
                              g_strdup(inherited_header->source_location)};
        g_array_append_val(headers, copy);
    }
    Fields fields = fields_open_into(parent->errors, map, "`headers`");
    for (guint i = 0; i < yaml_get_count(map); i++)
        read_header(&fields, i, headers);
    fields_close(&fields, NULL);
    return headers;
}
