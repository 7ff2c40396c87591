#include "config/layers.h"

#include "base/url.h"
#include "config/variables.h"

// The section of a provider's YAML that a mapping belongs to, which determines how it is merged.
typedef enum {
    SECTION_OTHER,
    SECTION_PROVIDER,
    SECTION_AUTH,
    SECTION_HEADERS,
    SECTION_DEFAULTS,
    SECTION_LIMITS,
    SECTION_LIMIT,
    SECTION_OPERATIONS,
    SECTION_OPERATION,
    SECTION_COUNT
} Section;

// Mutually exclusive keys that determine the kind of a mapping.
static const char *const KIND_KEYS[SECTION_COUNT][8] = {
    [SECTION_AUTH] = {"bearer", "header", "query", "basic", "oauth"},
    [SECTION_LIMIT] = {"per", "within", "credits", "concurrent"},
    [SECTION_OPERATION] = {"get", "post", "put", "patch", "delete", "head", "tool"},
};

static const char *const URL_KEYS[] = {"url", "hosts", "mcp", NULL};

// Any other header may contain a credential, regardless of its name.
static const char *const NON_SENSITIVE_HEADERS[] = {"user-agent",   "from",      "accept", "accept-*",
                                                    "content-type", "*-version", NULL};

static Section get_child_section(Section parent, const char *key) {
    static const struct {
        Section parent;
        Section child;
        const char *key; // NULL matches any key
    } TRANSITIONS[] = {
        {SECTION_PROVIDER, SECTION_AUTH, "auth"},
        {SECTION_PROVIDER, SECTION_HEADERS, "headers"},
        {SECTION_PROVIDER, SECTION_DEFAULTS, "defaults"},
        {SECTION_PROVIDER, SECTION_LIMITS, "limits"},
        {SECTION_PROVIDER, SECTION_OPERATIONS, "operations"},
        {SECTION_LIMITS, SECTION_LIMIT, NULL},
        {SECTION_OPERATIONS, SECTION_OPERATION, NULL},
        {SECTION_OPERATION, SECTION_HEADERS, "headers"},
        {SECTION_OPERATION, SECTION_DEFAULTS, "defaults"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(TRANSITIONS); i++)
        if (TRANSITIONS[i].parent == parent && (!TRANSITIONS[i].key || g_str_equal(TRANSITIONS[i].key, key)))
            return TRANSITIONS[i].child;
    return SECTION_OTHER;
}

// An unset variable in the path does not affect the origin, so trailing variables are removed until `raw_url`
// expands.
static char *resolve_origin(const char *raw_url) {
    g_autofree char *text = g_strdup(raw_url);
    for (bool is_truncated = false;; is_truncated = true) {
        g_autofree char *url = config_expand(text, "", NULL);
        if (url)
            return is_truncated && !*url_get_path(url) ? NULL : url_get_origin(url);
        *g_strrstr(text, "${") = '\0';
    }
}

// Returns the unexpanded text of each URL in `provider`. The caller unrefs the array.
static GPtrArray *collect_raw_urls(const YamlNode *provider) {
    GPtrArray *urls = g_ptr_array_new();
    for (const char *const *key = URL_KEYS; *key; key++) {
        const YamlNode *value = yaml_get(provider, *key);
        if (value && value->kind == YAML_TEXT)
            g_ptr_array_add(urls, value->text);
        for (guint i = 0; i < yaml_get_count(value); i++)
            if (yaml_get_item(value, i)->kind == YAML_TEXT)
                g_ptr_array_add(urls, yaml_get_item(value, i)->text);
    }
    return urls;
}

GStrv layers_get_origins(const YamlNode *provider) {
    g_autoptr(GPtrArray) urls = collect_raw_urls(provider);
    g_autoptr(GStrvBuilder) origins = g_strv_builder_new();
    for (guint i = 0; i < urls->len; i++) {
        g_autofree char *origin = resolve_origin(g_ptr_array_index(urls, i));
        if (origin)
            g_strv_builder_add(origins, origin);
    }
    return g_strv_builder_end(origins);
}

static bool has_new_origin(const YamlNode *base, const YamlNode *overlay) {
    g_autoptr(GPtrArray) old_urls = collect_raw_urls(base);
    g_autoptr(GPtrArray) new_urls = collect_raw_urls(overlay);
    g_auto(GStrv) old_origins = layers_get_origins(base);
    for (guint i = 0; i < new_urls->len; i++) {
        const char *url = g_ptr_array_index(new_urls, i);
        g_autofree char *origin = resolve_origin(url);
        if (!g_ptr_array_find_with_equal_func(old_urls, url, g_str_equal, NULL) &&
            !(origin && g_strv_contains((const char *const *)old_origins, origin)))
            return true;
    }
    return false;
}

static bool contains_variable(const YamlNode *node) {
    for (guint i = 0; i < yaml_get_count(node); i++)
        if (contains_variable(yaml_get_item(node, i)))
            return true;
    return node->text && strstr(node->text, "${");
}

static bool is_non_sensitive_header(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    for (const char *const *pattern = NON_SENSITIVE_HEADERS; *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, lower))
            return true;
    return false;
}

