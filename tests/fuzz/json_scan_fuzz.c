// The scanner accepts just what a plain reading of the grammar does, and finds every part of it.
#include "fuzz.h"

#include "base/text.h"
#include "format/json/write.h"

// The grammar of RFC 8259, a byte at a time, over text that ends in a NUL.

static bool skip(const char **at, const char *word) {
    bool is_there = g_str_has_prefix(*at, word);
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static bool skip_all(const char **at, const char *set) {
    size_t length = strspn(*at, set);
    *at += length;
    return length > 0;
}

static bool skip_mark(const char **at, const char *mark) {
    skip_all(at, " \t\r\n");
    return skip(at, mark);
}

static bool skip_number(const char **at) {
    static const char DIGITS[] = "0123456789";
    skip(at, "-");
    if ((!skip(at, "0") && !skip_all(at, DIGITS)) || (skip(at, ".") && !skip_all(at, DIGITS)))
        return false;
    if (!skip(at, "e") && !skip(at, "E"))
        return true;
    *at += **at == '+' || **at == '-';
    return skip_all(at, DIGITS);
}

static bool skip_rest_of_string(const char **at) {
    for (; (guchar)(**at) >= ' ' && **at != '"'; ++*at) {
        if (skip(at, "\\") && !(**at && strchr("\"\\/bfnrt", **at)) &&
            !(**at == 'u' && strspn(*at + 1, "0123456789abcdefABCDEF") >= 4))
            return false;
    }
    return skip(at, "\"");
}

static bool skip_value(const char **at, int depth) {
    if (skip_mark(at, "\""))
        return skip_rest_of_string(at);
    const char *close = skip(at, "[") ? "]" : skip(at, "{") ? "}" : NULL;
    if (!close)
        return skip(at, "true") || skip(at, "false") || skip(at, "null") || skip_number(at);
    if (depth == JSON_MAX_DEPTH)
        return false;
    if (skip_mark(at, close))
        return true;
    do {
        if (*close == '}' && !(skip_mark(at, "\"") && skip_rest_of_string(at) && skip_mark(at, ":")))
            return false;
        if (!skip_value(at, depth + 1))
            return false;
    } while (skip_mark(at, ","));
    return skip_mark(at, close);
}

static bool is_json(Slice input) {
    g_autoptr(GString) text = buffer_of(input);
    const char *at = text->str;
    skip(&at, "\xEF\xBB\xBF");
    return text_is_utf8(input) && skip_value(&at, 0) && skip_mark(&at, "") && at == text->str + text->len;
}

static void check_string(Slice value) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) written = g_string_new(NULL);
    json_append_text(text, value);
    g_assert_true(json_string_equal(value, slice_from_buffer(text)));
    g_assert_true(json_write_string(written, slice_from_buffer(text)));
    g_assert_true(json_string_equal(assert_json(slice_from_buffer(written)), slice_from_buffer(text)));
}

// Of members with one name, the last is found.
static void check_lookup(Slice object, JsonCursor member) {
    g_autofree char *name = json_to_text(member.key);
    if (!json_string_is(member.key, name)) // it holds a NUL
        return;
    Slice last = member.value, found;
    while (json_next(&member))
        last = json_string_is(member.key, name) ? member.value : last;
    g_assert_true(json_get_member(object, name, &found) && found.data == last.data);
    assert_same(found, last);
}

static void rebuild(GString *out, Slice value) {
    JsonKind kind = json_get_kind(value);
    if (kind == JSON_STRING)
        check_string(value);
    if (kind != JSON_ARRAY && kind != JSON_OBJECT) {
        slice_append(out, value);
        return;
    }
    const char *separator = "";
    g_string_append_c(out, kind == JSON_ARRAY ? '[' : '{');
    for (JsonCursor item = json_iterate(value); json_next(&item); separator = ",") {
        g_string_append(out, separator);
        if (item.in_object) {
            check_lookup(value, item);
            rebuild(out, item.key);
            g_string_append_c(out, ':');
        }
        rebuild(out, item.value);
    }
    g_string_append_c(out, kind == JSON_ARRAY ? ']' : '}');
}

static void check_parts(Slice value) {
    g_autoptr(GString) compact = g_string_new(NULL);
    g_autoptr(GString) other = g_string_new(NULL);
    g_autoptr(GString) pretty = g_string_new(NULL);
    append_compact(compact, value);
    rebuild(other, value);
    assert_same(slice_from_buffer(other), slice_from_buffer(compact));
    json_write_pretty(pretty, value);
    append_compact(g_string_truncate(other, 0), slice_from_buffer(pretty));
    assert_same(slice_from_buffer(other), slice_from_buffer(compact));
}

static void check_readers_stay_within(Slice text) {
    Slice found;
    for (JsonCursor item = json_iterate(text); json_next(&item);)
        assert_within(item.value, text);
    if (json_find(text, "a.1", &found))
        assert_within(found, text);
    g_free(json_to_text(text));
}

static void fuzz(Slice input) {
    Slice value;
    g_autoptr(Error) error = NULL;
    g_assert_cmpint(json_check(input, &value, &error), ==, is_json(input));
    if (error) {
        g_assert_cmpint(error->code, ==, ERROR_BAD_RESPONSE);
        check_readers_stay_within(input);
    } else {
        check_parts(value);
    }
}
