#include "format/yaml/yaml_pack.h"

// A node's first byte is its YamlKind with these flags. It is followed, for a scalar, by its line, length and
// text; for a collection, by its end offset and line; for an alias, by its anchor's offset.
enum { KIND_MASK = 3, PLAIN_FLAG = 4, ALIAS_FLAG = 8 };

// Seven bits per byte, least significant first.
enum { VARINT_BITS = 7, VARINT_CONTINUES = 1 << VARINT_BITS };

static void append_varint(GString *pack, guint32 number) {
    for (; number >= VARINT_CONTINUES; number >>= VARINT_BITS)
        g_string_append_c(pack, (char)(number | VARINT_CONTINUES));
    g_string_append_c(pack, (char)number);
}

static guint32 read_varint(const char *pack, PackOffset *offset) {
    guint32 number = 0;
    for (int shift = 0;; shift += VARINT_BITS) {
        guint32 byte = (guint8)pack[(*offset)++];
        number |= byte % VARINT_CONTINUES << shift;
        if (byte < VARINT_CONTINUES)
            return number;
    }
}

void pack_append_scalar(GString *pack, YamlKind kind, Slice text, bool is_plain, int line) {
    g_string_append_c(pack, (char)(kind | (is_plain ? PLAIN_FLAG : 0)));
    append_varint(pack, line);
    append_varint(pack, text.length);
    slice_append(pack, text);
}

void pack_append_alias(GString *pack, PackOffset anchor) {
    g_string_append_c(pack, ALIAS_FLAG);
    append_varint(pack, anchor);
}

PackOffset pack_open_collection(GString *pack, YamlKind kind, int line) {
    PackOffset collection = pack->len;
    g_string_append_c(pack, (char)kind);
    g_string_set_size(pack, pack->len + sizeof(PackOffset));
    append_varint(pack, line);
    return collection;
}

void pack_close_collection(GString *pack, PackOffset collection) {
    PackOffset end = pack->len;
    memcpy(pack->str + collection + 1, &end, sizeof end);
}

void pack_append_tree(GString *pack, const YamlNode *node) {
    if (!node->items) {
        pack_append_scalar(pack, node->kind, (Slice){node->text, node->length}, node->is_plain, node->line);
        return;
    }
    PackOffset collection = pack_open_collection(pack, node->kind, node->line);
    for (guint i = 0; i < yaml_get_count(node); i++) {
        if (node->keys)
            pack_append_tree(pack, yaml_get_key(node, i));
        pack_append_tree(pack, yaml_get_item(node, i));
    }
    pack_close_collection(pack, collection);
}

PackedNode pack_read_node(const char *pack, PackOffset offset) {
    int header = (guint8)pack[offset++];
    if (header & ALIAS_FLAG) {
        PackedNode anchor = pack_read_node(pack, read_varint(pack, &offset));
        anchor.next = offset;
        return anchor;
    }
    PackedNode node = {.kind = header & KIND_MASK, .is_plain = header & PLAIN_FLAG};
    if (node.kind == YAML_LIST || node.kind == YAML_MAP) {
        memcpy(&node.end, pack + offset, sizeof node.end);
        node.first = offset + sizeof node.end;
        node.line = (int)read_varint(pack, &node.first);
        node.next = node.end;
        return node;
    }
    node.line = (int)read_varint(pack, &offset);
    node.text.length = read_varint(pack, &offset);
    node.text.data = pack + offset;
    node.next = offset + node.text.length;
    return node;
}

bool pack_is_merge_key(const PackedNode *key) {
    return key->is_plain && slice_equal_string(key->text, "<<");
}

void pack_collect_keys(const char *pack, const PackedNode *map, GArray *keys) {
    PackedNode merged = {0};
    for (PackOffset offset = map->first; offset < map->end;) {
        PackedNode key = pack_read_node(pack, offset), value = pack_read_node(pack, key.next);
        if (pack_is_merge_key(&key))
            merged = value;
        else
            g_array_append_val(keys, offset);
        offset = value.next;
    }
    if (merged.kind == YAML_MAP)
        pack_collect_keys(pack, &merged, keys);
    for (PackOffset offset = merged.first; merged.kind == YAML_LIST && offset < merged.end;) {
        PackedNode source = pack_read_node(pack, offset);
        pack_collect_keys(pack, &source, keys);
        offset = source.next;
    }
}

int pack_compare_keys(const void *left, const void *right, void *pack) {
    Slice a = pack_read_node(pack, *(const PackOffset *)left).text;
    Slice b = pack_read_node(pack, *(const PackOffset *)right).text;
    int order = memcmp(a.data, b.data, MIN(a.length, b.length));
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

typedef struct {
    const char *pack, *file;
    GHashTable *collections; // by the address of their children, so that aliases share their anchor's node
} TreeBuilder;

static YamlNode *build_node(TreeBuilder *builder, PackOffset offset);

static void build_entries(TreeBuilder *builder, YamlNode *map, const PackedNode *packed) {
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(PackOffset));
    pack_collect_keys(builder->pack, packed, keys);
    for (guint i = 0; i < keys->len; i++) {
        PackOffset offset = g_array_index(keys, PackOffset, i);
        g_autoptr(YamlNode) key = build_node(builder, offset);
        if (!yaml_get(map, key->text))
            yaml_put(map, key, build_node(builder, pack_read_node(builder->pack, offset).next));
    }
}

static YamlNode *build_node(TreeBuilder *builder, PackOffset offset) {
    const char *pack = builder->pack;
    PackedNode packed = pack_read_node(pack, offset);
    const YamlNode location = {.file = builder->file, .line = packed.line};
    if (packed.text.data) {
        YamlNode *scalar = yaml_new_scalar(packed.text, packed.is_plain, &location);
        scalar->kind = packed.kind;
        return scalar;
    }
    YamlNode *node = g_hash_table_lookup(builder->collections, pack + packed.first);
    if (node)
        return yaml_ref(node);
    node = yaml_new(packed.kind, &location);
    g_hash_table_insert(builder->collections, (void *)(pack + packed.first), node);
    if (packed.kind == YAML_MAP)
        build_entries(builder, node, &packed);
    else
        for (PackOffset item = packed.first; item < packed.end; item = pack_read_node(pack, item).next)
            yaml_append(node, build_node(builder, item));
    return node;
}

YamlNode *pack_build_tree(const char *pack, PackOffset offset, const char *file) {
    g_autoptr(GHashTable) collections = g_hash_table_new(NULL, NULL);
    return build_node(&(TreeBuilder){pack, file, collections}, offset);
}

void yaml_pack(GString *out, const YamlNode *root) {
    g_autoptr(GString) pack = g_string_new(NULL);
    pack_append_tree(pack, root);
    g_string_append_c(g_string_append(out, root->file), '\0');
    slice_append(out, slice_from_buffer(pack));
}

YamlNode *yaml_unpack(Slice *pack) {
    const char *file = g_intern_string(pack->data), *nodes = pack->data + strlen(file) + 1;
    *pack = slice_from_range(nodes + pack_read_node(nodes, 0).next, slice_end(*pack));
    return pack_build_tree(nodes, 0, file);
}
