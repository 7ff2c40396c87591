#include "config/describe.h"

#include <inttypes.h>

#include "base/text.h"
#include "config/parse/fields.h"
#include "format/json/scan.h"
#include "format/json/write.h"

static void append_period(GString *out, const Limit *limit) {
    static const struct {
        Duration span;
        const char *name;
    } PERIODS[] = {{SECOND, "second"}, {MINUTE, "minute"}, {HOUR, "hour"},
                   {DAY, "day"},       {7 * DAY, "week"},  {CALENDAR_MONTH, "month"}};
    for (size_t i = 0; limit->kind == LIMIT_CLOCK && i < G_N_ELEMENTS(PERIODS); i++) {
        if (PERIODS[i].span == limit->span) {
            g_string_append(out, PERIODS[i].name);
            return;
        }
    }
    if (limit->span % SECOND != 0)
        g_string_append_printf(out, "%g s", duration_to_seconds(limit->span));
    else
        g_string_append(out, duration_format(limit->span).text);
}

static void append_amount(GString *out, const Limit *limit) {

    if (limit->is_unknown)
        g_string_append(out, "a balance of ");
    else
        g_string_append_printf(out, "%" PRId64 " ", limit->max);
    if (limit->kind == LIMIT_CREDITS)
        g_string_append_printf(out, "credit%s", plural(limit->max));
    else if (!limit->distinct)
        g_string_append_printf(out, "call%s", plural(limit->max));
    else if (*limit->distinct == '@')
        g_string_append_printf(out, "machine%s", plural(limit->max));
    else
        g_string_append_printf(out, "distinct value%s of %s", plural(limit->max), limit->distinct);
}

// "20 calls per minute", "50 distinct values of day in any 1 h, only profile".
static void describe_limit(GString *out, const Limit *limit) {
    static const char *const SEPARATORS[] = {[LIMIT_CLOCK] = " per ",
                                             [LIMIT_ROLLING] = " in any ",
                                             [LIMIT_CREDITS] = "",
                                             [LIMIT_CONCURRENT] = " at a time"};
    append_amount(out, limit);
    g_string_append(out, SEPARATORS[limit->kind]);
    if (limit->span)
        append_period(out, limit);
    if (limit->zone || (limit->kind == LIMIT_CLOCK && limit->span >= DAY))
        g_string_append_printf(out, " (%s)", limit->zone ? g_time_zone_get_identifier(limit->zone) : "UTC");
    for (char **name = limit->operation_names; name && *name; name++)
        g_string_append_printf(out, "%s%s", name == limit->operation_names ? ", only " : " and ", *name);
    if (limit->across_accounts)
        g_string_append(out, ", across accounts");
    if (limit->is_shared)
        g_string_append(out, ", shared with others");
    if (limit->uses_rate_headers)
        g_string_append(out, ", or as the server says");
}

static void write_boolean(GString *json, const char *key, bool flag) {
    json_write_key(json, key);
    g_string_append(json, flag ? "true" : "false");
}

// Starts an object that is an item of an array.
static void begin_array_item(GString *json) {
    g_string_append(json, json->str[json->len - 1] == '[' ? "{" : ",{");
}

static void write_limit(GString *json, const Limit *limit) {
    static const char *const KINDS[] = {[LIMIT_CLOCK] = "clock",
                                        [LIMIT_ROLLING] = "rolling",
                                        [LIMIT_CREDITS] = "credits",
                                        [LIMIT_CONCURRENT] = "concurrent"};
    g_autoptr(GString) description = g_string_new(NULL);
    describe_limit(description, limit);
    begin_array_item(json);
    json_write_optional_text(json, "name", limit->name);
    json_write_optional_text(json, "kind", KINDS[limit->kind]);
    if (!limit->is_unknown)
        json_write_count(json, "max", limit->max, true);
    json_write_optional_text(json, "allows", description->str);
    g_string_append_c(json, '}');
}

static const char *get_raw_text(const YamlNode *map, const char *key) {
    const YamlNode *value = yaml_get(map, key);
    return yaml_has_value(value) ? value->text : NULL;
}

static bool is_declared_required(const YamlNode *declaration) {
    Fields fields = fields_open(declaration && declaration->kind == YAML_MAP ? declaration : NULL, "");
    bool is_required = fields_read_boolean(&fields, "required", false);
    fields_close(&fields, NULL);
    return is_required;
}

