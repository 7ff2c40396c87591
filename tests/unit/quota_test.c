// The arithmetic of limits, and what a reply's headers say of them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <curl/curl.h>
#undef fail // base/error.h has its own

#include "base/day.h"
#include "net/headers.h"
#include "net/rate_limit_headers.h"
#include "quota/reported_quota.h"
#include "quota/timebase.h"
#include "quota/window.h"

static const Time NOW = 1792567650 * SECOND; // Wednesday, 2026-10-21T07:27:30Z

static void windows_follow_one_another_without_a_gap(G_GNUC_UNUSED void **state) {
    // Summer time by half an hour, at midnight, and with an offset in quarters.
    static const char *const ZONES[] = {"America/New_York", "Australia/Lord_Howe", "America/Santiago",
                                        "America/Havana", "Pacific/Chatham"};
    static const Duration SPANS[] = {15 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, DAY, 7 * DAY, CALENDAR_MONTH};
    for (size_t i = 0; i < G_N_ELEMENTS(ZONES) * G_N_ELEMENTS(SPANS); i++) {
        g_autoptr(GTimeZone) zone = zone_find(ZONES[i / G_N_ELEMENTS(SPANS)]);
        Duration span = SPANS[i % G_N_ELEMENTS(SPANS)];
        for (Time time = window_get_containing(span, zone, NOW).end; time < NOW + 366 * DAY;) {
            Window window = window_get_containing(span, zone, time);
            // When clocks move by half an hour, an hour overlaps the one before.
            assert_in_range(time - window.start, 0, span == HOUR ? 30 * MINUTE : 0);
            assert_true(window.end > time);
            assert_int_equal(window_get_containing(span, zone, window.end - 1).end, window.end);
            time = window.end;
        }
    }
}

static void a_week_begins_on_monday(G_GNUC_UNUSED void **state) {
    assert_string_equal(time_format(window_get_containing(7 * DAY, NULL, NOW).start).text,
                        "2026-10-19T00:00:00Z");
}

static void a_hold_keeps_to_its_edge_when_the_skew_is_corrected(G_GNUC_UNUSED void **state) {
    const Limit minute = {.kind = LIMIT_CLOCK, .span = MINUTE};
    Time until = limit_get_usage_expiry(&minute, NOW, 0), edge = until + 5 * SECOND;
    assert_int_equal(limit_get_release_time(&minute, until, -5 * SECOND), edge);
    assert_true(limit_get_expiry_cutoff(&minute, edge - 1, -5 * SECOND) < until);
    assert_true(limit_get_expiry_cutoff(&minute, edge, -5 * SECOND) >= until);
}

// A ledger that last read the clock at NOW, an hour after the machine started.
static Timebase timebase(void) {
    return (Timebase){.clock_epoch = NOW - HOUR, .last_read_at = NOW};
}

static void a_step_that_a_process_lives_through_is_ignored(G_GNUC_UNUSED void **state) {
    for (Duration step = -DAY; step <= DAY; step += 2 * DAY) {
        Timebase base = timebase();
        assert_int_equal(timebase_read(&base, NOW + MINUTE + step, NOW - HOUR + step, NOW - HOUR),
                         NOW + MINUTE);
        assert_int_equal(base.clock_uncertainty, step > 0);
    }
}

static void a_step_that_nobody_saw_is_in_doubt_until_a_date_undoes_it(G_GNUC_UNUSED void **state) {
    for (Duration step = -DAY; step <= DAY; step += 2 * DAY) {
        Timebase base = timebase();
        Time wall = NOW + MINUTE + step, anchor = wall - (HOUR + MINUTE);
        Time now = timebase_read(&base, wall, anchor, anchor);
        assert_int_equal(now, MAX(wall, NOW));
        assert_true(base.clock_uncertainty > 0);
        timebase_correct(&base, NOW + MINUTE, now, now, false);
        now = timebase_read(&base, wall, anchor, anchor);
        assert_int_equal(now + base.skew, NOW + MINUTE);
        assert_true(now <= NOW + MINUTE);
    }
}

static void a_date_shows_that_a_paused_machine_missed_time(G_GNUC_UNUSED void **state) {
    Timebase base = timebase();
    Time now = timebase_read(&base, NOW + DAY, NOW + DAY - HOUR, NOW - HOUR);
    timebase_correct(&base, NOW + DAY, now, now, false);
    assert_int_equal(timebase_read(&base, NOW + DAY, NOW + DAY - HOUR, base.clock_epoch), NOW + DAY);
}

static void a_date_moves_only_the_edges_and_only_when_it_proves_them_wrong(G_GNUC_UNUSED void **state) {
    Timebase base = {.offset = -HOUR};
    timebase_correct(&base, NOW - SECOND, NOW, NOW, false);
    assert_int_equal(base.skew, 0);
    timebase_correct(&base, NOW - SECOND, NOW, NOW, true);
    assert_int_equal(base.skew, -SECOND);
    timebase_correct(&base, NOW + MINUTE, NOW, NOW, false);
    assert_int_equal(base.skew, MINUTE);
    assert_int_equal(base.offset, -HOUR);
}

