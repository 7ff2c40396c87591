// Seeded JSON documents for property tests.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include "base/slice.h"

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

static inline void assert_slice(Slice actual, const char *expected) {
    g_autofree char *text = g_strndup(actual.data, actual.length);
    assert_string_equal(text ? text : "", expected);
}

static inline void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        assert_string_equal(text, part);
}

static inline void sample_space(GString *out, GRand *random) {
    static const char *const SPACES[] = {
        "", "", "", "", " ", "\r\n\t", "                                   "};
    g_string_append(out, PICK(random, SPACES));
}

static inline void sample_string(GString *out, GRand *random) {
    static const char *const PIECES[] = {"a",
                                         "\\\\",
                                         "\\\"",
                                         "]",
                                         "{",
                                         ",:",
                                         "é",
                                         "\\u00e9",
                                         "\\udc00",
                                         "\\ud83d\\ude00",
                                         "😀",
                                         "\\n",
                                         "plain text that fills blocks"};
    g_string_append_c(out, '"');
    for (int count = g_rand_int_range(random, 0, 8); count > 0; count--)
        g_string_append(out, PICK(random, PIECES));
    g_string_append_c(out, '"');
}

static inline void sample_value(GString *out, GRand *random, int depth) {
    static const char *const WORDS[] = {"null", "true",    "false", "0",      "-0.5",
                                        "10",   "1.25e-7", "2E+3",  "320193", "1618065507111835497"};
    int kind = g_rand_int_range(random, 0, depth > 0 ? 4 : 2);
    if (kind == 0) {
        g_string_append(out, PICK(random, WORDS));
        return;
    }
    if (kind == 1) {
        sample_string(out, random);
        return;
    }
    bool object = kind == 2;
    g_string_append_c(out, object ? '{' : '[');
    for (int count = g_rand_int_range(random, 0, 6); count > 0; count--) {
        sample_space(out, random);
        if (object) {
            sample_string(out, random);
            sample_space(out, random);
            g_string_append_c(out, ':');
            sample_space(out, random);
        }
        sample_value(out, random, depth - 1);
        sample_space(out, random);
        g_string_append(out, count > 1 ? "," : "");
    }
    g_string_append_c(out, object ? '}' : ']');
}
