#include "quota/charge.h"

#include "format/json/scan.h"

const Limit SERVER_LIMIT = {.name = "server",
                            .kind = LIMIT_CONCURRENT,
                            .max = INT32_MAX,
                            .uses_rate_headers = true,
                            .code = ERROR_RATE_LIMITED};

// The "=" prefix distinguishes an empty argument from no value.
static void add_value(GHashTable *values, const char *text) {
    g_hash_table_add(values, g_strconcat("=", text, NULL));
}

static void add_json_value(GHashTable *values, Slice value) {
    g_autofree char *text = json_to_text(value);
    add_value(values, text);
}

// Each item of an array is a value. An omitted argument also counts as one: the provider's default.
static GStrv collect_distinct_values(const Limit *limit, Slice arguments) {
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Slice argument;
    if (limit->machine)
        add_value(values, limit->machine);
    else if (!arguments.length || !json_get_member(arguments, limit->distinct, &argument))
        add_value(values, "");
    else if (json_get_kind(argument) != JSON_ARRAY)
        add_json_value(values, argument);
    else
        for (JsonCursor item = json_iterate(argument); json_next(&item);)
            add_json_value(values, item.value);
    GStrv list = (GStrv)g_hash_table_get_keys_as_array(values, NULL);
    g_hash_table_steal_all(values);
    return list;
}

// If so, the provider's rate-limit headers describe that limit, even for a call that does not use it.
static bool has_header_tracked_limit(const Provider *provider) {
    for (guint i = 0; i < provider->limits->len; i++) {
        const Limit *limit = provider->limits->pdata[i];
        if (limit->uses_rate_headers && !limit->operation_names)
            return true;
    }
    return false;
}

Charge *charge_new(const Operation *operation, Slice arguments) {
    const GArray *costs = operation->costs;
    Charge *charge = g_malloc0(sizeof *charge + (costs->len + 1) * sizeof(LimitCharge));
    charge->operation = operation;
    bool charges_tracked_limit = false;
    for (guint i = 0; i < costs->len; i++) {
        Cost cost = g_array_index(costs, Cost, i);
        GStrv values = cost.limit->distinct ? collect_distinct_values(cost.limit, arguments) : NULL;
        charge->limit_charges[charge->limit_charge_count++] =
            (LimitCharge){cost.limit, cost.amount, cost.required_balance, .values = values};
        charges_tracked_limit |= cost.limit->uses_rate_headers && cost.amount;
    }
    if (!charges_tracked_limit && !operation->is_free && !has_header_tracked_limit(operation->provider))
        charge->limit_charges[charge->limit_charge_count++] =
            (LimitCharge){&SERVER_LIMIT, .amount = 1, .required_balance = 1};
    return charge;
}

Charge *charge_copy(const Charge *charge) {
    Charge *copy = g_memdup2(charge, sizeof *charge + charge->limit_charge_count * sizeof(LimitCharge));
    for (size_t i = 0; i < copy->limit_charge_count; i++)
        copy->limit_charges[i].values = g_strdupv(charge->limit_charges[i].values);
    return copy;
}

void charge_free(Charge *charge) {
    for (size_t i = 0; i < charge->limit_charge_count; i++)
        g_strfreev(charge->limit_charges[i].values);
    g_free(charge);
}

const LimitCharge *charge_find_by_limit(const Charge *charge, const char *limit) {
    for (size_t i = 0; i < charge->limit_charge_count; i++)
        if (g_str_equal(charge->limit_charges[i].limit->name, limit))
            return &charge->limit_charges[i];
    return NULL;
}
