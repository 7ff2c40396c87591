// `ration providers`. The human-readable output is derived from the JSON that --json prints.
#include "base/text.h"
#include "cli/blocking_client.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/output/output.h"
#include "config/describe.h"
#include "engine/mcp/cached_tools.h"
#include "format/json/scan.h"
#include "format/json/write.h"

// Returns an empty JSON string if the member is absent.
static Slice get_member(Slice object, const char *name) {
    Slice value;
    return json_get_member(object, name, &value) ? value : slice_from_string("\"\"");
}

static void append_member(GString *out, const char *prefix, Slice object, const char *name) {
    // A tool's description can be very long, so only the first line is printed.
    g_autofree char *text = json_to_text(get_member(object, name));
    g_strstrip(text);
    text_append_printable(g_string_append(out, prefix), (Slice){text, strcspn(text, "\r\n")});
}

// Appends the first limit and the number of further limits.
static void append_limits_summary(GString *out, Slice provider) {
    Slice limits;
    size_t count = 0;
    if (json_get_member(provider, "limits", &limits))
        for (JsonCursor limit = json_iterate(limits); json_next(&limit);)
            if (count++ == 0)
                append_member(out, "", limit.value, "allows");
    if (count > 1)
        g_string_append_printf(out, " (and %zu more)", count - 1);
}

static void write_summary_row(GString *rows, Slice provider) {
    g_autoptr(GString) description = g_string_new(NULL);
    g_autoptr(GString) limits = g_string_new(NULL);
    append_member(description, "", provider, "problem");
    append_member(description, "", provider, "description");
    if (description->len == 0)
        append_member(description, "", provider, "url");
    if (description->len == 0)
        append_member(description, "", provider, "mcp");
    append_limits_summary(limits, provider);
    g_string_append_printf(rows, "{\"provider\":%.*s,\"about\":", SLICE_ARGS(get_member(provider, "name")));
    json_write_string(rows, slice_from_buffer(description));
    json_write_key(rows, "limits");
    json_write_string(rows, slice_from_buffer(limits));
    g_string_append_c(rows, '}');
}

static void write_summary(GString *rows, Slice providers) {
    g_string_append_c(rows, '[');
    for (JsonCursor provider = json_iterate(providers); json_next(&provider);) {
        g_string_append(rows, rows->len > 1 ? "," : "");
        write_summary_row(rows, provider.value);
    }
    g_string_append_c(rows, ']');
}

static bool is_member_true(Slice object, const char *name) {
    return json_get_kind(get_member(object, name)) == JSON_TRUE;
}

// "  concept { cik, taxonomy?, tag }"
static void append_signature(GString *out, Slice operation) {
    append_member(out, "\n  ", operation, "name");
    const char *prefix = " { ";
    for (JsonCursor argument = json_iterate(get_member(operation, "arguments")); json_next(&argument);
         prefix = ", ") {
        append_member(out, prefix, argument.value, "name");
        g_string_append(out, is_member_true(argument.value, "required") ? "" : "?");
    }
    g_string_append(out, *prefix == ',' ? " }\n" : " {}\n");
}

static void append_cost(GString *out, Slice operation) {
    size_t start = out->len;
    for (JsonCursor cost = json_iterate(get_member(operation, "cost")); json_next(&cost);) {
        g_string_append_printf(out, "%s%.*s of ", out->len == start ? "costs " : ", ",
                               SLICE_ARGS(cost.value));
        json_append_text(out, cost.key);
    }
    g_string_append(out, out->len == start ? "free" : "");
}

static void append_operation(GString *out, Slice operation) {
    Slice unused;
    append_signature(out, operation);
    if (json_get_member(operation, "description", &unused)) {
        append_member(out, "      ", operation, "description");
        g_string_append_c(out, '\n');
    }
    if (json_get_member(operation, "tool", &unused)) {
        append_member(out, "      tool ", operation, "tool");
    } else {
        append_member(out, "      ", operation, "method");
        append_member(out, " ", operation, "path");
        g_string_append(out, json_string_is(get_member(operation, "path"), "unknown")
                                 ? " path, to be set in ration.yaml"
                                 : "");
    }
    append_member(out, json_get_member(operation, "host", &unused) ? " on " : "", operation, "host");
    g_string_append(out, "; ");
    append_cost(out, operation);
    g_string_append(out, is_member_true(operation, "paged") ? "; has pages" : "");
    g_string_append(out, is_member_true(operation, "safe") ? "\n" : "; never sent twice\n");
}

