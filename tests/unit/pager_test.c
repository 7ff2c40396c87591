#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // base/error.h has its own

#include "config/paging.h"
#include "format/json/scan.h"
#include "net/link_header.h"
#include "paging/pager.h"

static const Time NOW = 1781056800 * SECOND; // 2026-06-10T02:00:00Z, still the 9th in New York

static char *origins[] = {"https://a.test:443", NULL};
static Provider provider = {.name = "acme", .origins = origins};

// Reads `pages`, `split` and nothing else.
static Operation operation_of(const char *yaml, Error **error) {
    g_autoptr(YamlNode) node = yaml_parse(slice_from_string(yaml), "test.yaml", NULL);
    assert_non_null(node);
    const YamlNode *pages = yaml_get(node, "pages");
    const YamlNode *split = yaml_get(node, "split");
    return (Operation){.provider = &provider,
                       .name = "list",
                       .pages = pages ? pages_read(pages, error) : NULL,
                       .split = split ? split_read(split, error) : NULL};
}

// Appends the body of the reply to a request.
typedef void Serve(void *data, const CallRequest *request, GString *body);

// Appends each page to `pages`, and returns the error that ended the walk, if any.
static Error *walk(const char *yaml, const char *arguments, TrimOptions trim, Serve *serve, void *data,
                   GString *pages) {
    Error *error = NULL;
    Operation operation = operation_of(yaml, &error);
    Pager *pager = error ? NULL : pager_new(&operation, slice_from_string(arguments), &trim, NOW, &error);
    for (CallRequest request; pager && pager_get_next_request(pager, &request);) {
        g_autoptr(GString) body = g_string_new(NULL);
        serve(data, &request, body);
        Response reply = {.status = 200, .url = "https://a.test/v1/list?a=1", .is_json = true};
        assert_true(json_check(slice_from_buffer(body), &reply.body, NULL));
        Slice page;
        if (pager_accept_response(pager, &reply, &page, &error))
            slice_append(pages, page);
    }
    pager_free(pager);
    pages_free(operation.pages);
    split_free(operation.split);
    return error;
}

// JSON is written with ' for ".
typedef struct {
    const char *yaml, *arguments, *replies[5];
    const char *outcome; // the requests, " > ", the pages, and then " > " and the start of any error
    size_t max_rows;
} Script;

typedef struct {
    const char *const *replies;
    GString *requests;
} Player;

static char *requoted(const char *text) {
    return g_strdelimit(g_strdup(text), "'", '"');
}

static void play(void *data, const CallRequest *request, GString *body) {
    Player *player = data;
    slice_append(player->requests, request->url ? slice_from_string(request->url) : request->arguments);
    assert_non_null(*player->replies);
    g_autofree char *reply = requoted(*player->replies++);
    g_string_append(body, reply);
}

static void check(Script script) {
    g_autoptr(GString) outcome = g_string_new(NULL);
    g_autoptr(GString) pages = g_string_new(NULL);
    g_autofree char *arguments = requoted(script.arguments);
    Player player = {script.replies, outcome};
    g_autoptr(Error) error =
        walk(script.yaml, arguments, (TrimOptions){.max_rows = script.max_rows}, play, &player, pages);
    g_string_append_printf(outcome, " > %s", pages->str);
    if (error) {
        size_t without_error = outcome->len + strlen(" > ");
        g_string_append_printf(outcome, " > %s: %s", error_code_get_name(error->code),
                               error->message + (error->provider ? strlen("acme.list: ") : 0));
        g_string_truncate(outcome, MAX(without_error, strlen(script.outcome)));
    }
    assert_string_equal(g_strdelimit(outcome->str, "\"", '\''), script.outcome);
}

#define CHECK(yaml_, arguments_, outcome_, ...) \
    check((Script){                             \
        .yaml = (yaml_), .arguments = (arguments_), .outcome = (outcome_), .replies = {__VA_ARGS__}})

