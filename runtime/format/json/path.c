#include "format/json/path.h"

#include "format/json/scan.h"

// The length of the quoted step at the start of `path`, or 0.
static size_t measure_quoted_step(const char *path) {
    if (*path != '"')
        return 0;
    const char *cursor = path + 1;
    while (*cursor && *cursor != '"')
        cursor += *cursor == '\\' && cursor[1] ? 2 : 1;
    return *cursor && (!cursor[1] || cursor[1] == '.') ? (size_t)(cursor + 1 - path) : 0;
}

Slice path_get_first_step(const char *path) {
    size_t quoted_length = measure_quoted_step(path);
    return (Slice){path, quoted_length ? quoted_length : strcspn(path, ".")};
}

Slice path_get_last_step(const char *path) {
    Slice step = path_get_first_step(path);
    while ((path = path_skip_step(step)))
        step = path_get_first_step(path);
    return step;
}

static Slice match_name(const char *path, Slice name) {
    bool is_prefix = strnlen(path, name.length) == name.length && memcmp(path, name.data, name.length) == 0;
    if (is_prefix && (!path[name.length] || path[name.length] == '.'))
        return (Slice){path, name.length};
    Slice quoted = {path, measure_quoted_step(path)};
    return quoted.length && json_string_equal(quoted, name) ? quoted : (Slice){0};
}

Slice path_match_key(const char *path, Slice key) {
    if (!memchr(key.data, '\\', key.length))
        return match_name(path, json_strip_quotes(key));
    g_autoptr(GString) name = g_string_sized_new(key.length);
    json_append_text(name, key);
    return match_name(path, slice_from_buffer(name));
}

size_t path_parse_index(Slice step) {
    int64_t index;
    return json_parse_integer(step, &index) && index > 0 ? (size_t)index : 0;
}

const char *path_find_wildcard(const char *path) {
    for (Slice step; path; path = path_skip_step(step)) {
        step = path_get_first_step(path);
        const char *wildcard = measure_quoted_step(path) ? NULL : memchr(step.data, '*', step.length);
        if (wildcard)
            return wildcard;
    }
    return NULL;
}

void path_append_key(GString *path, Slice key) {
    Slice name = json_strip_quotes(key);
    bool needs_quotes = name.length == 0;
    for (size_t i = 0; i < name.length; i++)
        needs_quotes |= strchr(".*\\", name.data[i]) != NULL;
    g_string_append(path, path->len ? "." : "");
    slice_append(path, needs_quotes ? key : name);
}
