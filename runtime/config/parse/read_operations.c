// Parses a provider's `operations`, and the provider-level keys that each operation inherits.
#include "config/parse/read.h"

#include <inttypes.h>

#include "config/cache_policy.h"
#include "config/paging.h"
#include "format/json/scan.h"
#include "format/json/write.h"

enum { DEFAULT_TIMEOUT = 60 * SECOND };

static const struct {
    const char *key;
    const char *name;
    bool is_idempotent;
} METHODS[] = {{"get", "GET", true},      {"post", "POST", false},     {"put", "PUT", false},
               {"patch", "PATCH", false}, {"delete", "DELETE", false}, {"head", "HEAD", true}};

void operation_free(void *data) {
    Operation *operation = data;
    g_free(operation->name);
    g_free(operation->description);
    g_free(operation->tool);
    g_free(operation->path);
    g_free(operation->defaults);
    g_array_unref(operation->headers);
    g_array_unref(operation->costs);
    pages_free(operation->pages);
    split_free(operation->split);
    g_free(operation);
}

// Returns the position after the {name}, {name:010} or {+name} at `brace`, or NULL if the placeholder is
// malformed.
static const char *skip_placeholder(const char *brace) {
    const char *name = brace + 1 + (brace[1] == '+');
    const char *cursor = name + strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.");
    if (cursor == name)
        return NULL;
    if (name == brace + 1 && g_str_has_prefix(cursor, ":0")) {
        size_t digits = strspn(cursor + 2, G_CSET_DIGITS);
        cursor += digits == 1 || digits == 2 ? 2 + digits : 0;
    }
    return *cursor == '}' ? cursor + 1 : NULL;
}

static const char *get_path_error(const char *path) {
    if (*path != '/')
        return "must be a path that starts with /; it is added to `url`, or to the `host` chosen";
    if (strpbrk(path, "?#"))
        return "must hold no ? or #; arguments become the query, and fixed ones go in `defaults`";
    if (strchr(path, ' ') || has_control_character(path))
        return "must hold no space or control character";
    if (strstr(path, "/:"))
        return "takes an argument as {name}, not :name";
    for (const char *cursor = strpbrk(path, "{}"); cursor; cursor = strpbrk(cursor, "{}"))
        if (*cursor == '}' || !(cursor = skip_placeholder(cursor)))
            return "takes arguments as {name}, {name:010} (padded with zeros) or {+name} (slashes kept)";
    return NULL;
}

static void read_tool(Fields *fields, Operation *operation) {
    const Provider *provider = operation->provider;
    char *tool = fields_read_string(fields, "tool");
    operation->tool = tool ? tool : g_strdup(operation->name);
    operation->method = "POST";
    operation->path = g_strdup("");
    operation->is_idempotent = provider->tools_are_idempotent;
    operation->is_idempotent_if_annotated =
        !provider->tools_are_non_idempotent && !fields_read_node(fields, "safe");
}

static void read_method(Fields *fields, Operation *operation) {
    int count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        if (!fields_read_node(fields, METHODS[i].key) || ++count > 1)
            continue;
        operation->method = METHODS[i].name;
        operation->is_idempotent = METHODS[i].is_idempotent;
        operation->is_path_unknown = is_declared_unknown(fields, METHODS[i].key);
        operation->path = operation->is_path_unknown ? g_strconcat("/", operation->name, NULL)
                                                     : fields_read_string(fields, METHODS[i].key);
        const char *reason = operation->path ? get_path_error(operation->path) : NULL;
        if (reason)
            fields_add_error(fields, METHODS[i].key, "`%s` %s", METHODS[i].key, reason);
    }
    if (count == 0 && operation->provider->mcp)
        read_tool(fields, operation);
    else if (fields_read_node(fields, "tool"))
        fields_add_error(fields, "tool", "`tool` needs the provider's `mcp`, and replaces the HTTP method");
    else if (count != 1)
        fields_add_error(
            fields, NULL,
            "an operation takes exactly one of `get`, `post`, `put`, `patch`, `delete` and `head`, "
            "as in {get: /v1/items}");
}

// `provider->bases` contains the main URL and then each non-null host, in order.
static const char *read_base(Fields *fields, const Provider *provider, const YamlNode *hosts) {
    g_autofree char *host = fields_read_string(fields, "host");
    if (!host)
        return provider->url;
    if (!check_entry_reference(fields, "host", "host", host, hosts) ||
        !yaml_has_value(yaml_get(hosts, host))) {
        if (yaml_get(hosts, host))
            fields_add_error(fields, "host", "this operation's host has no URL in `hosts`");
        return NULL;
    }
    guint index = 1;
    for (guint i = 0; !g_str_equal(yaml_get_key(hosts, i)->text, host); i++)
        index += yaml_has_value(yaml_get_item(hosts, i));
    // An invalid URL is missing from `bases`; the provider is then discarded.
    return index < g_strv_length(provider->bases) ? provider->bases[index] : NULL;
}

