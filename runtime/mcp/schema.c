#include "mcp/schema.h"

#include <math.h>

#include "base/text.h"

enum { MAX_DEPTH = 64, BASE_STEPS = 10000, STEPS_PER_BYTE = 16, MAX_QUOTE_BYTES = 200 };

typedef struct {
    Slice root;
    SchemaPatterns *patterns;
    GString *path; // of the value, as in "legs.2.qty"
    Error *error;
    int depth;
    int64_t remaining_steps;
} Validator;

static bool check_value(Validator *validator, Slice schema, Slice value);

static void pattern_free(void *pattern) {
    if (pattern)
        g_regex_unref(pattern);
}

SchemaPatterns *schema_patterns_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, pattern_free);
}

G_GNUC_PRINTF(2, 3) static bool fail_validation(Validator *validator, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *violation = g_strdup_vprintf(format, values);
    va_end(values);
    error_free(validator->error);
    validator->error = validator->path->len
                           ? error_new(ERROR_INVALID_INPUT, "`%s` %s", validator->path->str, violation)
                           : error_new(ERROR_INVALID_INPUT, "the arguments %s", violation);
    return false;
}

static bool fail_with_rule(Validator *validator, const char *requirement, Slice rule) {
    Slice quote = text_truncate_to_width(rule, MAX_QUOTE_BYTES);
    return fail_validation(validator, "%s %.*s%s", requirement, SLICE_ARGS(quote),
                           quote.length < rule.length ? "..." : "");
}

static bool has_type(Slice value, Slice type) {
    static const char *const NAMES[] = {"null", "boolean", "boolean", "number", "string", "array", "object"};
    double number;
    for (JsonCursor choice = json_iterate(type); json_next(&choice);)
        if (has_type(value, choice.value))
            return true;
    if (json_string_is(type, "integer"))
        return json_get_kind(value) == JSON_NUMBER && json_parse_number(value, &number) &&
               number == floor(number);
    return json_string_is(type, NAMES[json_get_kind(value)]);
}

static bool check_type(Validator *validator, Slice type, Slice value) {
    if (has_type(value, type))
        return true;
    fail_with_rule(validator, "must be of type", type);
    error_append(validator->error, ", but is %s", json_get_kind_name(json_get_kind(value)));
    if (slice_equal_string(value, "{}") && has_type(slice_from_string("[]"), type))
        error_append(validator->error, " (an empty list is json.array())");
    return false;
}

// Compares scalars by value. Any two arrays, and any two objects, compare equal.
static bool may_equal(Slice a, Slice b) {
    double x, y;
    if (json_get_kind(a) != json_get_kind(b))
        return false;
    if (json_get_kind(a) == JSON_NUMBER)
        return !json_parse_number(a, &x) || !json_parse_number(b, &y) || x == y;
    g_autofree char *text = json_get_kind(a) == JSON_STRING ? json_to_text(a) : NULL;
    return !text || slice_equal(a, b) || json_string_is(b, text);
}

static bool check_const(Validator *validator, Slice rule, Slice value) {
    return may_equal(rule, value) || fail_with_rule(validator, "must be", rule);
}

static bool check_enum(Validator *validator, Slice choices, Slice value) {
    for (JsonCursor choice = json_iterate(choices); json_next(&choice);)
        if (may_equal(value, choice.value))
            return true;
    return fail_with_rule(validator, "must be one of", choices);
}

static bool check_pattern(Validator *validator, Slice rule, Slice value) {
    if (json_get_kind(value) != JSON_STRING || json_get_kind(rule) != JSON_STRING)
        return true;
    g_autofree char *source = json_to_text(rule);
    g_autofree char *text = json_to_text(value);
    if (!g_utf8_validate(source, -1, NULL) || !g_utf8_validate(text, -1, NULL))
        return true;
    if (!g_hash_table_contains(validator->patterns, source))
        g_hash_table_insert(validator->patterns, g_strdup(source), g_regex_new(source, 0, 0, NULL));
    const GRegex *pattern = g_hash_table_lookup(validator->patterns, source);
    g_autoptr(GError) match_error = NULL;
    return !pattern || g_regex_match_full(pattern, text, -1, 0, 0, NULL, &match_error) || match_error ||
           fail_with_rule(validator, "must match", rule);
}

static bool check_all_of(Validator *validator, Slice schemas, Slice value) {
    for (JsonCursor schema = json_iterate(schemas); json_next(&schema);)
        if (!check_value(validator, schema.value, value))
            return false;
    return true;
}

// Reports the error of the first alternative, since the later ones usually only allow null.
static bool check_any_of(Validator *validator, Slice schemas, Slice value) {
    g_autoptr(Error) first = NULL;
    for (JsonCursor schema = json_iterate(schemas); json_next(&schema);) {
        if (check_value(validator, schema.value, value))
            return true;
        if (!first)
            first = g_steal_pointer(&validator->error);
    }
    error_free(validator->error);
    validator->error = g_steal_pointer(&first);
    return !validator->error;
}

