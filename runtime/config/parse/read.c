// Helpers shared by the readers of a provider's sections.
#include "config/parse/read.h"

#include "base/url.h"
#include "config/variables.h"

bool has_control_character(const char *text) {
    for (; *text; text++)
        if (g_ascii_iscntrl(*text))
            return true;
    return false;
}

bool is_declared_unknown(Fields *fields, const char *key) {
    // Expansion errors are ignored here; the reader of the value reports them.
    const YamlNode *value = fields_read_node(fields, key);
    g_autofree char *text = value && value->kind == YAML_TEXT ? config_expand(value->text, "", NULL) : NULL;
    return text && g_ascii_strcasecmp(text, "unknown") == 0;
}

bool is_entry_name(const char *name) {
    return *name && !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-")];
}

static const char *get_base_url_error(const char *url) {
    g_autofree char *origin = url_get_origin(url);
    if (memchr(url, '@', url_get_path(url) - url))
        return "must hold no user or password; give them as auth: {basic: ...}";
    if (strpbrk(url, "?#"))
        return "must hold no ? or #; give fixed arguments in `defaults`, and a key in `auth`";
    if (strpbrk(url, "{}"))
        return "must hold no {argument}; those go in an operation's path";
    if (!origin || strchr(url, ' ') || has_control_character(url))
        return "must be a URL such as https://api.example.com/v1";
    return NULL;
}

static char *normalize_base_url(Fields *fields, const char *key, char *url) {
    const char *reason = get_base_url_error(g_strstrip(url));
    if (reason) {
        fields_add_error(fields, key, "`%s` %s", key, reason);
        return NULL;
    }
    // The URL identifies the provider's counters, so equivalent URLs must normalize to the same string.
    const char *path = url_get_path(url);
    for (char *cursor = url; cursor < path; cursor++)
        *cursor = g_ascii_tolower(*cursor);
    size_t length = strlen(url);
    while (url[length - 1] == '/')
        length--;
    return g_strndup(url, length);
}

char *base_url_read(Fields *fields, const char *key) {
    g_autofree char *url = fields_read_string(fields, key);
    return url ? normalize_base_url(fields, key, url) : NULL;
}

// No path is appended to this URL, so its trailing slash and its query are preserved.
char *mcp_url_read(Fields *fields, char **base) {
    char *url = fields_read_string(fields, "mcp");
    // An invalid `mcp` already fails the provider. Returning "" avoids a cascading error for each tool.
    if (!url)
        return fields_read_node(fields, "mcp") ? g_strdup("") : NULL;
    g_strstrip(url);
    g_autofree char *without_query = g_strndup(url, strcspn(url, "?"));
    *base = normalize_base_url(fields, "mcp", without_query);
    return url;
}

ErrorCode error_code_read(Fields *fields, ErrorCode fallback, bool (*is_allowed)(ErrorCode)) {
    const char *names[ERROR_CODE_COUNT + 1] = {NULL};
    size_t count = 0;
    for (ErrorCode code = 0; code < ERROR_CODE_COUNT; code++)
        if (is_allowed(code))
            names[count++] = error_code_get_name(code);
    int index = fields_read_choice(fields, "code", names, -1);
    ErrorCode code;
    return index >= 0 && error_code_parse(names[index], &code) ? code : fallback;
}

void entries_read(Fields *parent, const char *key, const char *title, EntryReader *read, Provider *provider) {
    const YamlNode *entries = fields_read_map(parent, key);
    for (guint i = 0; i < yaml_get_count(entries); i++) {
        const YamlNode *name = yaml_get_key(entries, i);
        if (yaml_is_removal(yaml_get_item(entries, i)))
            continue;
        if (!is_entry_name(name->text))
            fields_take_error(parent, yaml_create_error(name, "the name of %s " ENTRY_NAME_RULE, title));
        Fields entry = fields_open_into(parent->errors, yaml_get_item(entries, i), title);
        read(&entry, name->text, provider, parent->map);
        fields_close(&entry, NULL);
    }
}

bool check_entry_reference(Fields *fields, const char *key, const char *kind, const char *name,
                           const YamlNode *entries) {
    const YamlNode *entry = yaml_get(entries, name);
    if (entry)
        return !yaml_is_removal(entry);
    g_autofree const char **names = g_new0(const char *, yaml_get_count(entries) + 1);
    for (guint i = 0; entries && entries->keys && i < yaml_get_count(entries); i++)
        names[i] = yaml_get_key(entries, i)->text;
    fields_add_unknown_name_error(fields, key, kind, name, names);
    return false;
}

bool check_operation_reference(Fields *fields, const char *key, const char *name, const YamlNode *source) {
    return yaml_has_value(yaml_get(source, "mcp")) ||
           check_entry_reference(fields, key, "operation", name, yaml_get(source, "operations"));
}
