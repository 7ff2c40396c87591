#include "engine/pipeline.h"
#include "format/json/write.h"

#define MIN_RECORDED_WAIT MILLISECOND

void call_metrics_record_denial(GArray *wait_records, const AdmissionDenial *denial, Time now) {
    WaitRecord record = {now, denial->is_pause ? "pause" : "limit", denial->limit};
    const WaitRecord *last =
        wait_records->len ? &g_array_index(wait_records, WaitRecord, wait_records->len - 1) : NULL;
    if (!last || last->limit != record.limit || !g_str_equal(last->cause, record.cause))
        g_array_append_val(wait_records, record);
}

void call_metrics_begin_wait(Call *call, const GArray *wait_records) {
    call->metrics.wait_records = wait_records;
    call->metrics.waiting_since = call->engine->reuse.journal ? clock_now(call->engine->context->clock) : 0;
}

static void add_wait(Call *call, WaitRecord record, Time until) {
    CallMetrics *metrics = &call->metrics;
    Time since = MAX(record.started_at, metrics->waiting_since);
    if (until - since < MIN_RECORDED_WAIT)
        return;
    GString *out = metrics->waits =
        metrics->waits ? g_string_append_c(metrics->waits, ',') : g_string_new(NULL);
    g_string_append_printf(out, "{\"cause\":\"%s\"", record.cause);
    if (record.limit) {
        json_write_key(out, "limit");
        json_write_string(out, slice_from_string(record.limit->name));
    }
    json_write_seconds(out, "after", since - call->started_at);
    json_write_seconds(out, "seconds", until - since);
    g_string_append_c(out, '}');
}

void call_metrics_end_wait(Call *call) {
    CallMetrics *metrics = &call->metrics;
    if (!metrics->waiting_since)
        return;
    const GArray *wait_records = metrics->wait_records;
    Time now = clock_now(call->engine->context->clock);
    guint first = wait_records ? wait_records->len : 0;
    while (first > 0 && g_array_index(wait_records, WaitRecord, --first).started_at > metrics->waiting_since)
        continue;
    if (!wait_records)
        add_wait(call, (WaitRecord){.cause = "retry"}, now);
    for (guint i = first; wait_records && i < wait_records->len; i++)
        add_wait(call, g_array_index(wait_records, WaitRecord, i),
                 i + 1 < wait_records->len ? g_array_index(wait_records, WaitRecord, i + 1).started_at : now);
    metrics->waiting_since = 0;
}

static void add_limit_costs(GArray *costs, const Charge *charge, bool is_unsettled) {
    for (size_t i = 0; i < charge->limit_charge_count; i++) {
        const LimitCharge *claim = &charge->limit_charges[i];
        const Limit *limit = claim->limit;
        // The call does not consume these: their slots are returned, or belong to a distinct value.
        if (limit == &SERVER_LIMIT || limit->kind == LIMIT_CONCURRENT || limit->distinct ||
            !(is_unsettled || claim->is_spent))
            continue;
        guint cost_index = 0;
        while (cost_index < costs->len && g_array_index(costs, Cost, cost_index).limit != limit)
            cost_index++;
        if (cost_index == costs->len)
            g_array_append_vals(costs, &(Cost){.limit = limit}, 1);
        g_array_index(costs, Cost, cost_index).amount += claim->amount;
    }
}

static GArray *costs_new(void) {
    return g_array_new(false, false, sizeof(Cost));
}

void call_metrics_on_settled(Call *call) {
    CallMetrics *metrics = &call->metrics;
    if (!call->engine->reuse.journal)
        return;
    metrics->costs = metrics->costs ? metrics->costs : costs_new();
    add_limit_costs(metrics->costs, call->request.charge, false);
}

void call_metrics_write_cost(const Call *call, bool include_unsettled, GString *out) {
    GArray *settled = call->metrics.costs;
    g_autoptr(GArray) costs = !settled            ? costs_new()
                              : include_unsettled ? g_array_copy(settled)
                                                  : g_array_ref(settled);
    if (include_unsettled)
        add_limit_costs(costs, call->request.charge, true);
    g_string_append_c(out, '{');
    for (guint i = 0; i < costs->len; i++) {
        json_write_key(out, g_array_index(costs, Cost, i).limit->name);
        json_write_integer(out, g_array_index(costs, Cost, i).amount);
    }
    g_string_append_c(out, '}');
}

void call_metrics_clear(CallMetrics *metrics) {
    g_clear_pointer(&metrics->costs, g_array_unref);
    if (metrics->waits)
        g_string_free(metrics->waits, true);
}