// Takes ownership of `name`. `declarations` is the operation's `arguments` mapping.
static void write_argument(GString *json, GHashTable *seen, char *name, const YamlNode *declarations,
                           bool is_required) {
    if (!g_hash_table_add(seen, name))
        return;
    const YamlNode *declaration = yaml_get(declarations, name);
    begin_array_item(json);
    json_write_optional_text(json, "name", name);
    write_boolean(json, "required", is_required);
    json_write_optional_text(json, "description",
                             declaration && declaration->kind == YAML_MAP
                                 ? get_raw_text(declaration, "description")
                                 : get_raw_text(declarations, name));
    g_string_append_c(json, '}');
}

// Writes the path's arguments, then those in `declarations`, then the others that have a default.
static void write_arguments(GString *json, const Operation *operation, const YamlNode *declarations) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Slice defaults = slice_from_string(operation->defaults), value;
    json_write_key(json, "arguments");
    g_string_append_c(json, '[');
    for (const char *cursor = strchr(operation->path, '{'); cursor; cursor = strchr(cursor, '{')) {
        cursor += strspn(cursor, "{+");
        char *name = g_strndup(cursor, strcspn(cursor, ":}"));
        write_argument(json, seen, name, declarations, !json_get_member(defaults, name, &value));
    }
    for (guint i = 0; i < yaml_get_count(declarations); i++) {
        const char *name = yaml_get_key(declarations, i)->text;
        if (yaml_has_value(yaml_get_item(declarations, i)))
            write_argument(json, seen, g_strdup(name), declarations,
                           is_declared_required(yaml_get_item(declarations, i)) &&
                               !json_get_member(defaults, name, &value));
    }
    for (JsonCursor member = json_iterate(defaults); json_next(&member);)
        write_argument(json, seen, json_to_text(member.key), declarations, false);
    g_string_append_c(json, ']');
}

static bool contains_string(Slice array, const char *text) {
    for (JsonCursor item = json_iterate(array); json_next(&item);)
        if (json_string_is(item.value, text))
            return true;
    return false;
}

static void write_tool_arguments(GString *json, const Operation *operation, Slice tool) {
    Slice properties = slice_from_string("{}"), required = slice_from_string("[]"), value;
    json_find(tool, "inputSchema.properties", &properties);
    json_find(tool, "inputSchema.required", &required);
    json_write_key(json, "arguments");
    g_string_append_c(json, '[');
    for (JsonCursor property = json_iterate(properties); property.in_object && json_next(&property);) {
        g_autofree char *name = json_to_text(property.key);
        begin_array_item(json);
        json_write_optional_text(json, "name", name);
        write_boolean(json, "required",
                      contains_string(required, name) &&
                          !json_get_member(slice_from_string(operation->defaults), name, &value));
        json_write_copy(json, "type", property.value, "type");
        json_write_copy(json, "enum", property.value, "enum");
        json_write_copy(json, "description", property.value, "description");
        g_string_append_c(json, '}');
    }
    g_string_append_c(json, ']');
}

static void write_costs(GString *json, const Operation *operation) {
    json_write_key(json, "cost");
    g_string_append_c(json, '{');
    for (guint i = 0; i < operation->costs->len; i++) {
        const Cost *cost = &g_array_index(operation->costs, Cost, i);
        json_write_count(json, cost->limit->name, cost->amount, true);
    }
    g_string_append_c(json, '}');
}

// `tool` is the server's definition, or empty.
static void write_operation(GString *json, const Operation *operation, const YamlNode *source, Slice tool) {
    g_autofree char *method_key = g_ascii_strdown(operation->method, -1);
    begin_array_item(json);
    json_write_optional_text(json, "name", operation->name);
    json_write_optional_text(json, "description", get_raw_text(source, "description"));
    if (tool.length && !get_raw_text(source, "description"))
        json_write_copy(json, "description", tool, "description");
    json_write_optional_text(json, "tool", operation->tool);
    json_write_optional_text(json, "method", operation->method);
    json_write_optional_text(json, "host", get_raw_text(source, "host"));
    json_write_optional_text(json, "path", get_raw_text(source, method_key));
    if (tool.length)
        write_tool_arguments(json, operation, tool);
    else
        write_arguments(json, operation, yaml_get(source, "arguments"));
    write_costs(json, operation);
    write_boolean(json, "safe", tool.length ? tool_is_idempotent(operation, tool) : operation->is_idempotent);
    write_boolean(json, "paged", operation->pages || operation->split);
    g_string_append_c(json, '}');
}

