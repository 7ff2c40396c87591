#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#undef fail // cmocka's

#include "format/json/write.h"
#include "format/yaml/yaml.h"

// The document as JSON, or the error's message.
static char *outcome_of(Slice yaml) {
    g_autoptr(Error) error = NULL;
    g_autoptr(YamlNode) root = yaml_parse(yaml, "t.yaml", &error);
    if (!root)
        return g_strdup(error->message);
    GString *json = g_string_new(NULL);
    yaml_write_json(json, root);
    return g_string_free(json, false);
}

static void assert_reads(const char *yaml, const char *json) {
    g_autofree char *outcome = outcome_of(slice_from_string(yaml));
    assert_string_equal(outcome, json);
}

static void assert_refused(const char *yaml, const char *pattern) {
    g_autofree char *outcome = outcome_of(slice_from_string(yaml));
    if (!g_pattern_match_simple(pattern, outcome))
        assert_string_equal(outcome, pattern);
    assert_null(strstr(outcome, "hunter2"));
}

static void only_the_spellings_of_json_convert(G_GNUC_UNUSED void **state) {
    assert_reads("[ON, NO, TRUE, NULL, ~, yes]", "[\"ON\",\"NO\",\"TRUE\",\"NULL\",\"~\",\"yes\"]");
    assert_reads("- 9:30\n- 09:30\n- 16:00\n- 2026-01-04", "[\"9:30\",\"09:30\",\"16:00\",\"2026-01-04\"]");
    assert_reads("[0000051143, 0000320193, 0700, 0x1F]", "[\"0000051143\",\"0000320193\",\"0700\",\"0x1F\"]");
    assert_reads("[+1, .5, 1., 1_000, .inf, 1 2]", "[\"+1\",\".5\",\"1.\",\"1_000\",\".inf\",\"1 2\"]");
    assert_reads("[true, false, null, -0.5, 1e3, 1618065507111835497]",
                 "[true,false,null,-0.5,1e3,1618065507111835497]");
    assert_reads("['true', \"1\", !!str null]", "[\"true\",\"1\",\"null\"]");
    assert_reads("b:\na: []\nc: {}", "{\"a\":[],\"b\":null,\"c\":{}}");
}

static void own_keys_beat_the_first_merge_and_that_beats_the_second(G_GNUC_UNUSED void **state) {
    assert_reads("- &a {tz: a, x: a}\n- &b {tz: b, x: b, y: b}\n- {<<: [*a, *b], tz: own}",
                 "[{\"tz\":\"a\",\"x\":\"a\"},{\"tz\":\"b\",\"x\":\"b\",\"y\":\"b\"},"
                 "{\"tz\":\"own\",\"x\":\"a\",\"y\":\"b\"}]");
    assert_reads("{'<<': 1}", "{\"<<\":1}");
    assert_refused("a: 1\n<<: 2", "t.yaml:2: `<<` takes a mapping*");
}

static void a_duplicate_key_names_both_lines(G_GNUC_UNUSED void **state) {
    assert_refused("jobs:\n  daily: 1\n  other: 2\n  'daily': 3",
                   "t.yaml:4: duplicate key `daily`; it is also on line 2");
    assert_refused("<<: {a: 1}\n<<: {b: 1}", "t.yaml:2: duplicate key; it is also on line 1");
}

