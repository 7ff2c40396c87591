// Parses a provider's `limits`.
#include "config/parse/read.h"

#include "base/system/machine.h"

static const char *const KIND_KEYS[] = {[LIMIT_CLOCK] = "per",
                                        [LIMIT_ROLLING] = "within",
                                        [LIMIT_CREDITS] = "credits",
                                        [LIMIT_CONCURRENT] = "concurrent"};

static void limit_free(void *data) {
    Limit *limit = data;
    g_free(limit->name);
    g_clear_pointer(&limit->zone, g_time_zone_unref);
    g_free(limit->distinct);
    g_free(limit->machine);
    g_strfreev(limit->operation_names);
    g_free(limit->sync.operation);
    g_free(limit->sync.arguments);
    g_free(limit->sync.remaining);
    g_free(limit->sync.used);
    g_free(limit->sync.max);
    g_free(limit);
}

// Sets `*kind`. Records an error and returns false unless exactly one of KIND_KEYS is present.
static bool read_kind(Fields *fields, LimitKind *kind) {
    int count = 0;
    for (LimitKind candidate = 0; candidate < G_N_ELEMENTS(KIND_KEYS); candidate++) {
        if (fields_read_node(fields, KIND_KEYS[candidate])) {
            *kind = candidate;
            count++;
        }
    }
    if (count != 1)
        fields_add_error(fields, NULL,
                         "a limit takes exactly one of `per`, `within`, `credits` and `concurrent`, as in "
                         "{max: 20, per: minute}");
    return count == 1;
}

// "minute" means "1 minute". "1M" is rejected, since it could mean a minute or a month.
static bool parse_span(const char *text, Duration *span) {
    g_autofree char *with_count = g_strconcat(g_ascii_isalpha(*text) ? "1 " : "", text, NULL);
    *span = CALENDAR_MONTH;
    return g_ascii_strcasecmp(with_count, "1 month") == 0 ||
           (!g_str_has_suffix(text, "M") && duration_parse(with_count, span) && *span >= MILLISECOND &&
            *span < CALENDAR_MONTH);
}

static Duration read_span(Fields *fields, LimitKind kind) {
    const char *key = KIND_KEYS[kind];
    g_autofree char *text = fields_read_string(fields, key);
    Duration span = SECOND;
    if (!text)
        return span;
    bool is_parsed = parse_span(text, &span);
    if (kind == LIMIT_ROLLING && (!is_parsed || span == CALENDAR_MONTH))
        fields_add_error(fields, key, "`within` must be a duration from 1ms to 31d, such as 1s, 15m or 24h");
    else if (!is_parsed)
        fields_add_error(
            fields, key,
            "`per` must be second, minute, hour, day, week, month, or a duration up to 31d such as 5s");
    else if (kind == LIMIT_CLOCK && span != CALENDAR_MONTH && DAY % span != 0 && span % DAY != 0)
        fields_add_error(
            fields, key,
            "`per` must divide a day evenly or be whole days; for a rolling window use `within`");
    return span;
}

static void reject_key_unless(Fields *fields, const char *key, bool is_allowed, const char *requirement) {
    if (!is_allowed && fields_read_node(fields, key))
        fields_add_error(fields, key, "`%s` goes only with %s", key, requirement);
}

static void read_capacity(Fields *fields, Limit *limit) {
    bool is_window = limit_has_window(limit);
    if (is_window) {
        fields_require(fields, "max");
        limit->span = read_span(fields, limit->kind);
    }
    limit->is_unknown = limit->kind == LIMIT_CREDITS && is_declared_unknown(fields, "credits");
    limit->max = limit->is_unknown
                     ? 0
                     : fields_read_integer(fields, is_window ? "max" : KIND_KEYS[limit->kind],
                                           limit->kind != LIMIT_CREDITS, MAX_QUOTA_UNITS, MAX_QUOTA_UNITS);
    reject_key_unless(fields, "max", is_window, "`per` or `within`");
    reject_key_unless(fields, "distinct", is_window, "`per` or `within`");
    reject_key_unless(fields, "zone", limit->kind == LIMIT_CLOCK, "`per`");
    bool is_count = limit->kind != LIMIT_CONCURRENT && !limit->distinct;
    reject_key_unless(fields, "learn", !limit->uses_rate_headers || is_count,
                      "a limit that counts calls or credits");
    reject_key_unless(fields, "sync", is_count, "a limit that counts calls or credits");
}

