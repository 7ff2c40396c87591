#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include <cmocka.h>
#include <glib.h>

#include "net/parsed_url_cache.h"

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

static char *random_url(GRand *random) {
    static const char *const STARTS[] = {"http://a.test",     "http://a.test",  "http://a.test",
                                         "http://a.test:81",  "https://a.test", "http://a.test.b",
                                         "http://u:p@a.test", "http://"};
    static const char *const PIECES[] = {"/",   "/", "/", "x",  "Y", "?", "=", "&", ".",  "..", "%2F",
                                         "%2e", "#", " ", "\n", "é", "+", "@", ":", "\\", "1"};
    GString *url = g_string_new(PICK(random, STARTS));
    for (int count = g_rand_int_range(random, 0, 7); count > 0; count--)
        g_string_append(url, PICK(random, PIECES));
    return g_string_free(url, false);
}

static void assert_same_part(CURLU *ours, CURLU *theirs, CURLUPart part, const char *url) {
    char *found = NULL, *expected = NULL;
    curl_url_get(ours, part, &found, 0);
    curl_url_get(theirs, part, &expected, 0);
    if (g_strcmp0(found, expected) != 0)
        fail_msg("%s has \"%s\" for \"%s\"", url, found, expected);
    curl_free(found);
    curl_free(expected);
}

static void any_url_after_any_other_is_as_curl_parses_it(void **state G_GNUC_UNUSED) {
    static const CURLUPart SENT[] = {CURLUPART_SCHEME, CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_HOST,
                                     CURLUPART_PORT,   CURLUPART_PATH, CURLUPART_QUERY};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    CURL *easy = curl_easy_init();
    ParsedUrlCache target = {0};
    for (int round = 0; round < 30000; round++) {
        g_autofree char *url = random_url(random);
        parsed_url_cache_set_url(&target, easy, url);
        CURLU *fresh = curl_url();
        assert_int_equal(target.parsed != NULL, curl_url_set(fresh, CURLUPART_URL, url, 0) == CURLUE_OK);
        for (size_t i = 0; target.parsed && i < G_N_ELEMENTS(SENT); i++)
            assert_same_part(target.parsed, fresh, SENT[i], url);
        curl_url_cleanup(fresh);
    }
    curl_easy_cleanup(easy);
    parsed_url_cache_clear(&target);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_url_after_any_other_is_as_curl_parses_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