static void cursors_are_followed_until_the_provider_ends(void **state) {
    (void)state;
    const char *yaml = "pages: {items: d, next: n, param: c, more: m}";
    CHECK(yaml, "", "{}{'c':123456789012345678901234}{'c':'x'} > [1][][2]",
          "{'d':[1],'n':123456789012345678901234}", "{'d':[],'n':'x'}", "{'d':[2]}");
    const char *ends[] = {"{'d':[1],'n':null}", "{'d':[1],'n':false}", "{'d':[1],'n':''}",
                          "{'d':[1],'n':'x','m':false}"};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        CHECK(yaml, "", "{} > [1]", ends[i]);
    CHECK(yaml, "", "{} >  > bad_response: `m` says that there is more", "{'d':[1],'m':true}");
    CHECK(yaml, "", "{} >  > bad_response: the reply has no list of rows at `d`", "{'error':'down'}");
    CHECK(yaml, "", "{} > []", "{'d':null}");
    CHECK(yaml, "", "{}{'c':1}{'c':2} > [1][2] > bad_response: paging loops", "{'d':[1],'n':1}",
          "{'d':[2],'n':2}", "{'d':[3],'n':1}");
}

static void next_urls_stay_with_the_provider(void **state) {
    (void)state;
    const char *yaml = "pages: {items: d, next: n}";
    CHECK(yaml, "", "{}https://a.test/v1/list?c=a%2Fb%20c+dhttps://a.test/v2 > [1][2][3]",
          "{'d':[1],'n':'?c=a%2Fb c+d'}", "{'d':[2],'n':'../v2'}", "{'d':[3]}");
    CHECK(yaml, "", "{} >  > bad_response: the next page is at https://b.test", "{'d':[1],'n':'//b.test/'}");
    CHECK(yaml, "", "{} >  > bad_response: `n` in the reply is not a URL", "{'d':[1],'n':'abc'}");
}

static void counted_pages_neither_drop_nor_repeat(void **state) {
    (void)state;
    CHECK("pages: {page: p}", "", "{}{'p':2}{'p':3} > [1,2][3][]", "[1,2]", "[3]", "[]");
    CHECK("pages: {page: p}", "", "{}{'p':2} > [1] > bad_response: page 2 repeats", "[1]", "[1]");
    const char *yaml = "pages: {items: d, offset: o, total: t}";
    CHECK(yaml, "{'o':5}", "{'o':5}{'o':7} > [1,2][3]", "{'d':[1,2],'t':8}", "{'d':[3],'t':8}");
    CHECK(yaml, "", "{} > []", "{'d':null,'t':0}");
    CHECK(yaml, "", "{} >  > bad_response: the reply has no `t`", "{'d':[1]}");
    CHECK(yaml, "", "{}{'o':1} > [1] > result_too_large: the provider stopped after 1 of 3",
          "{'d':[1],'t':3}", "{'d':[],'t':3}");
    CHECK(yaml, "", "{}{'o':1} > [1] > bad_response: the total went from 3 to 2", "{'d':[1],'t':3}",
          "{'d':[3],'t':2}");
    CHECK(yaml, "", "{}{'o':2} > [1,2] > bad_response: the total went from 3 to 4", "{'d':[1,2],'t':3}",
          "{'d':[2,3],'t':4}");
    CHECK("pages: {items: d, offset: o, total: t, key: k}", "", "{}{'o':2} > [{'k':1},{'k':2}][{'k':3}]",
          "{'d':[{'k':1},{'k':2}],'t':3}", "{'d':[{'k':2},{'k':3}],'t':4}");
}

static void a_cap_matters_only_to_a_caller_who_wants_more(void **state) {
    (void)state;
    const char *yaml = "pages: {items: d, offset: o, total: t, cap: 4}";
    CHECK(yaml, "", "{} >  > result_too_large: the query reaches", "{'d':[1,2],'t':4}");
    check((Script){yaml, "", {"{'d':[1,2],'t':9}", "{'d':[3,4],'t':9}"}, "{}{'o':2} > [1,2][3]", 3});
}

