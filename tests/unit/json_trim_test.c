#include "json_samples.h"

#include "format/json/scan.h"
#include "format/json/trim.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char REPLY[] =
    "{\"data\":[{\"id\":1,\"v\":1.50},{\"id\":2},null,{\"id\":4,\"v\":0}],\"a.b\":\"é\\né\",\"n\":4}";

// `next_offset` is 0 where nothing should be left off.
static void assert_trims(const char *value, const char *rows, TrimOptions trim, const char *data,
                         size_t next_offset) {
    TrimResult out;
    assert_true(trim_json(slice_from_string(value), rows, &trim, &out, NULL));
    assert_slice(out.data, data);
    assert_int_equal(out.trimmed, next_offset > 0);
    assert_int_equal(out.next_offset, next_offset);
    trim_result_clear(&out);
}

static void assert_refuses(const char *value, TrimOptions trim, ErrorCode code, const char *message) {
    TrimResult out;
    g_autoptr(Error) error = NULL;
    assert_false(trim_json(slice_from_string(value), NULL, &trim, &out, &error));
    assert_contains(error->message, message);
    assert_int_equal(error->code, code);
}

static void selects(void **state G_GNUC_UNUSED) {
    assert_trims(REPLY, "data", (TrimOptions){0}, REPLY, 0);
    assert_trims(REPLY, NULL, (TrimOptions){.select = "data.1.v"}, "1.50", 0);
    assert_trims(REPLY, NULL, (TrimOptions){.select_keys = LIST("a.b")}, "\"é\\né\"", 0);
    assert_refuses(REPLY, (TrimOptions){.select = "date.1"}, ERROR_NOT_FOUND,
                   "the response has no 'date'; its keys are data, a.b, n; did you mean 'data'?");
    assert_refuses(REPLY, (TrimOptions){.select = "data.0"}, ERROR_NOT_FOUND,
                   "'data' has no '0'; it is an array of 4");
    assert_refuses(REPLY, (TrimOptions){.select_keys = LIST("n", "x")}, ERROR_NOT_FOUND,
                   "'n' has no 'x'; it is a number");
}

static void keeps_fields(void **state G_GNUC_UNUSED) {
    assert_trims(REPLY, NULL, (TrimOptions){.select = "data", .fields = LIST("v", "w")},
                 "[{\"v\":1.50},{},null,{\"v\":0}]", 0);
    assert_trims(REPLY, NULL, (TrimOptions){.fields = LIST("n")}, "{\"n\":4}", 0);
    assert_trims("[]", NULL, (TrimOptions){.fields = LIST("n")}, "[]", 0);
    assert_refuses(REPLY, (TrimOptions){.select = "data", .fields = LIST("ID")}, ERROR_NOT_FOUND,
                   "no row has 'ID'; its keys are id, v");
    assert_refuses(REPLY, (TrimOptions){.fields = LIST("id")}, ERROR_NOT_FOUND, "the object has no 'id'");
    assert_refuses("[[1]]", (TrimOptions){.fields = LIST("id")}, ERROR_INVALID_INPUT, "row 1 is an array");
}

static void cuts_rows(void **state G_GNUC_UNUSED) {
    assert_trims("[1, 2, 3]", NULL, (TrimOptions){.max_rows = 1, .offset = 1}, "[2]", 2);
    assert_trims("[1, 2, 3]", NULL, (TrimOptions){.max_rows = 3}, "[1,2,3]", 0);
    assert_trims("[1, 2, 3]", NULL, (TrimOptions){.max_bytes = 5}, "[1,2]", 2);
    assert_trims("[1, 2, 3]", NULL, (TrimOptions){.offset = 9}, "[]", 0);
    assert_refuses("[1, 2222]", (TrimOptions){.max_bytes = 5, .offset = 1}, ERROR_RESULT_TOO_LARGE,
                   "row 2 alone takes 6 bytes");
}