static void append_details(GString *out, Slice provider) {
    Slice unused;
    append_member(out, "", provider, "name");
    append_member(out, json_get_member(provider, "description", &unused) ? ": " : "", provider,
                  "description");
    append_member(out, json_get_member(provider, "url", &unused) ? "\n  url: " : "", provider, "url");
    bool has_tools = json_get_member(provider, "mcp", &unused);
    append_member(out, has_tools ? "\n  mcp: " : "", provider, "mcp");
    for (JsonCursor host = json_iterate(get_member(provider, "hosts")); json_next(&host);) {
        json_append_text(g_string_append(out, "\n  host "), host.key);
        json_append_text(g_string_append(out, ": "), host.value);
    }
    append_member(out, "\n  account: ", provider, "account");
    append_member(out, "\n  auth: ", provider, "auth");
    g_string_append(out, slice_equal_string(get_member(provider, "limits"), "[]") ? "\n\nNo limits"
                                                                                  : "\n\nLimits");
    for (JsonCursor limit = json_iterate(get_member(provider, "limits")); json_next(&limit);) {
        append_member(out, "\n  ", limit.value, "name");
        append_member(out, ": ", limit.value, "allows");
    }
    g_string_append(out,
                    has_tools ? "\n\nOperations (? may be left out)"
                    : slice_equal_string(get_member(provider, "operations"), "[]")
                        ? "\n\nNo operations; call it with ration.http"
                        : "\n\nOperations (? has a default; other arguments go in the query or the body)");
    for (JsonCursor operation = json_iterate(get_member(provider, "operations")); json_next(&operation);)
        append_operation(out, operation.value);
    if (json_get_member(provider, "assumed", &unused))
        g_string_append(out, "\nAssumed names (not published; correct them under `assumed` in ration.yaml)");
    for (JsonCursor name = json_iterate(get_member(provider, "assumed")); json_next(&name);) {
        json_append_text(g_string_append(out, "\n  "), name.key);
        json_append_text(g_string_append(out, ": "), name.value);
    }
}

// `description` is one provider or an array of them.
static bool print_as_text(Slice description, Error **error) {
    g_autoptr(GString) json = g_string_new(NULL);
    if (json_get_kind(description) == JSON_ARRAY) {
        write_summary(json, description);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        append_details(text, description);
        json_write_string(json, slice_from_buffer(text));
    }
    return output_print(slice_from_buffer(json), (OutputStyle){.format = OUTPUT_TABLE}, error);
}

// Sets `tools` to the stored tool list. Fetches the list from the server if `refreshes` is set or no
// operation is known, and keeps the stored list if that fails.
static void list_tools(App *app, const Provider *provider, bool refreshes, GString *tools) {
    g_autoptr(Error) error = NULL;
    BlockingClient client = blocking_client_open(app);
    CallRequest request = {.operation = provider->tool_list, .refresh = true};
    tools_write_cached_json(app->store, provider, tools);
    bool has_nothing_to_show = !provider->operations->len && g_str_equal(tools->str, "[]");
    const Response *response =
        refreshes || has_nothing_to_show ? blocking_client_call(&client, &request, &error) : NULL;
    if (response)
        slice_append(g_string_truncate(tools, 0), response->body);
    blocking_client_close(&client);
    if (error)
        log_line(app->context->log, "warning: %s, since the server gave no list: %s",
                 g_str_equal(tools->str, "[]") ? "tools may be missing" : "these tools may be out of date",
                 error->message);
}

static bool write_description_with_tools(GString *json, const char *name, AppOptions options, Error **error) {
    g_autoptr(App) app = app_open(options, error);
    const Provider *provider = app ? config_get_provider(app->config, name, error) : NULL;
    if (!provider)
        return false;
    g_autoptr(GString) tools = g_string_new(NULL);
    list_tools(app, provider, options.engine.refresh, tools);
    describe_provider_with_tools(json, app->config, provider, slice_from_buffer(tools));
    return !interrupts_get_count() || fail(error, ERROR_CANCELLED, "interrupted");
}

// A NULL `name` selects all providers.
static bool write_description(GString *json, const char *name, AppOptions options, Error **error) {
    g_autoptr(Config) config = config_load(options.config_file, error);
    bool has_url = config && name && config_get_provider(config, name, NULL);
    if (config)
        config_use_built_in_placeholder_urls(config);
    const Provider *provider = config && name ? config_get_provider(config, name, error) : NULL;
    if (has_url && provider->mcp)
        return write_description_with_tools(json, name, options, error);
    if (provider)
        describe_provider(json, config, provider);
    else if (config && !name)
        describe_providers(json, config);
    return json->len;
}

static bool print_description(Slice description, bool as_json, Error **error) {
    return as_json ? output_print(description, (OutputStyle){.format = OUTPUT_JSON}, error)
                   : print_as_text(description, error);
}

static ExitStatus execute_providers_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL;
    gboolean as_json = false, refresh = false;
    const GOptionEntry options[] = {
        JSON_OPTION(&as_json),
        {"refresh", 0, 0, G_OPTION_ARG_NONE, &refresh, "Ask an MCP server for its tools, which is free",
         NULL},
        CONFIG_OPTION(&config_file),
        {0},
    };
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 1, &error);
    g_autoptr(GString) json = g_string_new(NULL);
    AppOptions app = {config_file, .engine = {.disables_retries = true, .refresh = refresh}};
    bool ok = operands && write_description(json, operands[0], app, &error) &&
              print_description(slice_from_buffer(json), as_json, &error);
    return ok ? EXIT_DONE : command_fail(error);
}

const Command providers_command = {
    .name = "providers",
    .operands = "[PROVIDER]",
    .summary = "List the providers, or show one's limits and operations",
    .details = "It needs no key and shows none. It asks an MCP server only if nothing is known of its tools.",
    .run = execute_providers_command,
};
