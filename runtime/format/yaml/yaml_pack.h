// A compact binary encoding of a YAML document, private to the yaml_*.c files. The parser produces it, and
// both the tree and JSON are built from it, so converting a script's data needs no tree.
//
// A node is identified by its offset. A collection's children follow it; those of a map alternate between key
// and value. An alias stores its anchor's offset, and a merge key is stored as an ordinary entry and resolved
// on reading.
#pragma once

#include "format/yaml/yaml.h"

typedef guint32 PackOffset;

typedef struct {
    YamlKind kind;
    bool is_plain;
    int line;
    Slice text;            // of a scalar
    PackOffset first, end; // the half-open range of a collection's children
    PackOffset next;       // of the following sibling
} PackedNode;

void pack_append_scalar(GString *pack, YamlKind kind, Slice text, bool is_plain, int line);
void pack_append_alias(GString *pack, PackOffset anchor);

// The children are appended between these two calls. The first returns what the second takes.
PackOffset pack_open_collection(GString *pack, YamlKind kind, int line);
void pack_close_collection(GString *pack, PackOffset collection);

// Appends the nodes of a tree.
void pack_append_tree(GString *pack, const YamlNode *node);

// Decodes the node at `offset`, resolving an alias.
PackedNode pack_read_node(const char *pack, PackOffset offset);

bool pack_is_merge_key(const PackedNode *key);

// Appends to `keys` the offsets of the keys of `map`, then those of the maps that it merges. Of duplicate
// keys, the first takes precedence.
void pack_collect_keys(const char *pack, const PackedNode *map, GArray *keys);

// Orders the offsets of keys by their text. `pack` is the third argument, as g_qsort_with_data gives it.
int pack_compare_keys(const void *left, const void *right, void *pack);

// `file` is interned.
YamlNode *pack_build_tree(const char *pack, PackOffset offset, const char *file);
void pack_write_json(GString *out, const char *pack, PackOffset offset);