// A null removes an inherited default.
static char *read_defaults(Fields *fields, const char *inherited) {
    char *defaults = g_strdup(inherited);
    g_autofree char *overrides = fields_read_json(fields, "defaults");
    for (JsonCursor member = json_iterate(slice_from_string(overrides ? overrides : "{}"));
         json_next(&member);) {
        g_autofree char *name = json_to_text(member.key);
        GString *merged = g_string_new(NULL);
        json_write_with_member(merged, slice_from_string(defaults), name,
                               json_get_kind(member.value) == JSON_NULL ? slice_from_string("")
                                                                        : member.value);
        g_free(defaults);
        defaults = g_string_free(merged, false);
    }
    return defaults;
}

// `arguments` is only documentation, so it is validated here and config/describe.c reads it from the YAML.
static void check_arguments(Fields *parent) {
    Fields arguments = fields_open_into(parent->errors, fields_read_map(parent, "arguments"), "`arguments`");
    for (guint i = 0; i < yaml_get_count(arguments.map); i++) {
        const char *name = yaml_get_key(arguments.map, i)->text;
        if (yaml_get_item(arguments.map, i)->kind != YAML_MAP) {
            g_free(fields_read_string(&arguments, name));
            continue;
        }
        Fields argument = fields_open_into(parent->errors, fields_read_node(&arguments, name), "an argument");
        g_free(fields_read_string(&argument, "description"));
        fields_read_boolean(&argument, "required", false);
        fields_close(&argument, NULL);
    }
    fields_close(&arguments, NULL);
}

static bool is_operation_listed(const Operation *operation, char **list) {
    const char *const *names = (const char *const *)list;
    return names && (g_strv_contains(names, operation->name) ||
                     (operation->tool && g_strv_contains(names, operation->tool)));
}

static bool limit_covers_operation(const Limit *limit, const Operation *operation) {
    return !limit->operation_names || is_operation_listed(operation, limit->operation_names);
}

static void link_remote_jobs(Operation *operation) {
    const GPtrArray *jobs = operation->provider->remote_jobs;
    for (guint i = 0; i < jobs->len; i++) {
        const RemoteJob *job = jobs->pdata[i];
        if (is_operation_listed(operation, job->start))
            operation->started_job = job;
        else if (is_operation_listed(operation, job->poll))
            operation->polled_job = job;
    }
}

static bool has_unit_cost(const Limit *limit) {
    return limit->kind == LIMIT_CONCURRENT || limit->distinct;
}

static int64_t read_limit_cost(Fields *limit_fields, const Limit *limit, const Operation *operation,
                               int64_t default_cost) {
    if (!fields_read_node(limit_fields, limit->name))
        return default_cost;
    if (!limit_covers_operation(limit, operation))
        fields_add_error(limit_fields, limit->name, "the `only` of limit `%s` leaves this operation out",
                         limit->name);
    else if (has_unit_cost(limit))
        fields_add_error(limit_fields, limit->name,
                         "limit `%s` takes 1 from each call that it covers, and has no cost", limit->name);
    return fields_read_integer(limit_fields, limit->name, 0, MAX_QUOTA_UNITS, default_cost);
}

static int64_t read_required_balance(Fields *balance_fields, const Limit *limit) {
    if (fields_read_node(balance_fields, limit->name) && limit->kind != LIMIT_CREDITS)
        fields_add_error(balance_fields, limit->name, "`needs` goes only with a limit of `credits`");
    return fields_read_integer(balance_fields, limit->name, 0, MAX_QUOTA_UNITS, 0);
}

// Opens a mapping whose keys are names of limits.
static Fields open_limit_mapping(Fields *parent, const char *key, const char *title, const YamlNode *limits) {
    const YamlNode *node = fields_read_node(parent, key);
    Fields limit_fields =
        fields_open_into(parent->errors, node && node->kind == YAML_MAP ? node : NULL, title);
    for (guint i = 0; i < yaml_get_count(limit_fields.map); i++) {
        const char *name = yaml_get_key(limit_fields.map, i)->text;
        fields_read_node(&limit_fields, name);
        check_entry_reference(parent, key, "limit", name, limits);
    }
    return limit_fields;
}

// `fields` may be empty; `limits` is the provider's mapping of that name.
static GArray *read_costs(Fields *fields, Operation *operation, const YamlNode *limits) {
    GArray *costs = g_array_new(false, false, sizeof(Cost));
    Fields limit_fields = open_limit_mapping(fields, "cost", "`cost`", limits);
    Fields balance_fields = open_limit_mapping(fields, "needs", "`needs`", limits);
    if (!balance_fields.map && fields_read_node(fields, "needs"))
        fields_add_error(fields, "needs", "`needs` must name a balance, as in {credits: 1}");
    int64_t default_cost = limit_fields.map ? 1 : fields_read_integer(fields, "cost", 0, MAX_QUOTA_UNITS, 1);
    operation->is_free = default_cost == 0;
    for (guint i = 0; i < operation->provider->limits->len; i++) {
        const Limit *limit = g_ptr_array_index(operation->provider->limits, i);
        int64_t amount = read_limit_cost(&limit_fields, limit, operation, default_cost);
        int64_t required_balance = read_required_balance(&balance_fields, limit);
        amount = !limit_covers_operation(limit, operation) ? 0 : has_unit_cost(limit) ? 1 : amount;
        Cost cost = {limit, amount, MAX(amount, required_balance)};
        if (!cost.required_balance)
            continue;
        // A balance can be increased, but a window never admits more than its max.
        if (cost.amount > limit->max && limit->kind != LIMIT_CREDITS)
            fields_add_error(fields, "cost",
                             "a call that costs %" PRId64
                             " can never fit in limit `%s`, whose max is %" PRId64,
                             cost.amount, limit->name, limit->max);
        g_array_append_val(costs, cost);
    }
    fields_close(&balance_fields, NULL);
    fields_close(&limit_fields, NULL);
    return costs;
}