static bool may_be_credential(Section section, const char *key, const YamlNode *value) {
    return value->kind != YAML_NULL && (get_child_section(section, key) == SECTION_AUTH ||
                                        (section == SECTION_HEADERS && !is_non_sensitive_header(key)) ||
                                        (section == SECTION_DEFAULTS && contains_variable(value)));
}

// Like yaml_get, but header names are compared case-insensitively.
static const YamlNode *find_value(const YamlNode *map, const char *key, Section section) {
    const YamlNode *value = yaml_get(map, key);
    for (guint i = 0; !value && section == SECTION_HEADERS && map && map->keys && i < yaml_get_count(map);
         i++)
        if (g_ascii_strcasecmp(yaml_get_key(map, i)->text, key) == 0)
            value = yaml_get_item(map, i);
    return value;
}

static YamlNode *copy_without_credentials(const YamlNode *base, const YamlNode *overlay, Section section,
                                          GPtrArray *dropped_keys) {
    if (base->kind != YAML_MAP || section == SECTION_OTHER)
        return yaml_ref(base);
    YamlNode *copy = yaml_new(YAML_MAP, base);
    for (guint i = 0; i < yaml_get_count(base); i++) {
        const YamlNode *key = yaml_get_key(base, i), *value = yaml_get_item(base, i);
        const YamlNode *replacement = find_value(overlay, key->text, section);
        if (!may_be_credential(section, key->text, value))
            yaml_put(copy, key,
                     copy_without_credentials(value, replacement, get_child_section(section, key->text),
                                              dropped_keys));
        else if (!replacement)
            g_ptr_array_add(dropped_keys, g_strdup(yaml_is_name(key->text) ? key->text : "a header"));
    }
    return copy;
}

static const char *find_kind_key(const YamlNode *map, Section section) {
    for (const char *const *key = KIND_KEYS[section]; *key; key++)
        if (yaml_has_value(yaml_get(map, *key)))
            return *key;
    return NULL;
}

static YamlNode *merge_nodes(const YamlNode *base, const YamlNode *overlay, Section section);

// `omitted_key` is a key of `base` to omit, or NULL.
static YamlNode *merge_maps(const YamlNode *base, const YamlNode *overlay, Section section,
                            const char *omitted_key) {
    YamlNode *merged = yaml_new(YAML_MAP, overlay);
    for (guint i = 0; i < yaml_get_count(base); i++) {
        const YamlNode *key = yaml_get_key(base, i), *base_value = yaml_get_item(base, i);
        const YamlNode *overlay_value = find_value(overlay, key->text, section);
        if (!overlay_value && g_strcmp0(key->text, omitted_key) == 0)
            continue;
        // A default argument is replaced, not merged, even if it is a mapping.
        bool is_replaced = overlay_value && section == SECTION_DEFAULTS;
        yaml_put(merged, key,
                 is_replaced ? yaml_ref(overlay_value)
                             : merge_nodes(base_value, overlay_value, get_child_section(section, key->text)));
    }
    for (guint i = 0; i < yaml_get_count(overlay); i++)
        if (!find_value(base, yaml_get_key(overlay, i)->text, section))
            yaml_put(merged, yaml_get_key(overlay, i), yaml_ref(yaml_get_item(overlay, i)));
    return merged;
}

static YamlNode *merge_nodes(const YamlNode *base, const YamlNode *overlay, Section section) {
    // An empty value, as left by commenting out the lines under `limits:`, inherits; only an explicit null
    // removes.
    if (!overlay || (overlay->kind == YAML_NULL && overlay->length == 0))
        return yaml_ref(base);
    if (base->kind != YAML_MAP || overlay->kind != YAML_MAP)
        return yaml_ref(overlay->items && yaml_get_count(overlay) == 0 && base->kind == YAML_MAP ? base
                                                                                                 : overlay);
    const char *old_kind = find_kind_key(base, section), *new_kind = find_kind_key(overlay, section);
    if (!old_kind || !new_kind || old_kind == new_kind)
        return merge_maps(base, overlay, section, NULL);
    return section == SECTION_OPERATION ? merge_maps(base, overlay, section, old_kind) : yaml_ref(overlay);
}

YamlNode *layers_merge(const YamlNode *base, const YamlNode *overlay, GPtrArray *dropped_keys) {
    if (!base)
        return yaml_ref(overlay);
    g_autoptr(YamlNode) inherited =
        has_new_origin(base, overlay)
            ? copy_without_credentials(base, overlay, SECTION_PROVIDER, dropped_keys)
            : yaml_ref(base);
    return merge_nodes(inherited, overlay, SECTION_PROVIDER);
}
