#include "cli/arguments.h"

#include "format/json/write.h"
#include "format/yaml/yaml.h"
#include "mcp/schema.h"

// Appends `text` to `out` as JSON of one type, or appends nothing if `text` does not parse as that type.
typedef void ValueParser(GString *out, const char *text);

static void parse_string(GString *out, const char *text) {
    json_write_string(out, slice_from_string(text));
}

static void parse_scalar(GString *out, const char *text) {
    if (yaml_is_literal(slice_from_string(text)))
        g_string_append(out, text);
    else
        parse_string(out, text);
}

static void parse_json(GString *out, const char *text) {
    Slice value;
    if (json_check(slice_from_string(text), &value, NULL))
        slice_append(out, value);
}

static void write_list(GString *out, const char *text, ValueParser *parse_item) {
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    g_string_append_c(out, '[');
    for (char **item = items; *item; item++)
        parse_item(g_string_append(out, item == items ? "" : ","), g_strstrip(*item));
    g_string_append_c(out, ']');
}

static void parse_list(GString *out, const char *text) {
    write_list(out, text, parse_scalar);
}

static void parse_string_list(GString *out, const char *text) {
    write_list(out, text, parse_string);
}

// Uses the first parser whose result `schema` allows. If there is none, writes the most likely type, so that
// validation rejects the call with the schema's error for that value.
static void write_value(GString *value, const char *name, const char *text, Slice schema) {
    static ValueParser *const PARSERS[] = {parse_scalar, parse_string, parse_json, parse_list,
                                           parse_string_list};
    bool is_bracketed = *text == '[' || *text == '{';
    for (size_t i = 0; schema.length && i < G_N_ELEMENTS(PARSERS); i++) {
        PARSERS[i](value, text);
        if (value->len && schema_allows_argument(schema, name, slice_from_buffer(value)))
            return;
        if (is_bracketed && PARSERS[i] == parse_json && value->len)
            return;
        g_string_truncate(value, 0);
    }
    if (schema.length && schema_expects_array(schema, name))
        parse_list(value, text);
    else
        parse_scalar(value, text);
}

static bool add_argument(GString *object, const char *pair, Slice schema, Error **error) {
    const char *equals = strchr(pair, '=');
    bool is_json = equals[-1] == ':';
    g_autofree char *name = g_strndup(pair, equals - pair - is_json);
    g_autoptr(GString) value = g_string_new(NULL);
    if (is_json)
        parse_json(value, equals + 1);
    else
        write_value(value, name, equals + 1, schema);
    if (!value->len)
        return fail(error, ERROR_INVALID_CONFIG, "%s:= takes JSON, such as '[\"a\",\"b\"]'", name);
    g_autofree char *previous_object = g_strdup(object->str);
    json_write_with_member(g_string_truncate(object, 0), slice_from_string(previous_object), name,
                           slice_from_buffer(value));
    return true;
}

bool arguments_write_json(GString *object, const char *const *pairs, Slice schema, Error **error) {
    g_string_assign(object, "{}");
    for (; *pairs; pairs++)
        if (!add_argument(object, *pairs, schema, error))
            return false;
    return true;
}