static void aliases_and_depth_are_bounded(G_GNUC_UNUSED void **state) {
    g_autoptr(GString) wide = g_string_new("- &a0 [x, x]\n");
    g_autoptr(GString) deep = g_string_new("- &a0 [x]\n");
    for (int i = 1; i <= YAML_MAX_DEPTH; i++) {
        g_string_append_printf(wide, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
        g_string_append_printf(deep, "- &a%d [*a%d]\n", i, i - 1);
    }
    g_autofree char *brackets = g_strnfill(100000, '[');
    assert_refused(wide->str, "t.yaml:*: aliases expand to more than 32 MB");
    assert_refused(deep->str, "t.yaml:*: nested more than 128 levels deep");
    assert_refused(brackets, "t.yaml:1: nested more than 128 levels deep");
    assert_refused("&a [*a]", "t.yaml:1: this alias names no anchor*");
}

static void slips_get_their_line_and_advice_but_no_value(G_GNUC_UNUSED void **state) {
    assert_refused("a: 1\nb: {bearer: ${hunter2}}", "t.yaml:2: not valid YAML:*put quotes*");
    assert_refused("a:\n\tb: hunter2", "t.yaml:2: *spaces, not tabs*");
    assert_refused("a: \"hunter2\nb: 1\n", "t.yaml:3: *starts on line 1*");
    assert_refused("a: 1\nb:\u00a0hunter2\nc: 3", "*line 2 holds a non-breaking space");
    assert_refused("a: *hunter2", "t.yaml:1: *starts with *");
    assert_refused("a: !hunter2 x", "t.yaml:1: tags are not supported*");
    assert_refused("a: 1\nb: caf\xe9 hunter2", "t.yaml:2: *UTF-8*");
    assert_refused("a: 1\n---\nb: 2", "t.yaml:3: a second document*");
    assert_refused("{[a]: hunter2}", "t.yaml:1: a key must be plain text*");
}

static void files_read_the_same_however_they_are_saved(G_GNUC_UNUSED void **state) {
    assert_reads("\xef\xbb\xbf"
                 "a: 1\r\nb: |\r\n  x\r\n",
                 "{\"a\":1,\"b\":\"x\\n\"}");
    assert_reads("---\na: 1\n...\n---\n", "{\"a\":1}");
    assert_reads("# nothing\n", "null");
    g_autofree char *utf16 = outcome_of((Slice){"\xff\xfe"
                                                "a\0:\0 \0"
                                                "1\0",
                                                10});
    assert_string_equal(utf16, "{\"a\":1}");
}

static void write_random_text(GString *json, GRand *random) {
    static const char *const PARTS[] = {"a",    " ",   "\n", "\t",     ":",      "#",  "-",  "null",
                                        "ON",   "0",   "7",  "<<",     "'",      "\"", "\\", "é",
                                        "\x01", "---", "[",  "\u2028", "\ufeff", "😀"};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int parts = g_rand_int_range(random, 0, 5); parts > 0; parts--)
        g_string_append(text, PARTS[g_rand_int_range(random, 0, G_N_ELEMENTS(PARTS))]);
    json_write_string(json, slice_from_buffer(text));
}

static void write_random_value(GString *json, GRand *random, int depth) {
    static const char *const ATOMS[] = {"null", "true", "-1.5e-7", "9007199254740993", "[]", "{}"};
    int choice = g_rand_int_range(random, 0, depth > 0 ? 5 : 3);
    if (choice == 0) {
        g_string_append(json, ATOMS[g_rand_int_range(random, 0, G_N_ELEMENTS(ATOMS))]);
    } else if (choice < 3) {
        write_random_text(json, random);
    } else {
        g_string_append_c(json, choice == 3 ? '[' : '{');
        write_random_text(json, random);
        g_string_append_c(json, choice == 3 ? ',' : ':');
        write_random_value(json, random, depth - 1);
        g_string_append_c(json, choice == 3 ? ']' : '}');
    }
}

static void what_is_written_reads_back_the_same(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        g_autoptr(GString) json = g_string_new(NULL);
        g_autoptr(GString) yaml = g_string_new(NULL);
        write_random_value(json, random, 4);
        assert_true(yaml_write(yaml, slice_from_buffer(json), NULL));
        assert_reads(yaml->str, json->str);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_spellings_of_json_convert),
        cmocka_unit_test(own_keys_beat_the_first_merge_and_that_beats_the_second),
        cmocka_unit_test(a_duplicate_key_names_both_lines),
        cmocka_unit_test(aliases_and_depth_are_bounded),
        cmocka_unit_test(slips_get_their_line_and_advice_but_no_value),
        cmocka_unit_test(files_read_the_same_however_they_are_saved),
        cmocka_unit_test(what_is_written_reads_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
