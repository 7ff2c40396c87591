#include "config/assumed_names.h"

#include "config/parse/read.h"

#define REFERENCE_PREFIX "${assumed."

static void add_unknown_key_error(const YamlNode *location, const char *key, const YamlNode *names,
                                  GPtrArray *errors) {
    g_autofree const char **keys = g_new0(const char *, yaml_get_count(names) + 1);
    for (guint i = 0; i < yaml_get_count(names) && names->keys; i++)
        keys[i] = yaml_get_key(names, i)->text;
    const char *display_key = yaml_is_name(key) ? key : "…";
    g_ptr_array_add(errors,
                    error_append_suggestion(yaml_create_error(location, "`assumed` has no `%s`", display_key),
                                            display_key, keys));
}

typedef struct {
    const YamlNode *names;
    GPtrArray *errors;
} Substitution;

static YamlNode *substitute_names(const YamlNode *node, void *data) {
    const Substitution *substitution = data;
    g_autoptr(GString) text = g_string_new(NULL);
    const char *remaining = node->text;
    for (const char *start, *end; (start = strstr(remaining, REFERENCE_PREFIX)) && (end = strchr(start, '}'));
         remaining = end + 1) {
        g_autofree char *key =
            g_strndup(start + strlen(REFERENCE_PREFIX), end - start - strlen(REFERENCE_PREFIX));
        const YamlNode *name = yaml_get(substitution->names, key);
        if (!name)
            add_unknown_key_error(node, key, substitution->names, substitution->errors);
        g_string_append_len(text, remaining, start - remaining);
        g_string_append(text, name && name->kind == YAML_TEXT ? name->text : key);
    }
    return remaining == node->text
               ? yaml_ref(node)
               : yaml_new_scalar(slice_from_buffer(g_string_append(text, remaining)), false, node);
}

YamlNode *assumed_names_substitute(const YamlNode *provider, GPtrArray *errors) {
    const YamlNode *names = yaml_get(provider, "assumed");
    return names ? yaml_rewrite(provider, substitute_names, &(Substitution){names, errors})
                 : yaml_ref(provider);
}

void assumed_names_check_layer(const YamlNode *base, const YamlNode *overlay, GPtrArray *errors) {
    const YamlNode *base_names = yaml_get(base, "assumed"), *overlay_names = yaml_get(overlay, "assumed");
    for (guint i = 0; base_names && i < yaml_get_count(overlay_names) && overlay_names->keys; i++)
        if (!yaml_get(base_names, yaml_get_key(overlay_names, i)->text))
            add_unknown_key_error(yaml_get_key(overlay_names, i), yaml_get_key(overlay_names, i)->text,
                                  base_names, errors);
}

void assumed_names_read(Fields *parent, Provider *provider) {
    Fields names = fields_open_into(parent->errors, fields_read_map(parent, "assumed"), "`assumed`");
    provider->assumed = g_new0(AssumedName, yaml_get_count(names.map) + 1);
    for (guint i = 0; i < yaml_get_count(names.map); i++) {
        const char *key = yaml_get_key(names.map, i)->text;
        provider->assumed[i] = (AssumedName){g_strdup(key), fields_read_required_string(&names, key)};
    }
    fields_close(&names, NULL);
}

void assumed_names_free(AssumedName *names) {
    for (AssumedName *item = names; item->key; item++) {
        g_free(item->key);
        g_free(item->name);
    }
    g_free(names);
}

void assumed_names_append_hint(const Provider *provider, const char *name, Error *error) {
    const char *separator = "; that name is assumed: correct ";
    for (const AssumedName *item = provider->assumed; error && item && item->key; item++) {
        if (g_strcmp0(item->name, name) == 0) {
            error_append(error, "%s`assumed.%s`", separator, item->key);
            separator = " or ";
        }
    }
    if (*separator == ' ')
        error_append(error, " of %s in ration.yaml", provider->name);
}