static void counts_merge_by_window_and_by_order(G_GNUC_UNUSED void **state) {
    const ReportedQuota known = {28, NOW + MINUTE, NOW};
    const struct {
        Duration admitted, until;
        int64_t left;
    } CASES[] = {
        {-SECOND, MINUTE + SECOND, 28}, // overtaken, in the same window
        {0, MINUTE, 29},                // sent after the last was heard
        {-SECOND, 2 * MINUTE, 29},      // of the next window
        {-SECOND, 10 * SECOND, 28},     // of an earlier one
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        ReportedQuota news = {29, NOW + CASES[i].until, NOW + SECOND};
        assert_int_equal(reported_quota_merge(known, news, NOW + CASES[i].admitted).remaining, CASES[i].left);
    }
    assert_int_equal(reported_quota_subtract(known, 30, NOW).remaining, 0);
    assert_int_equal(reported_quota_subtract(known, 1, NOW + MINUTE).remaining, 28);
}

static void a_call_that_was_given_up_may_arrive_later(G_GNUC_UNUSED void **state) {
    UnreportedUsage calls = unreported_usage_add((UnreportedUsage){0}, 1, NOW, NOW);
    calls = unreported_usage_add(calls, 2, NOW + SECOND, NOW);
    assert_int_equal(unreported_usage_get_arrived(calls, NOW), 1);
    assert_int_equal(unreported_usage_get_arrived(calls, NOW + SECOND), 3);
    calls = unreported_usage_add(calls, 4, NOW + HOUR, NOW + MINUTE);
    assert_int_equal(unreported_usage_get_arrived(calls, NOW + MINUTE), 3);
}

static void rate_headers_are_read_in_every_spelling(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *headers;
        RateReport report;
    } CASES[] = {
        {"x-rate-limit-remaining: 5\r\nX-RATE-LIMIT-LIMIT: 100, 100;w=60\r\n", {true, 5, 100, 0}},
        {"X-RateLimit-Remaining: 4.9\r\nX-RateLimit-Reset: 6m0s\r\n", {true, 4, 0, 6 * MINUTE}},
        {"RateLimit-Remaining: 0\r\nRateLimit-Reset: 2026-10-21T07:28:00Z\r\n", {true, 0, 0, 30 * SECOND}},
        {"X-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 9\r\nX-RateLimit-Reset-After: 1.5\r\n",
         {true, 0, 0, 1500 * MILLISECOND}},
        {"RateLimit: limit=100, remaining=50, reset=30\r\n", {true, 50, 100, 30 * SECOND}},
        {"RateLimit: \"day\";r=50;t=900, \"minute\";r=5;t=2\r\n", {true, 5, 0, 2 * SECOND}},
        {"RateLimit: \"day\";r=0;t=900, \"minute\";r=0;t=2\r\n", {true, 0, 0, 900 * SECOND}},
        {"X-RateLimit-Remaining: unlimited\r\n", {0}},
        {"X-RateLimit-Remaining: -1\r\n", {0}},
        {"X-RateLimit-Remaining: 5\r\nAge: 60\r\n", {0}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        RateReport report =
            rate_limit_headers_parse(slice_from_string(CASES[i].headers), RESET_AUTO, NOW).report;
        assert_int_equal(report.is_known, CASES[i].report.is_known);
        assert_int_equal(report.remaining, CASES[i].report.remaining);
        assert_int_equal(report.max, CASES[i].report.max);
        assert_int_equal(report.reset_in, CASES[i].report.reset_in);
    }
}

static void a_wait_is_found_in_a_body(G_GNUC_UNUSED void **state) {
    assert_int_equal(
        rate_limit_parse_body_delay(slice_from_string("{\"error\":{\"retry_after_s\":\"1.5\"}}"), NOW),
        1500 * MILLISECOND);
    assert_int_equal(rate_limit_parse_body_delay(slice_from_string("{\"retryAfterSeconds\":-3}"), NOW), 0);
    assert_int_equal(rate_limit_parse_body_delay(slice_from_string("[12]"), NOW), 0);
}

static void a_date_is_read_as_curl_reads_it(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 20000; i++) {
        time_t seconds = g_rand_int(random);
        char text[32];
        int length = (int)strftime(text, sizeof text, "%a, %d %b %Y %T GMT", gmtime(&seconds));
        if (i % 2) // damaged, past the day's name
            text[g_rand_int_range(random, 3, length)] = "0123456789 :Jx"[g_rand_int_range(random, 0, 14)];
        seconds = curl_getdate(text, NULL);
        assert_int_equal(header_parse_date(slice_from_string(text)) / SECOND,
                         seconds > 0 && seconds / (DAY / SECOND) <= MAX_DAY ? seconds : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_follow_one_another_without_a_gap),
        cmocka_unit_test(a_week_begins_on_monday),
        cmocka_unit_test(a_hold_keeps_to_its_edge_when_the_skew_is_corrected),
        cmocka_unit_test(a_step_that_a_process_lives_through_is_ignored),
        cmocka_unit_test(a_step_that_nobody_saw_is_in_doubt_until_a_date_undoes_it),
        cmocka_unit_test(a_date_shows_that_a_paused_machine_missed_time),
        cmocka_unit_test(a_date_moves_only_the_edges_and_only_when_it_proves_them_wrong),
        cmocka_unit_test(counts_merge_by_window_and_by_order),
        cmocka_unit_test(a_call_that_was_given_up_may_arrive_later),
        cmocka_unit_test(rate_headers_are_read_in_every_spelling),
        cmocka_unit_test(a_date_is_read_as_curl_reads_it),
        cmocka_unit_test(a_wait_is_found_in_a_body),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
