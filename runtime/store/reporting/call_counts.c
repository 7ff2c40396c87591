#include "store/reporting/call_counts.h"

#include "format/json/write.h"

void call_counts_add(CallCounts *counts, const Rows *rows, int first_column) {
    counts->sent += rows_get_integer(rows, first_column);
    counts->cached += rows_get_integer(rows, first_column + 1);
    counts->failed += rows_get_integer(rows, first_column + 2);
}

void call_counts_write(const CallCounts *counts, size_t length, GString *out) {
    static const char *const NAMES[] = {"sent", "cached", "failed"};
    for (size_t kind = 0; kind < G_N_ELEMENTS(NAMES); kind++) {
        json_write_key(out, NAMES[kind]);
        g_string_append_c(out, '[');
        for (size_t i = 0; i < length; i++) {
            int64_t values[] = {counts[i].sent, counts[i].cached, counts[i].failed};
            json_write_integer(g_string_append(out, i ? "," : ""), values[kind]);
        }
        g_string_append_c(out, ']');
    }
}
