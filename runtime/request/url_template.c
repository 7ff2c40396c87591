#include "request/url_template.h"

#include <stdlib.h>

#include "base/url.h"
#include "format/json/scan.h"
#include "format/json/write.h"

// {name}, {+name} or {name:010} in a path.
typedef struct {
    Slice name;
    bool keeps_slashes;
    size_t min_digits;
    const char *suffix;
} Placeholder;

static Placeholder parse_placeholder(const char *brace) {
    Placeholder placeholder = {.keeps_slashes = brace[1] == '+'};
    const char *name = brace + 1 + placeholder.keeps_slashes;
    placeholder.name = (Slice){name, strcspn(name, ":}")};
    if (name[placeholder.name.length] == ':')
        placeholder.min_digits = strtoul(name + placeholder.name.length + 1, NULL, 10);
    placeholder.suffix = strchr(name, '}') + 1;
    return placeholder;
}

static bool path_has_placeholder(const char *path, Slice key) {
    for (const char *brace = path; (brace = strchr(brace, '{')); brace++)
        if (json_string_equal(key, parse_placeholder(brace).name))
            return true;
    return false;
}

void url_template_merge_defaults(GString *out, const Operation *operation, Slice arguments) {
    slice_append(out, arguments.length ? arguments : slice_from_string("{}"));
    if (!operation->defaults)
        return;
    for (JsonCursor default_member = json_iterate(slice_from_string(operation->defaults));
         json_next(&default_member);) {
        g_autofree char *name = json_to_text(default_member.key);
        Slice provided;
        if (json_get_member(slice_from_buffer(out), name, &provided))
            continue;
        g_autofree char *previous_json = g_strdup(out->str);
        json_write_with_member(g_string_truncate(out, 0), slice_from_string(previous_json), name,
                               default_member.value);
    }
}

static void append_escaped(GString *url, Slice text, const char *allowed) {
    for (size_t i = 0; i < text.length; i++) {
        unsigned char c = text.data[i];
        if (g_ascii_isalnum(c) || (c && (strchr("-._~", c) || strchr(allowed, c))))
            g_string_append_c(url, (char)c);
        else
            g_string_append_printf(url, "%%%02X", c);
    }
}

static void append_scalar(GString *url, Slice value, const char *allowed) {
    g_autoptr(GString) text = g_string_new(NULL);
    json_append_plain_text(text, value);
    append_escaped(url, slice_from_buffer(text), allowed);
}

// Appends a string, number or boolean, or a comma-separated list of them. A comma inside an item is escaped.
// An empty Lua table arrives as {}.
static bool append_argument(GString *url, Slice name, Slice value, bool keeps_slashes, Error **error) {
    if (json_get_kind(value) < JSON_ARRAY) {
        append_scalar(url, value, keeps_slashes ? "/," : ",");
        return true;
    }
    const char *comma = "";
    for (JsonCursor item = json_iterate(value); json_next(&item); comma = ",") {
        JsonKind kind = json_get_kind(item.value);
        if (json_get_kind(value) != JSON_ARRAY || kind == JSON_NULL || kind >= JSON_ARRAY)
            return fail(
                error, ERROR_INVALID_INPUT,
                "the argument `%.*s` goes into the URL, so it must be text, a number or a list of them",
                SLICE_ARGS(name));
        append_scalar(g_string_append(url, comma), item.value, keeps_slashes ? "/" : "");
    }
    return true;
}

// Whether `text` has a "." or ".." path segment.
static bool has_dot_segment(const char *text, bool keeps_slashes) {
    size_t length = strcspn(text, keeps_slashes ? "/" : "");
    if (slice_equal_string((Slice){text, length}, ".") || slice_equal_string((Slice){text, length}, ".."))
        return true;
    return text[length] && has_dot_segment(text + length + 1, true);
}

static bool fill_placeholder(GString *url, Placeholder placeholder, Slice arguments, Error **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (JsonCursor argument = json_iterate(arguments); json_next(&argument);)
        if (json_string_equal(argument.key, placeholder.name) && json_get_kind(argument.value) != JSON_NULL &&
            !append_argument(text, placeholder.name, argument.value, placeholder.keeps_slashes, error))
            return false;
    if (!text->len)
        return fail(error, ERROR_INVALID_INPUT, "the argument `%.*s` is missing or empty",
                    SLICE_ARGS(placeholder.name));
    if (placeholder.min_digits && strspn(text->str, "0123456789") != text->len)
        return fail(error, ERROR_INVALID_INPUT, "the argument `%.*s` must be a whole number, not \"%s\"",
                    SLICE_ARGS(placeholder.name), text->str);
    if (has_dot_segment(text->str, placeholder.keeps_slashes))
        return fail(error, ERROR_INVALID_INPUT,
                    "the argument `%.*s` cannot be \"%s\", which would name another path",
                    SLICE_ARGS(placeholder.name), text->str);
    for (size_t i = text->len; i < placeholder.min_digits; i++)
        g_string_append_c(url, '0');
    slice_append(url, slice_from_buffer(text));
    return true;
}

