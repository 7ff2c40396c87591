#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail // base/error.h has its own

#include "scheduler/worker/output_buffer.h"

static void an_earlier_log_may_begin_with_a_long_line(G_GNUC_UNUSED void **state) {
    Log *log = log_new();
    OutputBuffer transcript = output_buffer_new();
    g_string_append_printf(transcript.text, "%*s\n", 20000, "x");
    for (int i = 0; i < 10000; i++)
        output_buffer_append(&transcript, log, slice_from_string("one more line\n"));
    assert_in_range(output_buffer_get_text(&transcript).length, 60 << 10, 64 << 10);
    assert_true(g_str_has_prefix(transcript.text->str, "[lines left out]\none more line\n"));
    output_buffer_clear(&transcript);
    log_free(log);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_earlier_log_may_begin_with_a_long_line)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
