// Validates libyaml's events and converts them to a packed document.
#include "base/system/memory.h"
#include "base/text.h"
#include "format/yaml/yaml_pack.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include <yaml.h>

// The size charged for a node, in addition to its text, when an alias repeats it.
enum { NODE_BYTES = 16 };

typedef struct {
    PackOffset offset;
    guint32 bytes; // with its aliases expanded
    int height;
} Anchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    Slice source;
    YamlNode current_location; // the source location of `event`
    GString *pack;
    GHashTable *anchors;
    size_t bytes; // so far, with aliases expanded
    size_t aliased_bytes;
    int max_depth; // within the node that is being read
    Error **error;
} ParseState;

static bool read_node(ParseState *state, int depth);

static const char *get_syntax_hint(const yaml_parser_t *parser) {
    if (parser->error == YAML_READER_ERROR)
        return "; save the file as UTF-8 text";
    if (parser->context && strstr(parser->context, "a flow"))
        return "; close each bracket, and put quotes around a value that holds { } [ ] or a comma";
    if (strstr(parser->problem, "cannot start any token") || strstr(parser->problem, "tab character"))
        return "; indent with spaces, not tabs, and put quotes around a value that starts with @, % or `";
    if (strstr(parser->problem, "mapping values"))
        return "; check the indentation, and put quotes around a value that holds \": \"";
    return strstr(parser->problem, "expected key") ? "; check the indentation" : "";
}

static int get_line_number(Slice source, size_t offset) {
    int line = 1;
    for (size_t i = 0; i < offset; i++)
        line += source.data[i] == '\n';
    return line;
}

static void append_nbsp_hint(Error *error, Slice source) {
    const char *found = text_find(source, slice_from_string(YAML_NBSP));
    if (found)
        error_append(error, "; line %d holds a non-breaking space",
                     get_line_number(source, found - source.data));
}

static bool fail_syntax(ParseState *state) {
    const yaml_parser_t *parser = &state->parser;
    // libyaml reports an encoding error with an offset instead of a line.
    state->current_location.line = parser->error == YAML_READER_ERROR
                                       ? get_line_number(state->source, parser->problem_offset)
                                       : (int)parser->problem_mark.line + 1;
    if (!parser->problem)
        memory_exit_exhausted();
    Error *error = yaml_create_error(&state->current_location, "not valid YAML: %s", parser->problem);
    if (parser->context && parser->context_mark.line != parser->problem_mark.line)
        error_append(error, " %s that starts on line %zu", parser->context, parser->context_mark.line + 1);
    error_append(error, "%s", get_syntax_hint(parser));
    append_nbsp_hint(error, state->source);
    return error_propagate(state->error, error);
}

static bool read_next_event(ParseState *state) {
    yaml_event_delete(&state->event);
    if (!yaml_parser_parse(&state->parser, &state->event))
        return fail_syntax(state);
    state->current_location.line = (int)state->event.start_mark.line + 1;
    return true;
}

static bool record_depth(ParseState *state, int depth) {
    state->max_depth = MAX(state->max_depth, depth);
    return depth <= YAML_MAX_DEPTH || yaml_fail(state->error, &state->current_location,
                                                "nested more than %d levels deep", YAML_MAX_DEPTH);
}

static bool read_alias(ParseState *state, int depth) {
    const Anchor *anchor = g_hash_table_lookup(state->anchors, state->event.data.alias.anchor);
    if (!anchor)
        return yaml_fail(
            state->error, &state->current_location,
            "this alias names no anchor that ends above it; put quotes around a value that starts with *");
    state->bytes += anchor->bytes;
    state->aliased_bytes += anchor->bytes;
    if (state->aliased_bytes > YAML_MAX_ALIASED_BYTES)
        return yaml_fail(state->error, &state->current_location, "aliases expand to more than %d MB",
                         YAML_MAX_ALIASED_BYTES >> 20);
    pack_append_alias(state->pack, anchor->offset);
    return record_depth(state, depth + anchor->height);
}

// YAML does not treat a no-break space as whitespace, so one in indentation or after ":" or "-" would
// silently change the document's structure.
static bool has_structural_nbsp(const char *scalar) {
    return g_str_has_prefix(scalar + (*scalar == '-'), YAML_NBSP) || strstr(scalar, ":" YAML_NBSP);
}

static bool read_scalar(ParseState *state) {
    Slice text = {(const char *)state->event.data.scalar.value, state->event.data.scalar.length};
    bool is_plain =
        state->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !state->event.data.scalar.tag;
    if (is_plain && has_structural_nbsp(text.data))
        return yaml_fail(
            state->error, &state->current_location,
            "a non-breaking space stands where a space belongs; retype it, or put quotes around the value");
    state->bytes += text.length;
    pack_append_scalar(state->pack, yaml_classify_scalar(text, is_plain), text, is_plain,
                       state->current_location.line);
    return true;
}