static bool check_reference(Validator *validator, Slice reference, Slice value) {
    g_autofree char *pointer = json_to_text(reference);
    if (!g_str_has_prefix(pointer, "#/") && !g_str_equal(pointer, "#"))
        return true;
    g_auto(GStrv) keys = g_strsplit(pointer, "/", -1);
    Slice target = validator->root;
    for (char **key = keys + 1; *key; key++)
        if (!json_get_member(target, *key, &target))
            return true;
    return check_value(validator, target, value);
}

static const struct {
    const char *keyword;
    bool (*validate)(Validator *validator, Slice rule, Slice value);
} RULES[] = {{"type", check_type},       {"const", check_const},   {"enum", check_enum},
             {"pattern", check_pattern}, {"allOf", check_all_of},  {"anyOf", check_any_of},
             {"oneOf", check_any_of},    {"$ref", check_reference}};

static const struct {
    const char *keyword, *requirement;
    JsonKind kind;
    int sign; // of (value - bound) for a value that violates the bound
    bool is_exclusive;
} BOUNDS[] = {
    {"minimum", "must be at least", JSON_NUMBER, -1, false},
    {"maximum", "must be at most", JSON_NUMBER, 1, false},
    {"exclusiveMinimum", "must be above", JSON_NUMBER, -1, true},
    {"exclusiveMaximum", "must be below", JSON_NUMBER, 1, true},
    {"minLength", "must have a length of at least", JSON_STRING, -1, false},
    {"maxLength", "must have a length of at most", JSON_STRING, 1, false},
    {"minItems", "must have a count of items of at least", JSON_ARRAY, -1, false},
    {"maxItems", "must have a count of items of at most", JSON_ARRAY, 1, false},
};

// Returns the value of a number, the character count of a string, or the item count of an array.
static double measure_value(Slice value) {
    double size = 0;
    g_autofree char *text = json_get_kind(value) == JSON_STRING ? json_to_text(value) : NULL;
    if (text)
        return (double)g_utf8_strlen(text, -1);
    for (JsonCursor item = json_iterate(value); json_next(&item);)
        size++;
    json_parse_number(value, &size);
    return size;
}

static bool check_keyword(Validator *validator, Slice keyword, Slice rule, Slice value) {
    for (size_t i = 0; i < G_N_ELEMENTS(RULES); i++)
        if (json_string_is(keyword, RULES[i].keyword))
            return RULES[i].validate(validator, rule, value);
    for (size_t i = 0; i < G_N_ELEMENTS(BOUNDS); i++) {
        double bound;
        if (BOUNDS[i].kind != json_get_kind(value) || !json_string_is(keyword, BOUNDS[i].keyword) ||
            !json_parse_number(rule, &bound))
            continue;
        double excess = (measure_value(value) - bound) * BOUNDS[i].sign;
        return excess < 0 || (excess == 0 && !BOUNDS[i].is_exclusive) ||
               fail_with_rule(validator, BOUNDS[i].requirement, rule);
    }
    return true;
}

static size_t push_path(Validator *validator, const char *name) {
    size_t parent_length = validator->path->len;
    g_string_append(g_string_append(validator->path, parent_length ? "." : ""), name);
    return parent_length;
}

static bool check_child(Validator *validator, const char *name, Slice schema, Slice value) {
    size_t parent_length = push_path(validator, name);
    bool ok = check_value(validator, schema, value);
    g_string_truncate(validator->path, parent_length);
    return ok;
}

static bool fail_at_property(Validator *validator, const char *name, const char *violation) {
    size_t parent_length = push_path(validator, name);
    fail_validation(validator, "%s", violation);
    g_string_truncate(validator->path, parent_length);
    return false;
}

static bool check_items(Validator *validator, Slice schema, Slice array) {
    Slice items;
    if (json_get_member(schema, "prefixItems", &items) || !json_get_member(schema, "items", &items))
        return true;
    size_t count = 0;
    for (JsonCursor item = json_iterate(array); json_next(&item);) {
        char index_text[24];
        g_snprintf(index_text, sizeof index_text, "%zu", ++count);
        if (!check_child(validator, index_text, items, item.value))
            return false;
    }
    return true;
}

// Returns the property absent from `object` that is most similar to `name`, as a new string, or NULL.
static char *suggest_property(Slice properties, Slice object, const char *name) {
    g_autoptr(GPtrArray) absent = g_ptr_array_new_null_terminated(8, g_free, true);
    for (JsonCursor property = json_iterate(properties); property.in_object && json_next(&property);) {
        Slice argument;
        g_autofree char *property_name = json_to_text(property.key);
        if (!json_get_member(object, property_name, &argument))
            g_ptr_array_add(absent, g_steal_pointer(&property_name));
    }
    return g_strdup(text_find_closest(name, (const char *const *)absent->pdata));
}

