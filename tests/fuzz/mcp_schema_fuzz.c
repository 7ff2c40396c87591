// The check of arguments ends for any schema, and obeys the logic of allOf, anyOf and const.
// The input is a line of arguments, then the schema.
#include "fuzz.h"

#include "mcp/schema.h"

static bool passes(Slice schema, Slice value) {
    g_autoptr(GHashTable) patterns = schema_patterns_new();
    g_autoptr(Error) error = NULL;
    bool is_passed = schema_check(assert_json(schema), value, patterns, &error);
    g_assert_true(is_passed ? !error : error->code == ERROR_INVALID_INPUT);
    g_assert_cmpint(schema_check(schema, value, patterns, NULL), ==, is_passed); // with its patterns kept
    return is_passed;
}

static bool passes_within(const char *before, Slice part, const char *after, Slice value) {
    g_autofree char *schema = g_strdup_printf("%s%.*s%s", before, SLICE_ARGS(part), after);
    return passes(slice_from_string(schema), value);
}

static void fuzz(Slice input) {
    g_autofree char *line = take_line(&input);
    Slice schema, value;
    if (!json_check(slice_from_string(line), &value, NULL) || !json_check(input, &schema, NULL))
        return;
    passes(schema, value);
    g_assert_true(passes_within("{\"anyOf\":[", schema, ",true]}", value));
    g_assert_false(passes_within("{\"allOf\":[", schema, ",false]}", value));
    g_assert_true(passes_within("{\"const\":", value, "}", value));
    g_assert_true(passes_within("{\"enum\":[0,", value, "]}", value));
    g_assert_cmpint(passes_within("{\"allOf\":[", schema, "]}", value), ==,
                    passes_within("{\"anyOf\":[", schema, "]}", value));
}