static bool read_items(ParseState *state, int depth) {
    while (read_next_event(state)) {
        if (state->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (!read_node(state, depth + 1))
            break;
    }
    return false;
}

// The location of `node`, for yaml_fail.
static const YamlNode *locate_node(ParseState *state, const PackedNode *node) {
    state->current_location.line = node->line;
    return &state->current_location;
}

static bool fail_duplicate_key(ParseState *state, PackOffset first, PackOffset second) {
    PackedNode key = pack_read_node(state->pack->str, second);
    int line = pack_read_node(state->pack->str, first).line;
    g_autofree char *name = g_strndup(key.text.data, key.text.length);
    const YamlNode *location = locate_node(state, &key);
    return yaml_is_name(name)
               ? yaml_fail(state->error, location, "duplicate key `%s`; it is also on line %d", name, line)
               : yaml_fail(state->error, location, "duplicate key; it is also on line %d", line);
}

// Sorts `keys`, and reports the duplicate that comes first in the file.
static bool check_unique_keys(ParseState *state, GArray *keys) {
    g_array_sort_with_data(keys, pack_compare_keys, state->pack->str); // which is stable
    const PackOffset *sorted = (const void *)keys->data, *duplicate = NULL;
    for (guint i = 1; i < keys->len; i++)
        if (!pack_compare_keys(&sorted[i - 1], &sorted[i], state->pack->str) &&
            (!duplicate || sorted[i] < *duplicate))
            duplicate = &sorted[i];
    return !duplicate || fail_duplicate_key(state, duplicate[-1], *duplicate);
}

static bool check_merge(ParseState *state, PackOffset merge_key) {
    const char *pack = state->pack->str;
    PackedNode key = pack_read_node(pack, merge_key), value = pack_read_node(pack, key.next);
    bool is_valid = value.kind == YAML_MAP || value.kind == YAML_LIST;
    for (PackOffset item = value.first; value.kind == YAML_LIST && item < value.end;) {
        PackedNode source = pack_read_node(pack, item);
        is_valid &= source.kind == YAML_MAP;
        item = source.next;
    }
    return is_valid || yaml_fail(state->error, locate_node(state, &key),
                                 "`<<` takes a mapping or a list of mappings, such as *defaults");
}

static bool read_entries(ParseState *state, int depth) {
    g_autoptr(GArray) keys = g_array_new(false, false, sizeof(PackOffset));
    PackOffset merge_key = 0; // which is no key's offset
    while (read_next_event(state)) {
        if (state->event.type == YAML_MAPPING_END_EVENT)
            return check_unique_keys(state, keys) && (!merge_key || check_merge(state, merge_key));
        PackOffset offset = state->pack->len;
        if (!read_node(state, depth + 1))
            break;
        PackedNode key = pack_read_node(state->pack->str, offset);
        if (!key.text.data || memchr(key.text.data, '\0', key.text.length))
            return yaml_fail(state->error, locate_node(state, &key),
                             "a key must be plain text; put quotes around a value that starts with {");
        if (!pack_is_merge_key(&key))
            g_array_append_val(keys, offset);
        else if (merge_key)
            return fail_duplicate_key(state, merge_key, offset);
        else
            merge_key = offset;
        if (!read_next_event(state) || !read_node(state, depth + 1))
            break;
    }
    return false;
}

// The anchor and tag that may precede a node's content.
typedef struct {
    const yaml_char_t *anchor;
    const yaml_char_t *tag;
    const char *default_tag;
} NodeProperties;

static NodeProperties get_node_properties(const yaml_event_t *event) {
    if (event->type == YAML_SCALAR_EVENT)
        return (NodeProperties){event->data.scalar.anchor, event->data.scalar.tag, YAML_STR_TAG};
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (NodeProperties){event->data.sequence_start.anchor, event->data.sequence_start.tag,
                                YAML_SEQ_TAG};
    return (NodeProperties){event->data.mapping_start.anchor, event->data.mapping_start.tag, YAML_MAP_TAG};
}

static bool read_content(ParseState *state, int depth) {
    state->bytes += NODE_BYTES;
    if (!record_depth(state, depth))
        return false;
    if (state->event.type == YAML_SCALAR_EVENT)
        return read_scalar(state);
    bool is_list = state->event.type == YAML_SEQUENCE_START_EVENT;
    PackOffset collection =
        pack_open_collection(state->pack, is_list ? YAML_LIST : YAML_MAP, state->current_location.line);
    bool is_read = is_list ? read_items(state, depth) : read_entries(state, depth);
    pack_close_collection(state->pack, collection);
    return is_read;
}

// Reads a node and records its anchor, with the size and height that each alias of it will add.
static bool read_anchored_node(ParseState *state, int depth, const yaml_char_t *anchor_name) {
    g_autofree char *name = g_strdup((const char *)anchor_name);
    PackOffset offset = state->pack->len;
    size_t bytes_before = state->bytes;
    int max_depth_before = state->max_depth;
    state->max_depth = depth;
    if (!read_content(state, depth))
        return false;
    Anchor anchor = {offset, state->bytes - bytes_before, state->max_depth - depth};
    g_hash_table_replace(state->anchors, g_steal_pointer(&name), g_memdup2(&anchor, sizeof anchor));
    state->max_depth = MAX(state->max_depth, max_depth_before);
    return true;
}

// Starts at the node's first event and ends at its last.
static bool read_node(ParseState *state, int depth) {
    if (state->event.type == YAML_ALIAS_EVENT)
        return read_alias(state, depth);
    NodeProperties properties = get_node_properties(&state->event);
    if (properties.tag && !g_str_equal(properties.tag, properties.default_tag))
        return yaml_fail(state->error, &state->current_location,
                         "tags are not supported; put quotes around a value that starts with !");
    return properties.anchor ? read_anchored_node(state, depth, properties.anchor)
                             : read_content(state, depth);
}

// Skips empty documents, such as one that an extra `---` creates. `*root` is 0 if all are empty.
static bool read_stream(ParseState *state, PackOffset *root) {
    *root = 0;
    pack_append_scalar(state->pack, YAML_NULL, slice_from_string(""), true, state->current_location.line);
    while (read_next_event(state)) {
        if (state->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (state->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        PackOffset offset = state->pack->len;
        if (!read_next_event(state) || !read_node(state, 0))
            break;
        PackedNode document = pack_read_node(state->pack->str, offset);
        if (document.kind == YAML_NULL)
            continue;
        if (*root)
            return yaml_fail(state->error, locate_node(state, &document),
                             "a second document starts here; remove the `---` before it");
        *root = offset;
    }
    return false;
}

static bool parse_to_pack(Slice text, const char *file, GString *pack, PackOffset *root, Error **error) {
    if (text.length > YAML_MAX_BYTES)
        return fail(error, ERROR_INVALID_CONFIG, "%s: larger than %d MB", file, YAML_MAX_BYTES >> 20);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ParseState state = {.source = text,
                        .current_location = {.file = file, .line = 1},
                        .pack = pack,
                        .anchors = anchors,
                        .error = error};
    if (!yaml_parser_initialize(&state.parser))
        memory_exit_exhausted();
    yaml_parser_set_input_string(&state.parser, (const yaml_char_t *)text.data, text.length);
    bool is_read = read_stream(&state, root);
    yaml_event_delete(&state.event);
    yaml_parser_delete(&state.parser);
    return is_read;
}

YamlNode *yaml_parse(Slice text, const char *file, Error **error) {
    g_autoptr(GString) pack = g_string_new(NULL);
    PackOffset root;
    return parse_to_pack(text, file, pack, &root, error)
               ? pack_build_tree(pack->str, root, g_intern_string(file))
               : NULL;
}

GString *yaml_convert_to_json(Slice text, const char *file, Error **error) {
    // Both buffers are preallocated, since each reallocation would leave a copy resident.
    size_t length = MIN(text.length, YAML_MAX_BYTES);
    GString *pack = g_string_sized_new(2 * length), *json = NULL;
    PackOffset root;
    if (parse_to_pack(text, file, pack, &root, error)) {
        json = g_string_sized_new(length + length / 2);
        pack_write_json(json, pack->str, root);
    }
    memory_discard_buffer(pack);
    return json;
}

// Stops shortly after YAML_MAX_BYTES, so that an unbounded stream is rejected too.
static bool read_bounded_file(const char *path, GString *text) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    struct stat status;
    if (fstat(fileno(file), &status) == 0)
        g_string_truncate(g_string_set_size(text, MIN(status.st_size, YAML_MAX_BYTES)), 0);
    char block[BUFSIZ];
    while (text->len <= YAML_MAX_BYTES && !feof(file) && !ferror(file))
        g_string_append_len(text, block, (gssize)fread(block, 1, sizeof block, file));
    bool is_read = !ferror(file);
    return fclose(file) == 0 && is_read;
}

bool yaml_read_file(const char *path, GString *text, Error **error) {
    return read_bounded_file(path, text) ||
           fail(error, ERROR_INVALID_CONFIG, "%s: cannot be read: %s", path, g_strerror(errno));
}

YamlNode *yaml_parse_file(const char *path, Error **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    return yaml_read_file(path, text, error) ? yaml_parse(slice_from_buffer(text), path, error) : NULL;
}