static Slice find_tool_definition(const Operation *operation, Slice tools) {
    Slice name;
    for (JsonCursor tool = json_iterate(tools); operation->tool && json_next(&tool);)
        if (json_get_member(tool.value, "name", &name) && json_string_is(name, operation->tool))
            return tool.value;
    return (Slice){0};
}

static void write_operations(GString *json, const Provider *provider, const YamlNode *entries, Slice tools) {
    for (guint i = 0; i < provider->operations->len; i++) {
        const Operation *operation = g_ptr_array_index(provider->operations, i);
        write_operation(json, operation, yaml_get(entries, operation->name),
                        find_tool_definition(operation, tools));
    }
    for (JsonCursor tool = json_iterate(tools); json_next(&tool);) {
        g_autofree char *name = json_get_text_at(tool.value, "name");
        const Operation *operation = name ? provider_get_tool(provider, name) : NULL;
        if (operation && !provider_get_operation(provider, operation->name))
            write_operation(json, operation, NULL, tool.value);
    }
}

static void write_hosts(GString *json, const YamlNode *hosts) {
    json_write_key(json, "hosts");
    g_string_append_c(json, '{');
    for (guint i = 0; i < yaml_get_count(hosts); i++)
        json_write_optional_text(json, yaml_get_key(hosts, i)->text,
                                 get_raw_text(hosts, yaml_get_key(hosts, i)->text));
    g_string_append_c(json, '}');
}

static void write_assumed(GString *json, const AssumedName *names) {
    if (!names->key)
        return;
    json_write_key(json, "assumed");
    g_string_append_c(json, '{');
    for (const AssumedName *item = names; item->key; item++)
        json_write_optional_text(json, item->key, item->name);
    g_string_append_c(json, '}');
}

void describe_provider(GString *json, Config *config, const Provider *provider) {
    describe_provider_with_tools(json, config, provider, slice_from_string("[]"));
}

void describe_provider_with_tools(GString *json, Config *config, const Provider *provider, Slice tools) {
    static const char *const AUTH_KINDS[] = {
        [AUTH_NONE] = "none",   [AUTH_BEARER] = "bearer", [AUTH_HEADER] = "header",
        [AUTH_QUERY] = "query", [AUTH_BASIC] = "basic",   [AUTH_OAUTH] = "oauth"};
    const YamlNode *source = config_get_provider_source(config, provider->name);
    g_string_append_c(json, '{');
    json_write_optional_text(json, "name", provider->name);
    json_write_optional_text(json, "description", get_raw_text(source, "description"));
    json_write_optional_text(json, "url", get_raw_text(source, "url"));
    json_write_optional_text(json, "mcp", get_raw_text(source, "mcp"));
    write_hosts(json, yaml_get(source, "hosts"));
    json_write_optional_text(json, "account", provider->account);
    json_write_optional_text(json, "auth", AUTH_KINDS[provider->auth.kind]);
    write_assumed(json, provider->assumed);
    json_write_key(json, "limits");
    g_string_append_c(json, '[');
    for (guint i = 0; i < provider->limits->len; i++)
        write_limit(json, g_ptr_array_index(provider->limits, i));
    g_string_append(json, "],\"operations\":[");
    write_operations(json, provider, yaml_get(source, "operations"), tools);
    g_string_append(json, "]}");
}

void describe_providers(GString *json, Config *config) {
    g_auto(GStrv) names = config_get_provider_names(config);
    g_string_append_c(json, '[');
    for (char **name = names; *name; name++) {
        g_autoptr(Error) error = NULL;
        const Provider *provider = config_get_provider(config, *name, &error);
        g_string_append(json, name == names ? "" : ",");
        if (provider) {
            describe_provider(json, config, provider);
            continue;
        }
        g_string_append_c(json, '{');
        json_write_optional_text(json, "name", *name);
        json_write_optional_text(json, "problem", error->message);
        g_string_append_c(json, '}');
    }
    g_string_append_c(json, ']');
}
