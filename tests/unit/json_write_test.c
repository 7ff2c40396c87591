#include "json_samples.h"

#include <math.h>

#include "format/json/scan.h"
#include "format/json/write.h"

static char *number_text(double number) {
    GString *out = g_string_new(NULL);
    json_write_number(out, number);
    return g_string_free(out, false);
}

static void writes_the_shortest_number(void **state G_GNUC_UNUSED) {
    const char *texts[] = {"0",
                           "-0",
                           "320193",
                           "0.1",
                           "-0.000125",
                           "3123456789012.345",
                           "0.30000000000000004",
                           "1e-07",
                           "1e+21",
                           "5e-324",
                           "1.7976931348623157e+308",
                           "9007199254740992"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autofree char *text = number_text(g_ascii_strtod(texts[i], NULL));
        assert_string_equal(text, texts[i]);
    }
    g_autoptr(GString) out = g_string_new(NULL);
    json_write_integer(out, INT64_MIN);
    assert_string_equal(out->str, "-9223372036854775808");
}

static void numbers_read_back(void **state G_GNUC_UNUSED) {
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 20000; round++) {
        double number = round % 2 ? ldexp(g_rand_double(random), g_rand_int_range(random, -80, 80))
                                  : g_rand_int(random) / pow(10, g_rand_int_range(random, 0, 12));
        g_autofree char *text = number_text(number);
        double back;
        assert_true(json_parse_number(slice_from_string(text), &back) && back == number);
    }
}

static void strings_read_back(void **state G_GNUC_UNUSED) {
    const char bytes[] = "a\"\\\n\0\x1f é😀\xED\xA0\xBD";
    Slice text = {bytes, sizeof bytes - 1};
    g_autoptr(GString) out = g_string_new(NULL);
    assert_true(json_write_string(out, text));
    assert_string_equal(out->str, "\"a\\\"\\\\\\n\\u0000\\u001f é😀\\ud83d\"");
    assert_true(json_string_equal(slice_from_buffer(out), text));

    assert_false(json_write_string(g_string_truncate(out, 0), slice_from_string("caf\xE9")));
    assert_string_equal(out->str, "\"caf\\ufffd\"");
}

static void sets_a_member_in_order(void **state G_GNUC_UNUSED) {
    const char *cases[][4] = {
        {"{\"a\":1,\"c\":{}}", "b", "2", "{\"a\":1,\"b\":2,\"c\":{}}"},
        {"{\"a\":1,\"c\":{}}", "d", "2", "{\"a\":1,\"c\":{},\"d\":2}"},
        {"{\"c\":1, \"a\":3}", "a", "2", "{\"a\":2,\"c\":1}"},
        {"{\"a\":1,\"c\":{}}", "a", "", "{\"c\":{}}"},
        {"", "a", "2", "{\"a\":2}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        json_write_with_member(out, slice_from_string(cases[i][0]), cases[i][1],
                               slice_from_string(cases[i][2]));
        assert_string_equal(out->str, cases[i][3]);
    }
}

static void indents(void **state G_GNUC_UNUSED) {
    g_autoptr(GString) out = g_string_new(NULL);
    json_write_pretty(out, slice_from_string("{\"a\":[1,{ }], \"b\":\"[,\"}"));
    assert_string_equal(out->str, "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": \"[,\"\n}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_the_shortest_number),
        cmocka_unit_test(numbers_read_back),
        cmocka_unit_test(strings_read_back),
        cmocka_unit_test(sets_a_member_in_order),
        cmocka_unit_test(indents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