static void text_windows_keep_characters_whole(void **state) {
    (void)state;
    CHECK("pages: {text: t, next: n, param: o}", "", "{}{'o':2}{'o':4}{'o':6} > 'a''\\ud83d\\ude00b''cc''cc'",
          "{'t':'a\\ud83d','n':2}", "{'t':'\\ude00b','n':4}", "{'t':'cc','n':6}", "{'t':'cc'}");
}

static void lists_are_split_in_the_form_given(void **state) {
    (void)state;
    const char *yaml = "split: {arg: s, max: 2}";
    CHECK(yaml, "{'s':['A','B,b',3,4,5]}", "{'s':['A','B,b']}{'s':[3,4]}{'s':[5]} > [1][2][3]", "[1]", "[2]",
          "[3]");
    CHECK(yaml, "{'s':'A, B,,C,'}", "{'s':'A,B'}{'s':'C'} > [1][1]", "[1]", "[1]");
    CHECK("split: {arg: s, max: 2, whole: true}", "{'s':'A,B,C'}", " >  > invalid_input: `s` has 3 items",
          NULL);
    CHECK("split: {arg: n, at_most: 12}", "{'n':13}", " >  > invalid_input: `n` is 13", NULL);
}

static void dates_are_checked_before_anything_is_spent(void **state) {
    (void)state;
    const char *yaml = "split: {from: a, to: b, days: 2, wider: {with: w, days: 3}, order: newest,\n"
                       "  earliest: 2024-01-01, latest: today+1, zone: America/New_York}";
    CHECK(yaml, "{'a':'2024-02-28','b':'2024-03-01'}",
          "{'a':'2024-02-29','b':'2024-03-01'}{'a':'2024-02-28','b':'2024-02-28'} > [2][1]", "[2]", "[1]");
    CHECK(yaml, "{'a':'2026-06-08','b':'2026-06-10','w':1}", "{'a':'2026-06-08','b':'2026-06-10','w':1} > []",
          "[]");
    CHECK(yaml, "{'b':'2026-06-11'}", " >  > invalid_input: `b` is 2026-06-11, and the latest", NULL);
    CHECK(yaml, "{'a':'2023-12-31'}", " >  > invalid_input: `a` is 2023-12-31, and the earliest", NULL);
    CHECK(yaml, "{'a':'2025-01-02','b':'2025-01-01'}", " >  > invalid_input: `a` (2025-01-02) is after",
          NULL);
    const char *slips[] = {"{'a':'1/2/2025'}", "{'a':20250102}", "{'a':'2025-02-30'}",
                           "{'a':'2025-01-02T00:00'}"};
    for (size_t i = 0; i < G_N_ELEMENTS(slips); i++)
        CHECK(yaml, slips[i], " >  > invalid_input: `a` must be a real date written as YYYY-MM-DD", NULL);
}

static void contradictory_settings_are_refused(void **state) {
    (void)state;
    CHECK("pages: {next: n, page: p}", "", " >  > invalid_config: test.yaml:1: `pages` takes only one", NULL);
    CHECK("pages: {param: p}", "", " >  > invalid_config: test.yaml:1: `param` takes", NULL);
    CHECK("pages: {item: d}", "", " >  > invalid_config: test.yaml:1: unknown key `item`", NULL);
    CHECK("split: {from: a}", "", " >  > invalid_config: test.yaml:1: `split` needs `to`", NULL);
    CHECK("split: {arg: a}", "", " >  > invalid_config: test.yaml:1: `arg` takes either", NULL);
}

