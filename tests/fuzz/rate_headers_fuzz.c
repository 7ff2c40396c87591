// Whatever Date, Retry-After and the rate-limit headers say, what is read from them is within bounds, and
// depends neither on the letter case of their names nor on other headers.
#include "fuzz.h"

#include "base/day.h"
#include "net/headers.h"
#include "net/rate_limit_headers.h"

#define NOW (1781092800 * SECOND)
#define LONGEST_WAIT (32 * DAY)

static void assert_same_signals(RateLimitHeaders a, RateLimitHeaders b) {
    g_assert_true(a.date == b.date && a.retry_after == b.retry_after);
    g_assert_true(a.report.remaining == b.report.remaining && a.report.max == b.report.max &&
                  a.report.reset_in == b.report.reset_in);
}

static void fuzz(Slice input) {
    g_autoptr(GString) respelt = g_string_new(NULL);
    for (HeaderCursor field = {.remaining = input}; headers_next(&field);) {
        assert_within(field.value, input);
        for (size_t i = 0; i < field.name.length; i++)
            g_string_append_c(respelt, g_ascii_toupper(field.name.data[i]));
        slice_append(g_string_append(respelt, ":\t"), field.value);
        g_string_append(respelt, " \r\nX-Note: Retry-After: 7\r\n");
    }
    for (ResetUnit unit = RESET_AUTO; unit <= RESET_EPOCH_MS; unit++) {
        RateLimitHeaders signals = rate_limit_headers_parse(input, unit, NOW);
        g_assert_true(signals.date >= 0 && signals.date <= (MAX_DAY + 2) * DAY);
        g_assert_true(signals.retry_after >= 0 && signals.retry_after <= LONGEST_WAIT);
        g_assert_true(signals.report.remaining >= 0 && signals.report.max >= 0);
        g_assert_true(signals.report.reset_in <= LONGEST_WAIT);
        assert_same_signals(signals, rate_limit_headers_parse(slice_from_buffer(respelt), unit, NOW));
    }

    // The last Retry-After counts, whatever came before it.
    g_string_append(respelt, "Retry-After: 30\r\n");
    g_assert_cmpint(rate_limit_headers_parse(slice_from_buffer(respelt), RESET_AUTO, NOW).retry_after, ==,
                    30 * SECOND);

    Slice body;
    Duration wait = json_check(input, &body, NULL) ? rate_limit_parse_body_delay(body, NOW) : 0;
    g_assert_true(wait >= 0 && wait <= LONGEST_WAIT);
}
