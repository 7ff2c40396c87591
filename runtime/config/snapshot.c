#include "config/snapshot.h"

#include "config/variables.h"
#include "format/json/write.h"
#include "secrets/secrets.h"

typedef struct {
    GString *out;
    const char *url; // the placeholder that replaces every URL
} SnapshotWriter;

// The section of the provider's YAML that contains a value.
typedef enum { IN_PROVIDER, IN_HOSTS, IN_OPERATIONS, IN_OPERATION, IN_DEFAULTS, IN_OTHER } Section;

static bool contains_key(const char *key, const char *const *keys) {
    return g_strv_contains(keys, key);
}

static Section get_child_section(Section parent, const char *key) {
    if (parent == IN_OPERATIONS)
        return IN_OPERATION;
    if (parent != IN_PROVIDER && parent != IN_OPERATION)
        return parent;
    if (g_str_equal(key, "defaults"))
        return IN_DEFAULTS;
    if (parent == IN_PROVIDER && contains_key(key, (const char *[]){"url", "mcp", "hosts", NULL}))
        return IN_HOSTS;
    return parent == IN_PROVIDER && g_str_equal(key, "operations") ? IN_OPERATIONS : IN_OTHER;
}

// In a path or a default argument, a variable may be a credential, so it is masked unless it expands to a
// short literal such as a number.
static void write_variable(SnapshotWriter *writer, const char *text, Section section) {
    g_autofree char *value = config_expand(text, "", NULL);
    if (value && yaml_is_literal(slice_from_string(value)) && strlen(value) < SHORTEST_SECRET) {
        g_string_append(writer->out, value);
    } else if (value && section != IN_DEFAULTS && *text != '/') {
        json_write_string(writer->out, slice_from_string(value));
    } else {
        g_autoptr(GRegex) variable = g_regex_new("\\$\\{[^}]*\\}", 0, 0, NULL);
        g_autofree char *masked = g_regex_replace_literal(variable, text, -1, 0, "x", 0, NULL);
        json_write_string(writer->out, slice_from_string(masked));
    }
}

static void write_value(SnapshotWriter *writer, const YamlNode *node, Section section);

// Preserves the name of a query credential, since that parameter is removed from the URL that identifies a
// call.
static void write_auth(GString *out, const YamlNode *auth) {
    const YamlNode *name = yaml_get(auth, "query");
    if (!yaml_has_value(name))
        return;
    json_write_key(out, "auth");
    yaml_write_json(g_string_append(out, "{\"value\":\"x\",\"query\":"), name);
    g_string_append_c(out, '}');
}

static void write_member(SnapshotWriter *writer, const char *key, const YamlNode *value, Section section) {
    static const char *const OMITTED_KEYS[] = {"auth", "headers", "proxy", "ca_file", "account", NULL};
    if (section == IN_PROVIDER && g_str_equal(key, "auth"))
        write_auth(writer->out, value);
    if ((section == IN_PROVIDER || section == IN_OPERATION) && contains_key(key, OMITTED_KEYS))
        return;
    json_write_key(writer->out, key);
    write_value(writer, value, get_child_section(section, key));
}

static void write_value(SnapshotWriter *writer, const YamlNode *node, Section section) {
    GString *out = writer->out;
    if (node->items) {
        g_string_append_c(out, node->kind == YAML_MAP ? '{' : '[');
        for (guint i = 0; i < yaml_get_count(node); i++) {
            if (node->kind == YAML_MAP) {
                write_member(writer, yaml_get_key(node, i)->text, yaml_get_item(node, i), section);
            } else {
                g_string_append(out, i ? "," : "");
                write_value(writer, yaml_get_item(node, i), section);
            }
        }
        g_string_append_c(out, node->kind == YAML_MAP ? '}' : ']');
    } else if (node->kind == YAML_TEXT && section == IN_HOSTS) {
        json_write_string(out, slice_from_string(writer->url));
    } else if (node->kind == YAML_TEXT && strstr(node->text, "${")) {
        write_variable(writer, node->text, section);
    } else {
        yaml_write_json(out, node);
    }
}

void snapshot_write(GString *out, const char *name, const YamlNode *provider) {
    g_autofree char *url = g_strconcat("https://", name, ".invalid", NULL);
    write_value(&(SnapshotWriter){out, url}, provider, IN_PROVIDER);
}