// Most servers silently ignore an unknown argument, so a typo in its name would change the result.
static bool check_unknown_property(Validator *validator, Slice schema, Slice object, const char *name,
                                   Slice value) {
    Slice properties = slice_from_string("{}"), additional;
    json_get_member(schema, "properties", &properties);
    if (json_get_member(schema, "patternProperties", &additional))
        return true;
    bool has_additional_rule = json_get_member(schema, "additionalProperties", &additional);
    if (has_additional_rule && json_get_kind(additional) != JSON_FALSE)
        return check_child(validator, name, additional, value);
    g_autofree char *suggestion = suggest_property(properties, object, name);
    if (!has_additional_rule && (validator->depth > 1 || !suggestion || !text_is_typo(name, suggestion)))
        return true;
    fail_at_property(validator, name, "is not known");
    if (suggestion)
        error_append(validator->error, "; did you mean `%s`?", suggestion);
    return false;
}

static bool is_required(Slice schema, Slice key) {
    Slice required = slice_from_string("[]");
    json_get_member(schema, "required", &required);
    for (JsonCursor name = json_iterate(required); json_next(&name);)
        if (may_equal(key, name.value))
            return true;
    return false;
}

static bool check_members(Validator *validator, Slice schema, Slice object) {
    Slice properties = slice_from_string("{}"), required = slice_from_string("[]"), found;
    json_get_member(schema, "properties", &properties);
    json_get_member(schema, "required", &required);
    for (JsonCursor member = json_iterate(object); json_next(&member);) {
        // Many servers treat a null argument as omitted.
        if (json_get_kind(member.value) == JSON_NULL && !is_required(schema, member.key))
            continue;
        g_autofree char *name = json_to_text(member.key);
        if (json_get_member(properties, name, &found)
                ? !check_child(validator, name, found, member.value)
                : !check_unknown_property(validator, schema, object, name, member.value))
            return false;
    }
    for (JsonCursor key = json_iterate(required); json_next(&key);) {
        g_autofree char *name = json_to_text(key.value);
        if (!json_get_member(object, name, &found))
            return fail_at_property(validator, name, "is missing");
    }
    return true;
}

static bool check_value(Validator *validator, Slice schema, Slice value) {
    if (json_get_kind(schema) == JSON_FALSE)
        return fail_validation(validator, "must be left out");
    Slice nullable; // an OpenAPI keyword, which schemas generated from OpenAPI still contain
    if (json_get_kind(schema) != JSON_OBJECT || validator->depth == MAX_DEPTH ||
        --validator->remaining_steps < 0 ||
        (json_get_kind(value) == JSON_NULL && json_get_member(schema, "nullable", &nullable)))
        return true;
    validator->depth++;
    bool ok = true;
    for (JsonCursor rule = json_iterate(schema); ok && json_next(&rule);)
        ok = check_keyword(validator, rule.key, rule.value, value);
    if (ok && json_get_kind(value) >= JSON_ARRAY)
        ok = json_get_kind(value) == JSON_ARRAY ? check_items(validator, schema, value)
                                                : check_members(validator, schema, value);
    validator->depth--;
    return ok;
}

// Returns NULL if `value` is valid, otherwise an error that the caller owns.
static Error *validate_root(Slice root, Slice schema, Slice value, SchemaPatterns *patterns) {
    g_autoptr(GString) path = g_string_new(NULL);
    Validator validator = {root, patterns, path,
                           .remaining_steps = BASE_STEPS + STEPS_PER_BYTE * (int64_t)value.length};
    if (check_value(&validator, schema, value))
        g_clear_pointer(&validator.error, error_free);
    return validator.error;
}

bool schema_check(Slice schema, Slice arguments, SchemaPatterns *patterns, Error **error) {
    Error *violation = validate_root(schema, schema, arguments, patterns);
    if (!violation)
        return true;
    Slice properties = slice_from_string("{}");
    json_get_member(schema, "properties", &properties);
    g_autoptr(GString) names = g_string_new(NULL);
    for (JsonCursor property = json_iterate(properties); property.in_object && json_next(&property);) {
        json_append_text(g_string_append(names, names->len ? ", " : ""), property.key);
        g_string_append(names, is_required(schema, property.key) ? "" : "?");
    }
    error_append(violation, "%s takes { %s }",
                 g_str_has_suffix(violation->message, "?") ? " The tool" : "; the tool", names->str);
    return error_propagate(error, violation);
}

bool schema_allows_argument(Slice schema, const char *name, Slice value) {
    Slice properties, property;
    if (!json_get_member(schema, "properties", &properties) || !json_get_member(properties, name, &property))
        return true;
    g_autoptr(GHashTable) patterns = schema_patterns_new();
    g_autoptr(Error) violation = validate_root(schema, property, value, patterns);
    return !violation;
}

bool schema_expects_array(Slice schema, const char *name) {
    JsonMatch type = json_follow(schema, NULL, (const char *const[]){"properties", name, "type", NULL});
    return type.found && has_type(slice_from_string("[]"), type.value);
}