static char **read_operation_names(Fields *fields, const YamlNode *source) {
    char **names = fields_read_strings(fields, "only");
    if (names && !*names)
        fields_add_error(fields, "only", "`only` names no operation; leave it out to cover them all");
    for (char **name = names; name && *name; name++)
        check_operation_reference(fields, "only", *name, source);
    return names;
}

static char *read_distinct(Fields *fields) {
    char *distinct = fields_read_string(fields, "distinct");
    bool is_flag = distinct && (g_str_equal(distinct, "true") || g_str_equal(distinct, "false"));
    if (distinct && (!*distinct || is_flag || (*distinct == '@' && !g_str_equal(distinct, "@machine"))))
        fields_add_error(fields, "distinct", "`distinct` must be the name of an argument, or \"@machine\"");
    return distinct;
}

static void read_sync(Fields *parent, Limit *limit, const YamlNode *source) {
    const YamlNode *node = fields_read_node(parent, "sync");
    if (!node)
        return;
    Fields fields = fields_open_into(parent->errors, node, "`sync`");
    LimitSync *sync = &limit->sync;
    sync->operation = fields_read_required_string(&fields, "operation");
    sync->arguments = fields_read_json(&fields, "arguments");
    sync->remaining = fields_read_string(&fields, "left");
    sync->used = fields_read_string(&fields, "used");
    sync->max = fields_read_string(&fields, "max");
    if (!sync->remaining == !sync->used)
        fields_add_error(&fields, NULL,
                         "`sync` takes exactly one of `left` and `used`, as in "
                         "{operation: usage, left: quota.remaining}");
    else if (sync->used && !sync->max && limit->is_unknown)
        fields_add_error(&fields, "used", "`used` needs `max` beside it, since the balance is unknown");
    // If a layer has removed the operation, the sync is disabled.
    if (sync->operation && !check_operation_reference(&fields, "operation", sync->operation, source))
        g_clear_pointer(&sync->operation, g_free);
    fields_close(&fields, NULL);
}

static void read_limit(Fields *fields, const char *name, Provider *provider, const YamlNode *source) {
    Limit *limit = g_new(Limit, 1);
    *limit = (Limit){.name = g_strdup(name), .max = MAX_QUOTA_UNITS};
    g_ptr_array_add(provider->limits, limit);
    fields_read_node(fields, "max");
    bool has_kind = read_kind(fields, &limit->kind);
    limit->zone = fields_read_zone(fields, "zone");
    limit->distinct = read_distinct(fields);
    limit->machine = g_strcmp0(limit->distinct, "@machine") == 0 ? machine_get_id() : NULL;
    limit->operation_names = read_operation_names(fields, source);
    limit->across_accounts =
        fields_read_choice(fields, "across", (const char *[]){"accounts", NULL}, -1) == 0;
    limit->is_shared = fields_read_boolean(fields, "shared", false);
    limit->counts_all = fields_read_boolean(fields, "counts_all", false);
    limit->uses_rate_headers = fields_read_boolean(fields, "learn", false);
    limit->code =
        error_code_read(fields, limit->kind == LIMIT_CREDITS ? ERROR_OUT_OF_CREDITS : ERROR_RATE_LIMITED,
                        error_code_is_quota);
    if (has_kind)
        read_capacity(fields, limit);
    read_sync(fields, limit, source);
}

void limits_read(Fields *parent, Provider *provider) {
    provider->limits = g_ptr_array_new_with_free_func(limit_free);
    entries_read(parent, "limits", "a limit", read_limit, provider);
}
