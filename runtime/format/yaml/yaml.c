#include "format/yaml/yaml.h"

enum { MAX_NAME_LENGTH = 40, MAX_UNINDEXED_KEYS = 8 };

static void clear_node(void *data) {
    YamlNode *node = data;
    g_clear_pointer(&node->by_key, g_hash_table_unref);
    g_clear_pointer(&node->keys, g_ptr_array_unref);
    g_clear_pointer(&node->items, g_ptr_array_unref);
}

YamlNode *yaml_ref(const YamlNode *node) {
    return g_rc_box_acquire((YamlNode *)node);
}

void yaml_unref(YamlNode *node) {
    if (node)
        g_rc_box_release_full(node, clear_node);
}

YamlNode *yaml_new(YamlKind kind, const YamlNode *location) {
    YamlNode *node = g_rc_box_new0(YamlNode);
    *node = (YamlNode){.kind = kind, .file = location->file, .line = location->line};
    if (kind == YAML_LIST || kind == YAML_MAP)
        node->items = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_unref);
    if (kind == YAML_MAP)
        node->keys = g_ptr_array_new_with_free_func((GDestroyNotify)yaml_unref);
    return node;
}

YamlKind yaml_classify_scalar(Slice text, bool is_plain) {
    return is_plain && (text.length == 0 || slice_equal_string(text, "null")) ? YAML_NULL : YAML_TEXT;
}

YamlNode *yaml_new_scalar(Slice text, bool is_plain, const YamlNode *location) {
    YamlNode *node = g_rc_box_alloc0(sizeof *node + text.length + 1);
    *node = (YamlNode){.kind = yaml_classify_scalar(text, is_plain),
                       .file = location->file,
                       .line = location->line,
                       .text = (char *)(node + 1),
                       .length = text.length,
                       .is_plain = is_plain};
    if (text.length)
        memcpy(node->text, text.data, text.length);
    return node;
}

void yaml_append(YamlNode *list, YamlNode *value) {
    g_ptr_array_add(list->items, value);
}

void yaml_put(YamlNode *map, const YamlNode *key, YamlNode *value) {
    g_ptr_array_add(map->keys, yaml_ref(key));
    g_ptr_array_add(map->items, value);
    if (map->keys->len <= MAX_UNINDEXED_KEYS)
        return;
    if (!map->by_key)
        map->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = g_hash_table_size(map->by_key); i < map->keys->len; i++)
        g_hash_table_insert(map->by_key, yaml_get_key(map, i)->text, map->items->pdata[i]);
}

YamlNode *yaml_copy_with_key(const YamlNode *map, const char *name, YamlNode *value) {
    YamlNode *copy = yaml_new(YAML_MAP, map);
    for (guint i = 0; map->keys && i < yaml_get_count(map); i++) {
        const YamlNode *key = yaml_get_key(map, i);
        if (!g_str_equal(key->text, name))
            yaml_put(copy, key, yaml_ref(yaml_get_item(map, i)));
        else if (value)
            yaml_put(copy, key, g_steal_pointer(&value));
    }
    if (value) {
        g_autoptr(YamlNode) key = yaml_new_scalar(slice_from_string(name), false, value);
        yaml_put(copy, key, value);
    }
    return copy;
}

YamlNode *yaml_rewrite(const YamlNode *node, YamlRewriter *rewrite, void *data) {
    if (!node->items)
        return node->kind == YAML_TEXT ? rewrite(node, data) : yaml_ref(node);
    YamlNode *copy = yaml_new(node->kind, node);
    for (guint i = 0; i < yaml_get_count(node); i++) {
        YamlNode *item = yaml_rewrite(yaml_get_item(node, i), rewrite, data);
        if (node->kind == YAML_MAP)
            yaml_put(copy, yaml_get_key(node, i), item);
        else
            yaml_append(copy, item);
    }
    return copy;
}

guint yaml_get_count(const YamlNode *node) {
    return node && node->items ? node->items->len : 0;
}

const YamlNode *yaml_get_item(const YamlNode *node, guint index) {
    return g_ptr_array_index(node->items, index);
}

const YamlNode *yaml_get_key(const YamlNode *map, guint index) {
    return g_ptr_array_index(map->keys, index);
}

const YamlNode *yaml_get(const YamlNode *map, const char *key) {
    if (!map || map->kind != YAML_MAP)
        return NULL;
    if (map->by_key)
        return g_hash_table_lookup(map->by_key, key);
    for (guint i = 0; i < map->keys->len; i++)
        if (g_str_equal(yaml_get_key(map, i)->text, key))
            return yaml_get_item(map, i);
    return NULL;
}

bool yaml_has_value(const YamlNode *node) {
    return node && node->kind != YAML_NULL;
}

bool yaml_is_removal(const YamlNode *node) {
    return node->kind == YAML_NULL && node->length > 0;
}

char *yaml_format_location(const YamlNode *node) {
    return node->line ? g_strdup_printf("%s:%d", node->file, node->line) : g_strdup(node->file);
}

Error *yaml_create_error(const YamlNode *node, const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *source_location = yaml_format_location(node);
    return error_new(ERROR_INVALID_CONFIG, "%s: %s", source_location, message);
}

bool yaml_is_name(const char *text) {
    size_t length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.");
    return length > 0 && length <= MAX_NAME_LENGTH && !text[length];
}