static void link_headers_are_read_by_their_grammar(void **state) {
    (void)state;
    const char *found[] = {
        "link: </p>; rel=prev, </a,b;c>;REL = \"last Next\"\r\n",
        "Link: </p>; title=\"x\\\", </q>; rel=next\"\r\nLink: </a,b;c>; rel=next\r\n",
        "Link: </p>; rel=next; anchor=\"#x\", </q>; rel=up; rel=next, </a,b;c>; x; rel=next\r\n"};
    const char *absent[] = {"Link: </p>; rel=\"next-archive\"\r\n", "Link: </p; rel=next\r\n",
                            "Link: </p>; a=\"\\\r\n"};
    Slice target;
    for (size_t i = 0; i < G_N_ELEMENTS(found); i++)
        assert_true(link_header_find(slice_from_string(found[i]), "next", &target) &&
                    slice_equal_string(target, "/a,b;c"));
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++)
        assert_false(link_header_find(slice_from_string(absent[i]), "next", &target));
}

// A search over numbered rows, `per_day` a day from 1970 on. It cuts pages at random and counts only to
// `cap`.
typedef struct {
    GRand *random;
    int days, per_day, cap;
} Archive;

static Day day_argument(const CallRequest *request, const char *name) {
    Slice value;
    Day day = 0;
    assert_true(json_get_member(request->arguments, name, &value));
    g_autofree char *text = json_to_text(value);
    assert_true(day_parse(text, &day));
    return day;
}

static void search(void *data, const CallRequest *request, GString *body) {
    Archive *archive = data;
    Day from = day_argument(request, "a");
    int days = (int)(day_argument(request, "b") - from + 1);
    assert_in_range(days, 1, archive->days);
    Slice value;
    int64_t offset = 0;
    if (json_get_member(request->arguments, "o", &value))
        assert_true(json_parse_integer(value, &offset));
    int total = MIN(days * archive->per_day, archive->cap);
    int end = (int)offset + g_rand_int_range(archive->random, 1, 9);
    g_string_printf(body, "{\"t\":%d,\"d\":[", total);
    for (int i = (int)offset; i < MIN(end, total); i++)
        g_string_append_printf(body, "%s%d", i > offset ? "," : "", (int)from * archive->per_day + i);
    g_string_append(body, "]}");
}

static void every_row_comes_once_and_in_order(void **state) {
    (void)state;
    for (guint seed = 1; seed <= 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Archive archive = {random, g_rand_int_range(random, 1, 40), g_rand_int_range(random, 1, 6),
                           g_rand_int_range(random, 6, 60)};
        int from = g_rand_int_range(random, 0, 30000);
        int to = from + g_rand_int_range(random, 0, 100);
        g_autofree char *yaml = g_strdup_printf("pages: {items: d, offset: o, total: t, cap: %d}\n"
                                                "split: {from: a, to: b, days: %d}",
                                                archive.cap, archive.days);
        g_autofree char *arguments =
            g_strdup_printf("{\"a\":\"%s\",\"b\":\"%s\"}", day_format(from).text, day_format(to).text);
        g_autoptr(GString) pages = g_string_new(NULL);
        assert_null(walk(yaml, arguments, (TrimOptions){0}, search, &archive, pages));
        int expected = from * archive.per_day;
        char *rest;
        for (char *row = strtok_r(pages->str, "[],", &rest); row; row = strtok_r(NULL, "[],", &rest))
            assert_int_equal(g_ascii_strtoll(row, NULL, 10), expected++);
        assert_int_equal(expected, (to + 1) * archive.per_day);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cursors_are_followed_until_the_provider_ends),
        cmocka_unit_test(next_urls_stay_with_the_provider),
        cmocka_unit_test(counted_pages_neither_drop_nor_repeat),
        cmocka_unit_test(a_cap_matters_only_to_a_caller_who_wants_more),
        cmocka_unit_test(text_windows_keep_characters_whole),
        cmocka_unit_test(lists_are_split_in_the_form_given),
        cmocka_unit_test(dates_are_checked_before_anything_is_spent),
        cmocka_unit_test(contradictory_settings_are_refused),
        cmocka_unit_test(link_headers_are_read_by_their_grammar),
        cmocka_unit_test(every_row_comes_once_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