static void keeps_the_envelope(void **state G_GNUC_UNUSED) {
    const char *reply = "{\"page\":{\"rows\":[1,2,3],\"n\":3},\"meta\":{\"a\":1,\"b\":2}}";
    assert_trims(reply, "page.rows", (TrimOptions){.max_bytes = strlen(reply) - 1},
                 "{\"page\":{\"rows\":[1,2],\"n\":3},\"meta\":{\"a\":1,\"b\":2}}", 2);
    assert_trims(reply, "page.rows", (TrimOptions){.select = "page", .max_rows = 1}, "{\"rows\":[1],\"n\":3}",
                 1);
    assert_trims(reply, "page.rows", (TrimOptions){.select = "meta", .fields = LIST("b")}, "{\"b\":2}", 0);
    assert_trims("{\"n\":0}", "rows", (TrimOptions){.max_rows = 1}, "{\"n\":0}", 0);
    TrimResult out;
    assert_false(
        trim_json(slice_from_string("{\"items\":[1,2]}"), "rows", &(TrimOptions){.max_rows = 1}, &out, NULL));
    assert_trims("{\"text\":\"abcdef\"}", "text", (TrimOptions){.max_bytes = 14}, "{\"text\":\"abc\"}", 3);
}

static void refuses_a_cut_without_rows(void **state G_GNUC_UNUSED) {
    assert_refuses(REPLY, (TrimOptions){.max_rows = 1}, ERROR_INVALID_INPUT,
                   "max_rows needs rows, but this is an object; name the array with select");
    assert_refuses("12", (TrimOptions){.offset = 1}, ERROR_INVALID_INPUT, "offset needs rows");
    assert_refuses("\"ab\"", (TrimOptions){.max_rows = 1}, ERROR_INVALID_INPUT, "this is text");
    assert_refuses(REPLY, (TrimOptions){.max_bytes = 10}, ERROR_RESULT_TOO_LARGE, "no rows to cut");
}

static void cuts_text_between_characters(void **state G_GNUC_UNUSED) {
    TrimResult out;
    assert_true(
        trim_text(slice_from_string("aé😀b"), &(TrimOptions){.offset = 1, .max_bytes = 5}, &out, NULL));
    assert_slice(out.data, "é");
    assert_int_equal(out.next_offset, 2);
    assert_false(trim_text(slice_from_string("😀"), &(TrimOptions){.max_bytes = 3}, &out, NULL));
    assert_false(trim_text(slice_from_string("a"), &(TrimOptions){.select = "a"}, &out, NULL));
}

static void append_contents(GString *out, Slice value) {
    if (json_get_kind(value) == JSON_STRING)
        json_append_text(out, value);
    for (JsonCursor row = json_iterate(value); json_next(&row);)
        g_string_append_printf(out, "%.*s;", SLICE_ARGS(row.value));
}

// Reads `value` piece by piece, raising max_bytes whenever one row will not fit.
static void append_pieces(GString *out, Slice value, TrimOptions trim) {
    for (bool more = true; more;) {
        TrimResult piece;
        g_autoptr(Error) error = NULL;
        if (!trim_json(value, NULL, &trim, &piece, &error)) {
            assert_int_equal(error->code, ERROR_RESULT_TOO_LARGE);
            trim.max_bytes += 7;
            continue;
        }
        assert_true(piece.data.length <= trim.max_bytes && json_check(piece.data, &piece.data, NULL));
        append_contents(out, piece.data);
        more = piece.trimmed;
        trim.offset = piece.next_offset;
        trim_result_clear(&piece);
    }
}

static void continuing_skips_and_repeats_nothing(void **state G_GNUC_UNUSED) {
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_autoptr(GString) whole = g_string_new(NULL);
        g_autoptr(GString) pieces = g_string_new(NULL);
        sample_value(text, random, 2);
        Slice value = slice_from_buffer(text);
        if (json_get_kind(value) == JSON_OBJECT)
            continue;
        append_contents(whole, value);
        TrimOptions trim = {.max_bytes = g_rand_int_range(random, 1, 60)};
        trim.max_rows = json_get_kind(value) == JSON_ARRAY ? round % 4 : 0;
        append_pieces(pieces, value, trim);
        assert_string_equal(pieces->str, whole->str);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selects),
        cmocka_unit_test(keeps_fields),
        cmocka_unit_test(cuts_rows),
        cmocka_unit_test(keeps_the_envelope),
        cmocka_unit_test(refuses_a_cut_without_rows),
        cmocka_unit_test(cuts_text_between_characters),
        cmocka_unit_test(continuing_skips_and_repeats_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
