#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#undef fail // cmocka's

#include "config/config.h"

// The tests run in a directory of their own, which is also XDG_CONFIG_HOME.
#define USER_FILE "ration/ration.yaml"
#define ACME(settings) "providers: {acme: {url: 'https://acme.test', " settings "}}"
#define OVER_ACME(settings) "providers: {acme: {" settings "}}"

static Config *load_layers(const char *user, const char *project, Error **error) {
    assert_true(g_file_set_contents_full(USER_FILE, user, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    assert_true(g_file_set_contents_full("ration.yaml", project, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    Config *config = config_load(NULL, error);
    assert_int_equal(remove(USER_FILE) | remove("ration.yaml"), 0);
    return config;
}

static Config *load(const char *user, const char *project) {
    g_autoptr(Error) error = NULL;
    Config *config = load_layers(user, project, &error);
    assert_string_equal(error ? error->message : "", "");
    return config;
}

static const Provider *acme(Config *config) {
    g_autoptr(Error) error = NULL;
    const Provider *provider = config_get_provider(config, "acme", &error);
    assert_string_equal(error ? error->message : "", "");
    return provider;
}

static void assert_message(const Error *error, const char *pattern) {
    const char *message = error ? error->message : "no error";
    if (!g_pattern_match_simple(pattern, message) || strstr(message, "hunter2"))
        assert_string_equal(message, pattern);
}

static void assert_costs(const Operation *operation, const char *expected) {
    g_autoptr(GString) costs = g_string_new(NULL);
    for (guint i = 0; i < operation->costs->len; i++) {
        const Cost *cost = &g_array_index(operation->costs, Cost, i);
        g_string_append_printf(costs, "%s=%d ", cost->limit->name, (int)cost->amount);
    }
    assert_string_equal(g_strchomp(costs->str), expected);
}

static void assert_headers(const Operation *operation, const char *expected) {
    g_autoptr(GString) headers = g_string_new(NULL);
    for (guint i = 0; i < operation->headers->len; i++) {
        const HeaderSetting *header = &g_array_index(operation->headers, HeaderSetting, i);
        g_string_append_printf(headers, "%s=%s ", header->name, header->value);
    }
    assert_string_equal(g_strchomp(headers->str), expected);
}

static void what_is_not_given_gets_its_default(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config = load("", ACME("operations: {a: {get: /a}, b: {post: /b}}"));
    const Provider *providers[] = {acme(config), config_get_default_provider(config)};
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++) {
        assert_string_equal(providers[i]->account, "default");
        assert_int_equal(providers[i]->max_attempts, 5);
        assert_int_equal(providers[i]->retry_base, SECOND);
        assert_int_equal(providers[i]->max_response_bytes, 256 << 20);
        assert_int_equal(providers[i]->fallback_operation->timeout, MINUTE);
    }
    assert_true(provider_get_operation(acme(config), "a")->is_idempotent);
    assert_false(provider_get_operation(acme(config), "b")->is_idempotent);
    assert_null(config_get_default_provider(config)->bases[0]);
}

static void values_take_their_type_from_their_field(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config = load(
        ACME("ca_file: ca.pem"),
        OVER_ACME(
            "url: 'HTTPS://Acme.test/V1/', account: 0700, timeout: 1m30s, max_reply_size: 1.5 kb, free: 304,"
            "auth: {basic: {user: NO, password: '${UNSET}'}}, hosts: {a: 'http://a.test', b: "
            "'http://b.test/x'},"
            "limits: {w: {max: '${UNSET:-20_000}', per: Week, zone: america/new york}, m: {max: 1, per: "
            "month},"
            "c: {credits: 0}}, errors: [{status: 403, body: 429, code: rate_limited, pause: 10m, limit: m}],"
            "operations: {a: {get: '/{cik:010}/{+file}', host: b}}"));
    const Provider *provider = acme(config);
    g_autofree char *ca_file = g_build_filename(g_get_user_config_dir(), "ration", "ca.pem", NULL);
    assert_string_equal(provider->ca_file, ca_file);
    assert_string_equal(provider->url, "https://acme.test/V1");
    assert_string_equal(provider->origins[2], "http://b.test:80");
    assert_string_equal(provider->account, "0700");
    assert_string_equal(provider->auth.value, "NO:${UNSET}");
    assert_int_equal(provider->max_response_bytes, 1536);
    assert_int_equal(g_array_index(provider->unbilled_statuses, int, 0), 304);
    assert_int_equal(provider_get_limit(provider, "w")->max, 20000);
    assert_int_equal(provider_get_limit(provider, "w")->span, 7 * DAY);
    assert_string_equal(g_time_zone_get_identifier(provider_get_limit(provider, "w")->zone),
                        "America/New_York");
    assert_int_equal(provider_get_limit(provider, "m")->span, CALENDAR_MONTH);
    assert_int_equal(provider_get_limit(provider, "c")->code, ERROR_OUT_OF_CREDITS);
    assert_string_equal(g_array_index(provider->error_rules, ErrorRule, 0).body, "429");
    assert_ptr_equal(g_array_index(provider->error_rules, ErrorRule, 0).limit,
                     provider_get_limit(provider, "m"));
    assert_string_equal(provider_get_operation(provider, "a")->base, "http://b.test/x");
    assert_int_equal(provider_get_operation(provider, "a")->timeout, 90 * SECOND);
}

static void a_call_is_charged_to_each_limit_that_covers_it(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config = load(
        "",
        ACME("limits: {day: {max: 9, per: day}, bank: {credits: 5, only: [job, dear]}, slot: {concurrent: 2},"
             "days: {max: 3, within: 1h, distinct: day, only: dear}}, operations: {plain: {get: /a},"
             "job: {post: /b, cost: {bank: 10}}, dear: {get: /c, cost: 3}, free: {get: /d, cost: 0}}"));
    assert_costs(provider_get_operation(acme(config), "plain"), "day=1 slot=1");
    assert_costs(provider_get_operation(acme(config), "job"), "day=1 bank=10 slot=1");
    assert_costs(provider_get_operation(acme(config), "dear"), "day=3 bank=3 slot=1 days=1");
    assert_costs(provider_get_operation(acme(config), "free"), "slot=1");
    assert_costs(acme(config)->fallback_operation, "day=1 slot=1");
}

static void an_operation_inherits_headers_and_defaults(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config = load(
        "", ACME("headers: {A: 1, B: 2, C: 3}, defaults: {z: 1, m: ON, cik: 0700}, operations: {a: {get: /a,"
                 "headers: {a: 4, b: null}, defaults: {z: null, b: [true], n: '${UNSET:-5}'}}}"));
    const Operation *operation = provider_get_operation(acme(config), "a");
    assert_headers(operation, "C=3 a=4");
    assert_string_equal(operation->defaults, "{\"b\":[true],\"cik\":\"0700\",\"m\":\"ON\",\"n\":\"5\"}");
}

#define LIMITED                                                                                              \
    ACME(                                                                                                    \
        "auth: {header: X-Key, value: k}, limits: {a: {max: 5, per: day, zone: UTC}, b: {max: 5, per: day}," \
        "c: {max: 5, per: day, learn: true}}, operations: {x: {get: /x, cost: {b: 2}, timeout: 5s}}")

static void layers_merge_key_by_key(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config =
        load(LIMITED, OVER_ACME("auth: {bearer: t}, limits: {a: {max: 7}, b: null, c: {max: 2, within: 1s}},"
                                "operations: {x: {post: /y}}"));
    const Provider *provider = acme(config);
    assert_int_equal(provider->auth.kind, AUTH_BEARER);
    assert_int_equal(provider_get_limit(provider, "a")->max, 7);
    assert_int_equal(provider_get_limit(provider, "a")->span, DAY);
    assert_false(provider_get_limit(provider, "c")->uses_rate_headers);
    assert_costs(provider_get_operation(provider, "x"), "a=1 c=1");
    assert_string_equal(provider_get_operation(provider, "x")->method, "POST");
    assert_int_equal(provider_get_operation(provider, "x")->timeout, 5 * SECOND);
}

static void a_key_with_nothing_under_it_removes_nothing(G_GNUC_UNUSED void **state) {
    const char *const layers[] = {"providers:\n", "providers:\n  acme:\n",
                                  "providers:\n  acme:\n    limits:\n", OVER_ACME("limits: {a: }"),
                                  OVER_ACME("limits: []")};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++) {
        g_autoptr(Config) config = load(LIMITED, layers[i]);
        assert_costs(acme(config)->fallback_operation, "a=1 b=1 c=1");
    }
}

#define KEYED                                                                                             \
    ACME("auth: {header: X-Key, value: k}, headers: {User-Agent: me, X-Token: t}, defaults: {n: 1, key: " \
         "'${UNSET:-k}'},"                                                                                \
         "operations: {x: {get: /x, headers: {Cookie: c}}}")

static void a_new_origin_inherits_no_credential(G_GNUC_UNUSED void **state) {
    const char *const moved[] = {OVER_ACME("url: 'https://other.test'"), OVER_ACME("url: 'http://acme.test'"),
                                 OVER_ACME("hosts: {more: 'https://acme.test:444'}")};
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++) {
        g_autoptr(Config) config = load(KEYED, moved[i]);
        assert_int_equal(acme(config)->auth.kind, AUTH_NONE);
        assert_headers(provider_get_operation(acme(config), "x"), "User-Agent=me");
        assert_string_equal(acme(config)->fallback_operation->defaults, "{\"n\":1}");
    }
    g_autoptr(Config) config =
        load(KEYED, OVER_ACME("url: 'https://ACME.test:443/v2', headers: {x-token: u}"));
    assert_string_equal(acme(config)->auth.value, "k");
    assert_headers(provider_get_operation(acme(config), "x"), "User-Agent=me X-Token=u Cookie=c");
}

static void an_unset_variable_stops_only_calls_to_its_provider(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config =
        load("", "providers: {acme: {url: 'https://acme.test'}, far: {url: '${UNSET}'},\n"
                 "near: {url: 'https://near.test/${UNSET}'}}");
    g_autoptr(GPtrArray) found = config_get_providers_by_origin(config, "https://acme.test:443", NULL);
    assert_int_equal(found->len, 1);
    g_autoptr(Error) error = NULL;
    assert_null(config_get_providers_by_origin(config, "https://near.test:443", &error));
    assert_message(error, "ration.yaml:2: the environment variable UNSET is not set");
}

static void a_script_adds_providers_but_replaces_none_from_a_file(G_GNUC_UNUSED void **state) {
    g_autoptr(Config) config = load("", ACME(""));
    Slice json =
        slice_from_string("{\"url\":\"https://new.test\",\"errors\":{},\"limits\":[],\"timeout\":2}");
    g_autoptr(GPtrArray) before = config_get_providers_by_origin(config, "https://new.test:443", NULL);
    const Provider *first = config_define_provider(config, "new", json, "a.lua:1", NULL);
    const Provider *second = config_define_provider(config, "new", json, "a.lua:2", NULL);
    g_autoptr(GPtrArray) after = config_get_providers_by_origin(config, "https://new.test:443", NULL);
    assert_int_equal(before->len, 0);
    assert_int_equal(after->len, 1);
    assert_ptr_equal(g_ptr_array_index(after, 0), second);
    assert_int_equal(first->fallback_operation->timeout, 2 * SECOND);
    g_autoptr(Error) taken = NULL, misspelt = NULL;
    assert_null(config_define_provider(config, "acme", json, "a.lua:3", &taken));
    assert_message(taken, "a.lua:3: there is already a provider `acme`*");
    assert_null(
        config_define_provider(config, "x", slice_from_string("{\"ulr\":\"\"}"), "a.lua:4", &misspelt));
    assert_message(misspelt, "a.lua:4: unknown key `ulr` in a provider; did you mean `url`?");
}

#define LIMIT(settings) ACME("limits: {l: {" settings "}}")
#define OPERATION(settings) \
    ACME("limits: {l: {max: 2, per: day}, s: {concurrent: 1}}, operations: {o: {" settings "}}")

static const struct {
    const char *yaml;
    const char *message;
} MISTAKES[] = {
    {"x-a: 1\n.b: 2\nprovider: {}", "ration.yaml:3: unknown key `provider`*did you mean `providers`?"},
    {"providers: [acme]", "*`providers` must be a mapping*"},
    {"providers: {edgr: {timeout: 5s}}", "*needs `url`; or did you mean the provider `edgar`?"},
    {"providers: {http: {url: 'http://a.test'}}", "*the name `http`*"},
    {"providers: {a.b: {url: 'http://a.test'}}", "*name of a provider*"},
    {OVER_ACME("url: acme.test"), "*must be a URL*"},
    {OVER_ACME("url: 'https://me:hunter2@acme.test'"), "*no user or password*"},
    {OVER_ACME("url: 'https://acme.test?key=hunter2'"), "*no ? or #*"},
    {OVER_ACME("url: '${UNSET'"), "*write a variable as*"},
    {ACME("auth: {baerer: hunter2}"), "*unknown key in `auth`; did you mean `bearer`?"},
    {ACME("auth: {bearer:hunter2}"), "*put a space after the colon"},
    {ACME("auth: {bearer hunter2}"), "*unknown key in `auth`*"},
    {ACME("auth: {hunter2}"), "*unknown key in `auth`*"},
    {ACME("auth: hunter2"), "*`auth` must be a mapping*"},
    {ACME("auth: {header: hunter2}"), "*`auth` must be one of*"},
    {ACME("auth: {header: 'X: hunter2', value: a}"), "*name that the key goes under*"},
    {ACME("auth: {basic: hunter2}"), "*\"user:password\"*"},
    {ACME("auth: {bearer: \"hunter2\\n\"}"), "*line break*"},
    {ACME("headers: {Authorization Bearer hunter2}"), "*a header's name*"},
    {ACME("headers: {hunter2}"), "*a header needs one value*"},
    {ACME("headers: {A: \"a\\r\\nB: hunter2\"}"), "*line break*"},
    {ACME("headers: {A: 1, a: 2}"), "*given twice*"},
    {ACME("timeout: 0"), "*duration above zero*"},
    {ACME("max_reply_size: 5 parsecs"), "*size above zero*"},
    {ACME("retry: {tries: 0}"), "*from 1 to 100"},
    {ACME("free: [304, 99]"), "*from 100 to 599"},
    {ACME("errors: [{code: not_found}]"), "*needs `status`*"},
    {ACME("errors: [{status: 400}]"), "*needs `code`"},
    {ACME("errors: [{status: 400, code: notfound}]"), "*did you mean `not_found`?"},
    {ACME("errors: [{body: '', code: not_found}]"), "*must not be empty"},
    {ACME("errors: [{status: 400, equals: x, code: not_found}]"), "*`equals` goes with*"},
    {ACME("errors: [{status: 429, code: rate_limited, limit: day}]"), "*unknown limit `day`*"},
    {LIMIT("max: 5"), "*exactly one of `per`*"},
    {LIMIT("max: 5, per: day, within: 1s"), "*exactly one of `per`*"},
    {LIMIT("per: day"), "*needs `max`"},
    {LIMIT("max: 20,000, per: day"), "*without commas"},
    {LIMIT("max: 1.5, per: day"), "*whole number*"},
    {LIMIT("max: 5, per: 7s"), "*divide a day*"},
    {LIMIT("max: 5, per: 1M"), "*`per` must be second*"},
    {LIMIT("max: 5, within: month"), "*`within` must be a duration*"},
    {LIMIT("max: 5, per: day, zone: Mars/Base"), "*unknown time zone*"},
    {LIMIT("max: 5, per: day, zone: UTC+2"), "*unknown time zone*"},
    {LIMIT("max: 5, within: 1d, zone: UTC"), "*`zone` goes only with `per`"},
    {LIMIT("credits: 5, distinct: day"), "*`distinct` goes only with*"},
    {LIMIT("concurrent: 5, learn: true"), "*`learn` goes only with*"},
    {LIMIT("max: 5, per: day, distinct: '@host'"), "*\"@machine\""},
    {LIMIT("max: 5, per: day, only: [quote]"), "*unknown operation `quote` in `only`"},
    {LIMIT("max: 5, per: day, only: []"), "*names no operation*"},
    {LIMIT("max: 5, per: day, code: not_found"), "*unknown value `not_found` in `code`*"},
    {OPERATION("get: /a, post: /a"), "*exactly one of `get`*"},
    {OPERATION("get: a"), "*starts with /*"},
    {OPERATION("get: '/a?b=1'"), "*no ? or #*"},
    {OPERATION("get: '/{a'"), "*takes arguments as*"},
    {OPERATION("get: '/a}'"), "*takes arguments as*"},
    {OPERATION("get: '/{a:10}'"), "*takes arguments as*"},
    {OPERATION("get: /a, host: www"), "*unknown host `www`*"},
    {OPERATION("get: /a, cost: 3"), "*costs 3 can never fit in limit `l`*"},
    {OPERATION("get: /a, cost: {ll: 1}"), "*unknown limit `ll` in `cost`; did you mean `l`?"},
    {OPERATION("get: /a, cost: {s: 1}"), "*takes 1 from each call*"},
    {OPERATION("get: /a, safe: maybe"), "*true or false"},
};

static void each_mistake_is_named_and_shows_no_secret(G_GNUC_UNUSED void **state) {
    for (size_t i = 0; i < G_N_ELEMENTS(MISTAKES); i++) {
        g_autoptr(Error) error = NULL;
        g_autoptr(Config) config = load_layers("", MISTAKES[i].yaml, &error);
        assert_message(error, MISTAKES[i].message);
        assert_message(error, "ration.yaml:?: *");
        assert_null(config);
    }
}

// Each value in turn is replaced by one of every kind, alone and over the sound file.
static void a_scrambled_file_loads_or_names_a_place(G_GNUC_UNUSED void **state) {
    static const char *const VALUES[] = {"null",   "",      "[]", "{}", "[a]",
                                         "{a: b}", "[[a]]", "''", "0",  "'${UNSET}'"};
    const char *whole =
        ACME("hosts: {h: 'http://h.test'}, auth: {basic: {user: u}}, headers: {A: b}, free: [304],"
             " limits: {l: {max: 2, per: day, only: [o]}}, errors: [{status: 429, code: timeout, limit: l}],"
             " operations: {o: {get: /a, host: h, cost: {l: 1}, defaults: {a: 1}, headers: {A: c}}}");
    for (const char *colon = strstr(whole, ": "); colon; colon = strstr(colon + 1, ": ")) {
        const char *end = colon;
        for (int depth = 0; depth > 0 || !strchr(",}", *end); end++)
            depth += (*end == '{' || *end == '[') - (*end == '}' || *end == ']');
        for (size_t i = 0; i < 2 * G_N_ELEMENTS(VALUES); i++) {
            g_autofree char *changed =
                g_strdup_printf("%.*s: %s%s", (int)(colon - whole), whole, VALUES[i / 2], end);
            g_autoptr(Error) error = NULL;
            g_autoptr(Config) config = load_layers(i % 2 ? whole : "", changed, &error);
            if (!config)
                assert_message(error, "*ration.yaml:1: *");
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_given_gets_its_default),
        cmocka_unit_test(values_take_their_type_from_their_field),
        cmocka_unit_test(a_call_is_charged_to_each_limit_that_covers_it),
        cmocka_unit_test(an_operation_inherits_headers_and_defaults),
        cmocka_unit_test(layers_merge_key_by_key),
        cmocka_unit_test(a_key_with_nothing_under_it_removes_nothing),
        cmocka_unit_test(a_new_origin_inherits_no_credential),
        cmocka_unit_test(an_unset_variable_stops_only_calls_to_its_provider),
        cmocka_unit_test(a_script_adds_providers_but_replaces_none_from_a_file),
        cmocka_unit_test(each_mistake_is_named_and_shows_no_secret),
        cmocka_unit_test(a_scrambled_file_loads_or_names_a_place),
    };
    g_autofree char *folder = g_dir_make_tmp("ration-config-XXXXXX", NULL);
    if (!folder || chdir(folder) != 0 || g_mkdir_with_parents("ration", 0700) != 0)
        return 1;
    g_setenv("XDG_CONFIG_HOME", folder, true);
    g_unsetenv("RATION_CONFIG");
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return failed | rmdir("ration") | rmdir(folder);
}
