#include "json_samples.h"

#include "format/json/block.h"
#include "format/json/scan.h"
#include "format/json/trim.h"
#include "format/json/write.h"

// Space in front moves every token across the edge of a block.
static char *check_shifted(const char *text, int shift) {
    g_autofree char *shifted = g_strdup_printf("%*s%s", shift, "", text);
    g_autoptr(Error) error = NULL;
    Slice value;
    if (!json_check(slice_from_string(shifted), &value, &error))
        return g_strdup(error->message);
    assert_slice(value, text);
    return NULL;
}

static void accepts_json_at_every_alignment(void **state G_GNUC_UNUSED) {
    const char *texts[] = {"0",
                           "-1.5E+10",
                           "null",
                           "\"\"",
                           "[ ]",
                           "{ }",
                           "1e999",
                           "\"\\\\\\\"\\ud83d é😀\"",
                           "{\"a\" : [1, {\"\":false}], \"a\":true}"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        for (int shift = 0; shift <= 2 * BLOCK_SIZE; shift++)
            assert_null(check_shifted(texts[i], shift));
    }
}

// Numbers are judged together in a whole block that has several, and one by one in a short text.
static void judges_a_number_among_others_as_it_does_alone(void **state G_GNUC_UNUSED) {
    static const char LETTERS[] = "01.-e";
    enum { KINDS = sizeof LETTERS - 1, WORDS = 1 + 5 + 25 + 125 + 625 + 3125 };
    for (int number = 1; number < WORDS; number++) {
        char word[8] = "";
        for (int rest = number, length = 0; rest > 0; rest = (rest - 1) / KINDS)
            word[length++] = LETTERS[(rest - 1) % KINDS];
        Slice value;
        bool is_valid = json_check(slice_from_string(word), &value, NULL);
        for (int shift = BLOCK_SIZE - 14; shift <= BLOCK_SIZE; shift++) {
            g_autofree char *list =
                g_strdup_printf("[1,2,%*s%s,3,4%*s]", shift - 5, "", word, BLOCK_SIZE, "");
            assert_int_equal(json_check(slice_from_string(list), &value, NULL), is_valid);
        }
    }
}

static void names_each_fault_at_every_alignment(void **state G_GNUC_UNUSED) {
    const struct {
        const char *text;
        int column;
        const char *problem;
    } faults[] = {
        {"[1,]", 4, "a comma after the last"},
        {"[,1]", 2, "expected a value"},
        {"[01]", 2, "expected a value"},
        {"[12.]", 2, "expected a value"},
        {"[123x]", 2, "expected a value"},
        {"[NaN]", 2, "NaN and Infinity"},
        {"-Infinity", 1, "NaN and Infinity"},
        {"1 // one", 3, "comments"},
        {"nulll", 1, "expected a value"},
        {"{\"a\":}", 6, "expected a value"},
        {"{\"a\":1,}", 8, "a comma after the last"},
        {"{1:2}", 2, "expected a name"},
        {"{\"a\"}", 5, "expected ':'"},
        {"[\"a\":1]", 5, "expected ',' or ']'"},
        {"[1}", 3, "expected ',' or ']'"},
        {"{\"a\":1 2}", 8, "expected ',' or '}'"},
        {"{}{}", 3, "more text"},
        {"1,", 2, "more text"},
        {"[]]", 3, "more text"},
        {"\"é\\x\"", 4, "unknown escape"},
        {"\"\\u12g4\"", 3, "unknown escape"},
        {"\"a\tb\"", 3, "control character"},
        {"\"caf\xE9\"", 5, "text that is not UTF-8"},
        {"\"\xC0\x80\"", 2, "text that is not UTF-8"},
        {"\"\xED\xA0\x80\"", 2, "text that is not UTF-8"},
        {"[[1]", 5, "the text ends too soon"},
        {"\"a\\", 4, "the text ends too soon"},
        {"{\"a\"", 5, "the text ends too soon"},
        {" ", 2, "the text ends too soon"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        for (int shift = 0; shift <= 2 * BLOCK_SIZE; shift++) {
            g_autofree char *message = check_shifted(faults[i].text, shift);
            g_autofree char *wanted =
                g_strdup_printf("column %d: %s", faults[i].column + shift, faults[i].problem);
            assert_contains(message ? message : faults[i].text, wanted);
        }
    }
}

static void passes_a_byte_order_mark_and_counts_lines(void **state G_GNUC_UNUSED) {
    Slice value;
    assert_true(json_check(slice_from_string("\xEF\xBB\xBF [1]\r\n"), &value, NULL));
    assert_slice(value, "[1]");
    g_autofree char *message = check_shifted("{\r\n  \"a\": 1,\r\n  b: 2}", 0);
    assert_string_equal(message,
                        "invalid JSON at line 3, column 3: expected a name in double quotes near 'b'");
}

static void limits_nesting(void **state G_GNUC_UNUSED) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (int depth = 0; depth < JSON_MAX_DEPTH; depth++)
        g_string_append_c(g_string_prepend_c(text, '['), ']');
    assert_null(check_shifted(text->str, 0));
    g_string_append_c(g_string_prepend_c(text, '['), ']');
    g_autofree char *message = check_shifted(text->str, 0);
    assert_contains(message, "nested more than 512 deep");
}

static void vector_and_portable_paths_agree(void **state G_GNUC_UNUSED) {
    for (Mask bits = 0; bits < 1 << LANE_SIZE; bits++) {
        Lane lane = {0};
        for (int i = 0; i < LANE_SIZE; i++)
            lane[i] = bits >> i & 1 ? -1 : 0;
        assert_int_equal(lane_to_mask(lane), bits);
        assert_int_equal(lane_to_mask_portable(lane), bits);
    }
}

