// A YAML tree in which each node records its file and line. Scalars remain text: the field that reads them
// determines their type (config/parse/fields.h). Aliases and merge keys are already resolved. Every error is
// invalid_config, starts with the source location and quotes no value, since any value may be a secret.
#pragma once

#include "base/error.h"
#include "base/slice.h"

enum {
    YAML_MAX_BYTES = 64 << 20,
    YAML_MAX_DEPTH = 128,
    YAML_MAX_ALIASED_BYTES = 32 << 20, // the total size that expanding aliases may add
};

// The no-break space, which is common in text pasted from a web page and invisible in editors.
#define YAML_NBSP "\u00a0"

// YAML_NULL is an unquoted `null` or an empty value.
typedef enum { YAML_NULL, YAML_TEXT, YAML_LIST, YAML_MAP } YamlKind;

// Nodes are reference-counted, and immutable once they are part of a tree.
typedef struct {
    YamlKind kind;
    const char *file; // interned
    int line;         // 0 if `file` is the complete source location

    char *text; // of a null or a text
    size_t length;
    bool is_plain; // unquoted, so it may represent a number or a boolean

    GPtrArray *items;   // of a list, or the values of a map
    GPtrArray *keys;    // of a map: text nodes, in the order written
    GHashTable *by_key; // of a map with many keys: its values by name
} YamlNode;

// Parses one document; an empty one is a null. `file` prefixes errors.
YamlNode *yaml_parse(Slice text, const char *file, Error **error);
YamlNode *yaml_parse_file(const char *path, Error **error);

// Converts a document to the JSON that yaml_write_json would produce, without allocating a tree.
GString *yaml_convert_to_json(Slice text, const char *file, Error **error);

// Reads a file into the empty `text`. Stops shortly after YAML_MAX_BYTES, a size that the parser rejects.
bool yaml_read_file(const char *path, GString *text, Error **error);

// Converts a validated JSON value to a tree in which every node has `source_location`.
YamlNode *yaml_from_json(Slice value, const char *source_location);

// Appends an untyped value as JSON with sorted keys. An unquoted scalar is converted if it is a JSON literal
// (true, false, null or a number), True, False or FALSE; all other scalars become strings.
void yaml_write_json(GString *out, const YamlNode *node);

// Serializes a tree from one file, with its source locations, for another process of the same binary.
// yaml_unpack deserializes one tree from the start of `*pack`, and advances `*pack` past it.
void yaml_pack(GString *out, const YamlNode *root);
YamlNode *yaml_unpack(Slice *pack);

// YAML_NULL or YAML_TEXT.
YamlKind yaml_classify_scalar(Slice text, bool is_plain);

// Whether `text` is true, false, null or a number in JSON syntax.
bool yaml_is_literal(Slice text);

// Appends a validated JSON value as a YAML document that round-trips, with this parser and with others.
bool yaml_write(GString *out, Slice value, Error **error);

YamlNode *yaml_ref(const YamlNode *node);
void yaml_unref(YamlNode *node); // accepts NULL
G_DEFINE_AUTOPTR_CLEANUP_FUNC(YamlNode, yaml_unref)

// The number of items in a list or entries in a map; 0 for a scalar or NULL.
guint yaml_get_count(const YamlNode *node);
const YamlNode *yaml_get_item(const YamlNode *node, guint index);
const YamlNode *yaml_get_key(const YamlNode *map, guint index);

// NULL if the key is absent, or `map` is NULL or no map.
const YamlNode *yaml_get(const YamlNode *map, const char *key);

// Whether `node` is neither NULL nor a YAML null.
bool yaml_has_value(const YamlNode *node);

// Whether `node` is an explicit `null`, with which a layer removes an entry. An empty value is not a removal.
bool yaml_is_removal(const YamlNode *node);

// "ration.yaml:7", as a new string.
char *yaml_format_location(const YamlNode *node);

// Returns a new error prefixed with the source location of `node`. In a function that returns bool, use
// `return yaml_fail(error, node, "format", ...)`.
Error *yaml_create_error(const YamlNode *node, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define yaml_fail(out, ...) error_propagate(out, yaml_create_error(__VA_ARGS__))

// Whether the key `text` is safe to quote in an error. A typo such as {bearer:TOKEN} turns a secret into a
// key.
bool yaml_is_name(const char *text);

// Constructors. A new node copies the file and line of `location`. yaml_append and yaml_put take ownership of
// `value`; `key` must not already be in `map`.
YamlNode *yaml_new(YamlKind kind, const YamlNode *location);
YamlNode *yaml_new_scalar(Slice text, bool is_plain, const YamlNode *location);
void yaml_append(YamlNode *list, YamlNode *value);
void yaml_put(YamlNode *map, const YamlNode *key, YamlNode *value);

// Returns a copy of `map` with the key `name` set to `value`, or removed if `value` is NULL. Takes ownership
// of `value`. `map` may be any node, and counts as empty unless it is a map.
YamlNode *yaml_copy_with_key(const YamlNode *map, const char *name, YamlNode *value);

// Returns a copy of `node` in which each text node is replaced by the new reference that `rewrite` returns.
typedef YamlNode *YamlRewriter(const YamlNode *text, void *data);
YamlNode *yaml_rewrite(const YamlNode *node, YamlRewriter *rewrite, void *data);
