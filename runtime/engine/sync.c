#include "engine/sync.h"

#include <math.h>

#include "config/assumed_names.h"
#include "engine/call.h"
#include "format/json/scan.h"
#include "format/json/select.h"

// Far from overflow, and far above any real count.
#define MAX_REPORTED_COUNT 1e15

// A limit that one sync call updates.
typedef struct {
    const Limit *limit;
    UsageSnapshot snapshot;
    UsageReport report;
} SyncTarget;

bool sync_is_possible(const Provider *provider) {
    for (guint i = 0; i < provider->limits->len; i++)
        if (((const Limit *)provider->limits->pdata[i])->sync.operation)
            return true;
    return false;
}

static bool is_same_call(const LimitSync *one, const LimitSync *other) {
    return g_strcmp0(one->operation, other->operation) == 0 &&
           g_strcmp0(one->arguments, other->arguments) == 0;
}

// The limits that share a call with the one at `index`; none if an earlier one does.
static GArray *collect_sync_targets(const GPtrArray *limits, guint index) {
    const LimitSync *sync = &((const Limit *)limits->pdata[index])->sync;
    GArray *targets = g_array_new(false, false, sizeof(SyncTarget));
    for (guint i = 0; sync->operation && i < limits->len; i++) {
        SyncTarget target = {.limit = limits->pdata[i]};
        if (!is_same_call(sync, &target.limit->sync))
            continue;
        if (i < index)
            break;
        g_array_append_val(targets, target);
    }
    return targets;
}

static bool read_count(const Response *response, const char *path, double *count, Error **error) {
    Slice value;
    *count = -1;
    if (!path)
        return true;
    if (!response->is_json)
        return fail(error, ERROR_BAD_RESPONSE, "the reply is text, so it has no `%s`", path);
    if (!select_value(response->body, &(TrimOptions){.select = path}, &value, error))
        return false;
    if (!json_parse_number(value, count) || *count > MAX_REPORTED_COUNT)
        return fail(error, ERROR_BAD_RESPONSE, "`%s` is %s that is not a count", path,
                    json_get_kind_name(json_get_kind(value)));
    *count = MAX(*count, 0); // overdrawn
    return true;
}

static bool read_usage_report(const Provider *provider, const Response *response, SyncTarget *target,
                              Error **error) {
    const LimitSync *sync = &target->limit->sync;
    double remaining, used, max;
    Error *cause = NULL;
    if (read_count(response, sync->remaining, &remaining, &cause) &&
        read_count(response, sync->used, &used, &cause) && read_count(response, sync->max, &max, &cause)) {
        target->report = (UsageReport){(int64_t)remaining, (int64_t)ceil(used), (int64_t)max};
        return true;
    }
    cause->code = ERROR_BAD_RESPONSE;
    error_prefix(cause, "cannot sync the %s limit: ", target->limit->name);
    assumed_names_append_hint(provider, sync->remaining ? sync->remaining : sync->used, cause);
    return error_propagate(error, cause);
}

static void on_call_finished(void *data) {
    *(bool *)data = true;
}

static bool fetch_usage_reports(Engine *engine, const CallRequest *request, GArray *targets, Error **error) {
    bool is_finished = false;
    Call *call = call_start(engine, request, on_call_finished, &is_finished);
    while (!is_finished)
        engine_run_once(engine, true);
    Error *cause = call_get_error(call) ? error_copy(call_get_error(call)) : NULL;
    for (guint i = 0; !cause && i < targets->len; i++)
        read_usage_report(request->operation->provider, call_get_response(call),
                          &g_array_index(targets, SyncTarget, i), &cause);
    call_free(call);
    if (cause)
        error_set_operation(cause, request->operation->provider->name, request->operation->name);
    return !cause || error_propagate(error, cause);
}

static bool sync_targets(Engine *engine, Ledger *ledger, const Provider *provider, GArray *targets,
                         Error **error) {
    SyncTarget *first = &g_array_index(targets, SyncTarget, 0), *end = first + targets->len;
    const LimitSync *sync = &first->limit->sync;
    CallRequest request = {.operation = provider_get_operation_or_tool(provider, sync->operation),
                           .refresh = true,
                           .arguments = slice_from_string(sync->arguments ? sync->arguments : "")};
    for (SyncTarget *target = first; target < end; target++) {
        if (!ledger_snapshot_usage(ledger, provider, target->limit, &target->snapshot, error))
            return false;
        target->snapshot.used +=
            operation_get_cost(request.operation, target->limit); // the response counts its own call
    }
    if (!fetch_usage_reports(engine, &request, targets, error))
        return false;
    for (SyncTarget *target = first; target < end; target++)
        if (!ledger_apply_usage_report(ledger, provider, target->limit, target->snapshot, target->report,
                                       error))
            return false;
    return true;
}

bool sync_limits(Engine *engine, Ledger *ledger, const Provider *provider, Error **error) {
    for (guint i = 0; i < provider->limits->len; i++) {
        g_autoptr(GArray) targets = collect_sync_targets(provider->limits, i);
        if (targets->len && !sync_targets(engine, ledger, provider, targets, error))
            return false;
    }
    return true;
}
