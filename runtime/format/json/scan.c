// Iteration over JSON containers, and lookup by key or path.
#include "format/json/scan.h"

#include "format/json/path.h"
#include "format/json/token.h"

JsonKind json_get_kind(Slice value) {
    switch (value.length ? value.data[0] : 'n') {
    case 'n':
        return JSON_NULL;
    case 'f':
        return JSON_FALSE;
    case 't':
        return JSON_TRUE;
    case '"':
        return JSON_STRING;
    case '[':
        return JSON_ARRAY;
    case '{':
        return JSON_OBJECT;
    default:
        return JSON_NUMBER;
    }
}

const char *json_get_kind_name(JsonKind kind) {
    static const char *const NAMES[] = {
        [JSON_NULL] = "null",       [JSON_FALSE] = "false",     [JSON_TRUE] = "true",
        [JSON_NUMBER] = "a number", [JSON_STRING] = "a string", [JSON_ARRAY] = "an array",
        [JSON_OBJECT] = "an object"};
    return NAMES[kind];
}

JsonCursor json_iterate(Slice container) {
    JsonKind kind = json_get_kind(container);
    if (kind != JSON_ARRAY && kind != JSON_OBJECT)
        return (JsonCursor){.remaining = slice_from_string("")};
    return (JsonCursor){.remaining = slice_from_range(container.data + 1, slice_end(container)),
                        .in_object = kind == JSON_OBJECT};
}

static const char *skip_separator(const char *position, const char *end, char separator) {
    position = token_skip_space(position, end);
    return position < end && *position == separator ? token_skip_space(position + 1, end) : position;
}

// Moves `remaining` to the start of the next value or, if there is none, to the closing bracket.
static bool enter_item(JsonCursor *cursor) {
    const char *end = slice_end(cursor->remaining);
    const char *position = skip_separator(cursor->remaining.data, end, ',');
    bool found = position < end && *position != '}' && *position != ']';
    if (found && cursor->in_object) {
        cursor->key = slice_from_range(position, token_skip_value(position, end));
        position = skip_separator(slice_end(cursor->key), end, ':');
    }
    cursor->remaining = slice_from_range(position, end);
    return found;
}

bool json_next(JsonCursor *cursor) {
    if (!enter_item(cursor))
        return false;
    const char *end = slice_end(cursor->remaining);
    cursor->value = slice_from_range(cursor->remaining.data, token_skip_value(cursor->remaining.data, end));
    cursor->remaining = slice_from_range(slice_end(cursor->value), end);
    return true;
}

size_t json_count(Slice container) {
    size_t count = 0;
    for (JsonCursor item = json_iterate(container); json_next(&item);)
        count++;
    return count;
}

// The remaining steps of a lookup: a path (format/json/path.h) or a list of keys.
typedef struct {
    const char *dotted;
    const char *const *keys;
    size_t step_count;
} Path;

// Returns the next step of `path`. Its `data` is NULL if no step is left.
static Slice peek_step(Path path) {
    return path.dotted               ? path_get_first_step(path.dotted)
           : path.keys && *path.keys ? slice_from_string(*path.keys)
                                     : (Slice){0};
}

static Path skip_step(Path path, Slice step) {
    return path.dotted ? (Path){.dotted = path_skip_step(step), .step_count = path.step_count + 1}
                       : (Path){.keys = path.keys + 1, .step_count = path.step_count + 1};
}

// Returns the prefix of `path` that names the member `key`. Its `data` is NULL if there is none.
static Slice match_key(Path path, Slice step, Slice key) {
    return path.dotted ? path_match_key(path.dotted, key) : json_string_equal(key, step) ? step : (Slice){0};
}

// Follows `path` into the value at the start of `text`, and returns the end of that value. It descends into a
// match without first skipping over it, so each byte is read once regardless of the path's length.
static const char *follow_path(Slice text, Path path, JsonMatch *match) {
    const char *end = slice_end(text);
    Slice step = peek_step(path);
    JsonKind kind = json_get_kind(text);
    if (!step.data || (kind != JSON_ARRAY && kind != JSON_OBJECT)) {
        const char *value_end = token_skip_value(text.data, end);
        *match =
            (JsonMatch){slice_from_range(text.data, value_end), step, path.step_count, .found = !step.data};
        return value_end;
    }

    // `a.b` can name both {"a": {"b": 1}} and {"a.b": 2}. A match that finds a value wins, and then the
    // shorter key.
    size_t index = 0, expected_index = kind == JSON_ARRAY ? path_parse_index(step) : 0,
           best_length = SIZE_MAX;
    JsonCursor item = json_iterate(text);
    while (enter_item(&item)) {
        Slice matched = item.in_object              ? match_key(path, step, item.key)
                        : ++index == expected_index ? step
                                                    : (Slice){0};
        JsonMatch candidate;
        const char *value_end = matched.data
                                    ? follow_path(item.remaining, skip_step(path, matched), &candidate)
                                    : token_skip_value(item.remaining.data, end);
        item.remaining = slice_from_range(value_end, end);
        if (matched.data &&
            (best_length == SIZE_MAX || matched.length == best_length ||
             (candidate.found == match->found ? matched.length < best_length : candidate.found))) {
            *match = candidate;
            best_length = matched.length;
        }
    }
    const char *value_end = item.remaining.data + (item.remaining.length > 0);
    if (best_length == SIZE_MAX)
        *match = (JsonMatch){slice_from_range(text.data, value_end), step, path.step_count, .found = false};
    return value_end;
}

JsonMatch json_follow(Slice value, const char *path, const char *const *keys) {
    Path steps = {.dotted = path && *path ? path : NULL, .keys = keys};
    JsonMatch match = {.value = value, .found = true};
    if (steps.dotted || (keys && *keys))
        follow_path(value.length ? value : slice_from_string(""), steps, &match);
    return match;
}

static bool take_match(JsonMatch match, Slice *out) {
    if (match.found)
        *out = match.value;
    return match.found;
}

bool json_get_member(Slice object, const char *name, Slice *out) {
    return json_get_kind(object) == JSON_OBJECT &&
           take_match(json_follow(object, NULL, (const char *const[]){name, NULL}), out);
}

bool json_find(Slice value, const char *path, Slice *out) {
    return take_match(json_follow(value, path, NULL), out);
}
