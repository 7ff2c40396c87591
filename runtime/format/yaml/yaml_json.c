// Converts between a YAML tree and JSON text.
#include "format/yaml/yaml_pack.h"

#include "format/json/scan.h"
#include "format/json/write.h"

static YamlNode *scalar_from_json(Slice value, const YamlNode *location) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_text(text, value);
    return yaml_new_scalar(slice_from_buffer(text), json_get_kind(value) != JSON_STRING, location);
}

static YamlNode *node_from_json(Slice value, const YamlNode *location) {
    JsonKind kind = json_get_kind(value);
    if (kind != JSON_ARRAY && kind != JSON_OBJECT)
        return scalar_from_json(value, location);
    YamlNode *node = yaml_new(kind == JSON_ARRAY ? YAML_LIST : YAML_MAP, location);
    for (JsonCursor item = json_iterate(value); json_next(&item);) {
        g_autoptr(YamlNode) key = kind == JSON_OBJECT ? scalar_from_json(item.key, location) : NULL;
        if (!key)
            yaml_append(node, node_from_json(item.value, location));
        else if (!yaml_get(node, key->text))
            yaml_put(node, key, node_from_json(item.value, location));
    }
    return node;
}

YamlNode *yaml_from_json(Slice value, const char *source_location) {
    return node_from_json(value, &(YamlNode){.file = g_intern_string(source_location)});
}

// Matches four or more digits, an E and more digits, which is more likely a CUSIP or a hexadecimal hash than
// a number.
static bool resembles_identifier(Slice number) {
    size_t digit_count = 0;
    while (digit_count < number.length && g_ascii_isdigit(number.data[digit_count]))
        digit_count++;
    return digit_count >= 4 && digit_count + 1 < number.length &&
           g_ascii_tolower(number.data[digit_count]) == 'e' && g_ascii_isdigit(number.data[digit_count + 1]);
}

bool yaml_is_literal(Slice text) {
    if (slice_equal_string(text, "true") || slice_equal_string(text, "false") ||
        slice_equal_string(text, "null"))
        return true;
    Slice value;
    return text.length > 0 && (text.data[0] == '-' || g_ascii_isdigit(text.data[0])) &&
           json_check(text, &value, NULL) && value.length == text.length && !resembles_identifier(text);
}

static void write_map(GString *out, const char *pack, const PackedNode *map) {
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(PackOffset));
    pack_collect_keys(pack, map, keys);
    g_array_sort_with_data(keys, pack_compare_keys, (void *)pack); // which is stable
    g_string_append_c(out, '{');
    Slice previous = {0};
    for (guint i = 0; i < keys->len; i++) {
        PackedNode key = pack_read_node(pack, g_array_index(keys, PackOffset, i));
        if (i > 0 && slice_equal(key.text, previous))
            continue;
        if (i > 0)
            g_string_append_c(out, ',');
        json_write_string(out, key.text);
        g_string_append_c(out, ':');
        pack_write_json(out, pack, key.next);
        previous = key.text;
    }
    g_string_append_c(out, '}');
}

static void write_list(GString *out, const char *pack, const PackedNode *list) {
    g_string_append_c(out, '[');
    for (PackOffset item = list->first; item < list->end; item = pack_read_node(pack, item).next) {
        if (item > list->first)
            g_string_append_c(out, ',');
        pack_write_json(out, pack, item);
    }
    g_string_append_c(out, ']');
}

void pack_write_json(GString *out, const char *pack, PackOffset offset) {
    PackedNode node = pack_read_node(pack, offset);
    if (node.kind == YAML_MAP)
        write_map(out, pack, &node);
    else if (node.kind == YAML_LIST)
        write_list(out, pack, &node);
    else if (node.kind == YAML_NULL)
        g_string_append(out, "null");
    else if (node.is_plain && yaml_is_literal(node.text))
        slice_append(out, node.text);
    else if (node.is_plain &&
             (slice_equal_string(node.text, "False") || slice_equal_string(node.text, "FALSE")))
        g_string_append(out, "false"); // the string would be truthy
    else if (node.is_plain && slice_equal_string(node.text, "True"))
        g_string_append(out, "true"); // but TRUE is a ticker
    else
        json_write_string(out, node.text);
}

void yaml_write_json(GString *out, const YamlNode *node) {
    g_autoptr(GString) pack = g_string_new(NULL);
    pack_append_tree(pack, node);
    pack_write_json(out, pack->str, 0);
}