// A null removes the inherited `pages`.
static Pages *read_pages(Fields *fields, Pages *inherited) {
    const YamlNode *node = fields_read_node(fields, "pages");
    if (!node)
        return yaml_get(fields->map, "pages") ? NULL : pages_ref(inherited);
    Error *error = NULL;
    Pages *pages = pages_read(node, &error);
    fields_take_error(fields, error);
    return pages;
}

static void read_paging(Fields *fields, Operation *operation) {
    const YamlNode *split = fields_read_node(fields, "split");
    Error *error = NULL;
    operation->pages = read_pages(fields, operation->provider->pages);
    operation->split = split ? split_read(split, &error) : NULL;
    fields_take_error(fields, error);
}

Operation *operation_read(Fields *fields, const char *name, const Provider *provider,
                          const YamlNode *source) {
    static const char *const FORMATS[] = {
        [FORMAT_AUTO] = "auto", [FORMAT_JSON] = "json", [FORMAT_TEXT] = "text", NULL};
    const Operation *inherited = provider->fallback_operation;
    Operation *operation = g_new(Operation, 1);
    *operation = (Operation){.provider = provider, .name = g_strdup(name)};
    if (g_str_equal(name, FALLBACK_NAME))
        fields_add_error(fields, NULL,
                         "the name `" FALLBACK_NAME "` stands for calls through ration.http; choose another");
    read_method(fields, operation);
    operation->description = fields_read_string(fields, "description");
    check_arguments(fields);
    operation->base = read_base(fields, provider, yaml_get(source, "hosts"));
    operation->headers = headers_read(fields, inherited->headers);
    operation->defaults = read_defaults(fields, inherited->defaults);
    operation->costs = read_costs(fields, operation, yaml_get(source, "limits"));
    operation->refund_failure =
        fields_read_choice(fields, "refund", (const char *[]){"failure", NULL}, -1) == 0;
    operation->is_idempotent = fields_read_boolean(fields, "safe", operation->is_idempotent);
    operation->format = fields_read_choice(fields, "format", FORMATS, FORMAT_AUTO);
    operation->timeout = fields_read_duration(fields, "timeout", inherited->timeout);
    operation->cache = cache_policy_read(fields, provider, inherited->cache);
    link_remote_jobs(operation);
    read_paging(fields, operation);
    return operation;
}

static void read_operation(Fields *fields, const char *name, Provider *provider, const YamlNode *source) {
    g_ptr_array_add(provider->operations, operation_read(fields, name, provider, source));
}

static Operation *read_fallback_operation(Fields *parent, const Provider *provider) {
    Operation *fallback = g_new(Operation, 1);
    *fallback = (Operation){.provider = provider,
                            .name = g_strdup(FALLBACK_NAME),
                            .method = "GET",
                            .base = provider->url,
                            .path = g_strdup("/"),
                            .is_idempotent = true};
    fallback->headers = headers_read(parent, NULL);
    fallback->defaults = read_defaults(parent, "{}");
    fallback->timeout = fields_read_duration(parent, "timeout", DEFAULT_TIMEOUT);
    fallback->cache = cache_policy_read(parent, provider, NULL);
    Fields empty_fields = fields_open(NULL, "");
    fallback->costs = read_costs(&empty_fields, fallback, NULL);
    fields_close(&empty_fields, NULL);
    return fallback;
}

void operations_read(Fields *parent, Provider *provider) {
    provider->cache_policies = g_ptr_array_new_with_free_func(cache_policy_free);
    provider->fallback_operation = read_fallback_operation(parent, provider);
    provider->pages = read_pages(parent, NULL);
    provider->tools_are_idempotent = fields_read_boolean(parent, "safe", false);
    provider->tools_are_non_idempotent = !provider->tools_are_idempotent && fields_read_node(parent, "safe");
    if (fields_read_node(parent, "safe") && !fields_read_node(parent, "mcp"))
        fields_add_error(parent, "safe",
                         "here `safe` is about the tools of `mcp`; mark each operation instead");
    provider_init_tools(provider);
    provider->operations = g_ptr_array_new_with_free_func(operation_free);
    entries_read(parent, "operations", "an operation", read_operation, provider);
}