static void follows_paths_to_the_last_of_equal_names(void **state G_GNUC_UNUSED) {
    Slice value = slice_from_string(
              "{\"a\":{\"x\":1}, \"s\":\"}\\\\\", \"\\u0061\" : {\"b\":[10, {\"c\":null}]}, \"a.b\":7}"),
          found;
    assert_true(json_find(value, "a.b.2.c", &found));
    assert_slice(found, "null");
    assert_true(json_get_member(value, "a.b", &found));
    assert_slice(found, "7");
    assert_true(json_find(value, "", &found));
    assert_true(slice_equal(found, value));
    const char *missing[] = {"a.x", "a.b.0", "a.b.3", "s.x", "a.", "z"};
    for (size_t i = 0; i < G_N_ELEMENTS(missing); i++)
        assert_false(json_find(value, missing[i], &found));
    assert_false(json_get_member(slice_from_string("[5]"), "1", &found));
}

static void reads_numbers_exactly_or_not_at_all(void **state G_GNUC_UNUSED) {
    const struct {
        const char *text;
        int64_t value;
    } integers[] = {{"9223372036854775807", INT64_MAX},
                    {"-9223372036854775808", INT64_MIN},
                    {"\"0000320193\"", 320193},
                    {"12.0", 12},
                    {"1.5e3", 1500},
                    {"1200e-2", 12},
                    {"0e999999999999", 0}};
    int64_t integer;
    for (size_t i = 0; i < G_N_ELEMENTS(integers); i++) {
        assert_true(json_parse_integer(slice_from_string(integers[i].text), &integer));
        assert_int_equal(integer, integers[i].value);
    }
    const char *others[] = {"9223372036854775808", "1.5", "1e19", "1e-1", "\"\"", "\"1 \"", "\"-\"", "true"};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_false(json_parse_integer(slice_from_string(others[i]), &integer));
    double number;
    assert_true(json_parse_number(slice_from_string("\"0.503\""), &number) && number == 0.503);
    assert_false(json_parse_number(slice_from_string("1e999"), &number));
    assert_false(json_parse_number(slice_from_string("\"nan\""), &number));
}

// Writes `value` again from what the cursor finds, without white space.
static void rebuild(GString *out, Slice value) {
    JsonKind kind = json_get_kind(value);
    if (kind != JSON_ARRAY && kind != JSON_OBJECT) {
        slice_append(out, value);
        return;
    }
    size_t start = g_string_append_c(out, value.data[0])->len;
    for (JsonCursor item = json_iterate(value); json_next(&item);) {
        g_string_append(out, out->len > start ? "," : "");
        if (kind == JSON_OBJECT)
            g_string_append_printf(out, "%.*s:", SLICE_ARGS(item.key));
        rebuild(out, item.value);
    }
    g_string_append_c(out, value.data[value.length - 1]);
}

// The same a byte at a time.
static void strip_space(GString *out, Slice text) {
    bool in_string = false, escaped = false;
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        if (in_string || !g_ascii_isspace(c))
            g_string_append_c(out, c);
    }
}

static void assert_cursor_finds_everything(Slice value) {
    g_autoptr(GString) rebuilt = g_string_new(NULL);
    g_autoptr(GString) stripped = g_string_new(NULL);
    rebuild(rebuilt, value);
    strip_space(stripped, value);
    assert_string_equal(rebuilt->str, stripped->str);
}

static void read_every_way(Slice text) {
    g_autoptr(GString) out = g_string_new(NULL);
    Slice found;
    int64_t integer;
    json_find(text, "a.1", &found);
    json_write_pretty(out, text);
    for (JsonCursor item = json_iterate(text); json_next(&item);) {
        json_append_text(out, item.value);
        json_string_is(item.key, "a");
        json_parse_integer(item.value, &integer);
    }
    TrimResult trimmed;
    trim_json(text, "a", &(TrimOptions){.max_bytes = 20, .offset = 1}, &trimmed, NULL);
    trim_result_clear(&trimmed);
}

static void damaged_documents_are_refused_or_read_whole(void **state G_GNUC_UNUSED) {
    static const char BYTES[] = "\"\\[]{},: 0-e.\xC3";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        sample_value(text, random, 4);
        Slice value;
        assert_true(json_check(slice_from_buffer(text), &value, NULL));
        assert_cursor_finds_everything(value);

        int place = g_rand_int_range(random, 0, (int)text->len);
        text->str[place] = PICK(random, BYTES);
        size_t length = round % 3 ? text->len : (size_t)place + 1;
        g_autofree char *exact = g_memdup2(text->str, length); // so that a sanitizer sees any read past it
        if (json_check((Slice){exact, length}, &value, NULL))
            assert_cursor_finds_everything(value);
        read_every_way((Slice){exact, length});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepts_json_at_every_alignment),
        cmocka_unit_test(judges_a_number_among_others_as_it_does_alone),
        cmocka_unit_test(names_each_fault_at_every_alignment),
        cmocka_unit_test(passes_a_byte_order_mark_and_counts_lines),
        cmocka_unit_test(limits_nesting),
        cmocka_unit_test(vector_and_portable_paths_agree),
        cmocka_unit_test(follows_paths_to_the_last_of_equal_names),
        cmocka_unit_test(reads_numbers_exactly_or_not_at_all),
        cmocka_unit_test(damaged_documents_are_refused_or_read_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
