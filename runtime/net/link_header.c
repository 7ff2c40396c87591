#include "net/link_header.h"

#include "net/headers.h"

static bool is_in_set(char byte, const char *set) {
    return byte && strchr(set, byte);
}

// Consumes and returns the prefix of `remaining` whose bytes are in `set` or, if `in_set` is false, are not.
static Slice consume_span(Slice *remaining, const char *set, bool in_set) {
    Slice span = {remaining->data, 0};
    while (span.length < remaining->length && is_in_set(remaining->data[span.length], set) == in_set)
        span.length++;
    *remaining = (Slice){remaining->data + span.length, remaining->length - span.length};
    return span;
}

// Consumes white space, and then `delimiter` if it is next. Returns whether it was.
static bool consume_delimiter(Slice *remaining, char delimiter) {
    consume_span(remaining, " \t", true);
    if (remaining->length == 0 || *remaining->data != delimiter)
        return false;
    *remaining = (Slice){remaining->data + 1, remaining->length - 1};
    return true;
}

// A token, or the inside of a quoted string.
static Slice consume_value(Slice *remaining) {
    if (!consume_delimiter(remaining, '"'))
        return consume_span(remaining, ";,", false);
    Slice value = {remaining->data, 0};
    while (value.length < remaining->length && value.data[value.length] != '"')
        value.length += value.data[value.length] == '\\' && value.length + 1 < remaining->length ? 2 : 1;
    *remaining = (Slice){remaining->data + value.length, remaining->length - value.length};
    consume_delimiter(remaining, '"');
    return value;
}

static bool equals_token(Slice text, const char *token) {
    return text.length == strlen(token) && g_ascii_strncasecmp(text.data, token, text.length) == 0;
}

static bool contains_token(Slice tokens, const char *token) {
    for (; tokens.length > 0; consume_span(&tokens, " \t", true))
        if (equals_token(consume_span(&tokens, " \t", false), token))
            return true;
    return false;
}

// Consumes a link's parameters and returns whether it has `relation`. Only the first `rel` counts, and a link
// with an `anchor` belongs to another resource.
static bool consume_parameters(Slice *remaining, const char *relation) {
    Slice relations = {0};
    bool is_anchored = false;
    while (consume_delimiter(remaining, ';')) {
        consume_span(remaining, " \t", true);
        Slice name = consume_span(remaining, "=;, \t", false);
        Slice value = consume_delimiter(remaining, '=') ? consume_value(remaining) : slice_from_string("");
        if (equals_token(name, "rel") && !relations.data)
            relations = value;
        is_anchored |= equals_token(name, "anchor") && value.length > 0;
    }
    return !is_anchored && contains_token(relations, relation);
}

static bool find_in_field(Slice remaining, const char *relation, Slice *target) {
    for (consume_span(&remaining, "<", false); consume_delimiter(&remaining, '<');
         consume_span(&remaining, "<", false)) {
        *target = consume_span(&remaining, ">", false);
        if (consume_delimiter(&remaining, '>') && consume_parameters(&remaining, relation))
            return true;
    }
    return false;
}

bool link_header_find(Slice headers, const char *relation, Slice *target) {
    for (HeaderCursor field = {.remaining = headers}; headers_next(&field);)
        if (header_has_name(&field, "Link") && find_in_field(field.value, relation, target))
            return true;
    return false;
}