void url_template_add_parameter(GString *url, Slice name, Slice value) {
    g_string_append_c(url, strchr(url->str, '?') ? '&' : '?');
    append_escaped(url, name, "");
    g_string_append_c(url, '=');
    append_escaped(url, value, ",");
}

static bool add_query_except(GString *url, Slice arguments, const char *path, Error **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (JsonCursor argument = json_iterate(arguments); json_next(&argument);) {
        if (json_get_kind(argument.value) == JSON_NULL || path_has_placeholder(path, argument.key))
            continue;
        json_append_text(g_string_truncate(text, 0), argument.key);
        url_template_add_parameter(url, slice_from_buffer(text), slice_from_string(""));
        if (!append_argument(url, json_strip_quotes(argument.key), argument.value, false, error))
            return false;
    }
    return true;
}

bool url_template_add_query(GString *url, Slice arguments, Error **error) {
    return !arguments.length || add_query_except(url, arguments, "", error);
}

bool url_template_expand(const Operation *operation, Slice arguments, GString *url, GString *body,
                         Error **error) {
    g_string_append(url, operation_is_mcp(operation) ? operation->provider->mcp : operation->base);
    const char *path = operation->path;
    for (const char *brace; (brace = strchr(path, '{'));) {
        Placeholder placeholder = parse_placeholder(brace);
        slice_append(url, (Slice){path, brace - path});
        if (!fill_placeholder(url, placeholder, arguments, error))
            return false;
        path = placeholder.suffix;
    }
    g_string_append(url, path);
    if (!body)
        return add_query_except(url, arguments, operation->path, error);

    g_string_append_c(body, '{');
    for (JsonCursor argument = json_iterate(arguments); json_next(&argument);)
        if (!path_has_placeholder(operation->path, argument.key))
            json_write_member(body, argument.key, argument.value);
    g_string_append_c(body, '}');
    return true;
}

void url_template_remove_parameter(GString *url, const char *name) {
    g_autofree char *escaped = g_uri_escape_string(name, NULL, false);
    for (char *separator = strchr(url->str, '?'); separator && *separator;) {
        char *parameter = separator + 1;
        size_t length = strcspn(parameter, "&");
        if (!slice_equal_string((Slice){parameter, strcspn(parameter, "=&")}, escaped))
            separator = parameter + length;
        else // with the following "&" or, for the last parameter, the preceding separator
            g_string_erase(url, (parameter[length] ? parameter : separator) - url->str, (gssize)length + 1);
    }
}

static void write_unescaped(GString *arguments, Slice name, Slice value) {
    g_autofree char *key = g_uri_unescape_segment(name.data, name.data + name.length, NULL);
    g_autofree char *text = g_uri_unescape_segment(value.data, value.data + value.length, NULL);
    if (key && text) {
        json_write_key(arguments, key);
        json_write_string(arguments, slice_from_string(text));
    }
}

// A placeholder matches as few characters as possible. Its value is written to `arguments` only after the
// remaining path has matched.
static bool match_path(const char *path_template, const char *path, GString *arguments) {
    for (; *path_template && !strchr("{?", *path_template); path_template++, path++)
        if (*path_template != *path)
            return false;
    if (*path_template != '{')
        return !*path || *path == '?';
    Placeholder placeholder = parse_placeholder(path_template);
    size_t max_length = strcspn(path, placeholder.keeps_slashes ? "?" : "/?");
    for (size_t length = 1; length <= max_length; length++) {
        if (!match_path(placeholder.suffix, path + length, arguments))
            continue;
        size_t zero_count = placeholder.min_digits ? MIN(strspn(path, "0"), length - 1) : 0;
        if (arguments)
            write_unescaped(arguments, placeholder.name, (Slice){path + zero_count, length - zero_count});
        return true;
    }
    return false;
}

static void write_query(GString *arguments, const char *url) {
    for (const char *separator = strchr(url, '?'); separator; separator = strchr(separator + 1, '&')) {
        Slice name = {separator + 1, strcspn(separator + 1, "=&")};
        const char *value = name.data + name.length + (name.data[name.length] == '=');
        write_unescaped(arguments, name, (Slice){value, strcspn(value, "&")});
    }
}

static size_t count_literal_chars(const char *path_template) {
    size_t count = 0;
    while (*path_template) {
        count += *path_template != '{';
        path_template = *path_template == '{' ? parse_placeholder(path_template).suffix : path_template + 1;
    }
    return count;
}

size_t url_template_match(const Operation *operation, const char *url, GString *arguments) {
    const char *base = url_get_path(operation->base), *path = url_get_path(url);
    if (arguments)
        write_query(g_string_append_c(arguments, '{'), url);
    bool matches =
        g_str_has_prefix(path, base) && match_path(operation->path, path + strlen(base), arguments);
    if (arguments)
        g_string_append_c(arguments, '}');
    return matches ? strlen(base) + count_literal_chars(operation->path) : 0;
}
