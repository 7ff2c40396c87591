// `ration call`: makes one call without a Lua VM, and writes the response data to the output.
#include "cli/arguments.h"
#include "cli/blocking_client.h"
#include "cli/execution.h"
#include "cli/interrupt.h"
#include "engine/mcp/cached_tools.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "paging/pager.h"

static bool call_once(BlockingClient *client, const CallRequest *request, GString *result, Error **error) {
    Log *log = client->app->context->log;
    g_autoptr(GString) next_page = g_string_new(NULL);
    const Response *response = blocking_client_call(client, request, error);
    if (!response)
        return false;
    // A paging error is only a warning: the response is paid for, and the user needs it to correct `pages`.
    g_autoptr(Error) paging_error = NULL;
    if (!pages_write_next_token(request->operation, request->arguments, response, next_page, &paging_error))
        log_line(log, "warning: more pages may follow: %s", paging_error->message);
    if (response->is_json)
        slice_append(result, response->data);
    else
        json_write_string(result, response->data);
    if (response->is_trimmed)
        log_line(log, "note: the response was truncated; --offset %zu continues it", response->next_offset);
    if (next_page->len)
        log_line(log, "note: more pages follow; --all gets them");
    return true;
}

// Concatenates `page` to `result`. Both are JSON arrays, or both are JSON strings.
static void append_page(GString *result, Slice page) {
    JsonCursor rows = json_iterate(page);
    bool is_array = json_get_kind(page) == JSON_ARRAY;
    if (is_array && !json_next(&rows))
        return;
    if (result->len == 0) {
        slice_append(result, page);
        return;
    }
    g_string_append(g_string_truncate(result, result->len - 1), is_array ? "," : "");
    slice_append(result, (Slice){page.data + 1, page.length - 1});
}

static bool call_all_pages(BlockingClient *client, const CallRequest *first_request, GString *result,
                           Error **error) {
    Pager *pager = pager_new(first_request->operation, first_request->arguments, &first_request->trim,
                             client->app->execution->run->started_at, error);
    if (!pager)
        return false;
    bool ok = true;
    for (CallRequest request = {0}; ok && pager_get_next_request(pager, &request);) {
        Slice page;
        request.timeout = first_request->timeout;
        const Response *response = blocking_client_call(client, &request, error);
        ok = response && pager_accept_response(pager, response, &page, error);
        if (ok && json_get_kind(page) == JSON_NULL)
            continue;
        if (ok && result->len && result->str[0] != page.data[0])
            ok = fail(error, ERROR_BAD_RESPONSE, "the pages are a mix of rows and text");
        if (ok)
            append_page(result, page);
    }
    if (result->len == 0)
        g_string_assign(result, "[]");
    pager_free(pager);
    return ok;
}

static const Operation *find_operation(Config *config, char **names, Error **error) {
    const Provider *provider = config_get_provider(config, names[0], error);
    const Operation *operation = provider ? provider_get_operation_or_tool(provider, names[1]) : NULL;
    if (provider && !operation)
        error_propagate(error,
                        provider_create_unknown_operation_error(provider, names[1], ERROR_INVALID_CONFIG));
    return operation;
}

// Prefers a stored tool list of any age, so that a cached call does not need the server.
static ToolList *load_tools(BlockingClient *client, const Operation *operation, Error **error) {
    ToolList *stored = tools_load_cached(client->app->store, operation->provider);
    if (stored && tool_list_find(stored, operation->tool))
        return stored;
    g_clear_pointer(&stored, tool_list_free);
    CallRequest request = {.operation = operation->provider->tool_list, .refresh = true};
    const Response *response = blocking_client_call(client, &request, error);
    return response ? tool_list_new(response->body, false) : NULL;
}

static bool apply_tool_schema(BlockingClient *client, const Operation *operation, const char *const *pairs,
                              GString *object, Error **error) {
    if (!operation->tool || !*pairs)
        return true;
    g_autoptr(ToolList) tools = load_tools(client, operation, error);
    const Tool *tool = tools ? tool_list_find(tools, operation->tool) : NULL;
    return tools && (!tool || arguments_write_json(object, pairs, tool->schema, error));
}

static ExitStatus call_and_print(App *app, CallRequest request, const char *const *pairs, bool all,
                                 OutputFormat format) {
    g_autoptr(Error) error = NULL;
    g_autoptr(GString) arguments = g_string_new(NULL);
    g_autoptr(GString) result = g_string_new(NULL);
    if (!arguments_write_json(arguments, pairs, (Slice){0}, &error))
        return command_fail(error);
    BlockingClient client = blocking_client_open(app);
    bool ok = apply_tool_schema(&client, request.operation, pairs, arguments, &error);
    request.arguments = slice_from_buffer(arguments);
    ok = ok && (all ? call_all_pages : call_once)(&client, &request, result, &error);
    blocking_client_close(&client);
    if (interrupts_get_count())
        return workflow_report_interrupt(app);
    OutputStyle style = {.format = format, .columns = request.trim.fields};
    return ok ? workflow_print_result(app, slice_from_buffer(result), style) : workflow_fail(app, error);
}

typedef struct {
    gboolean all;
    char *select, *fields, *max_rows, *max_bytes, *offset, *timeout, *download;
    GStrv field_list;
} CallFlags;

static void call_flags_clear(CallFlags *flags) {
    g_free(flags->select);
    g_free(flags->fields);
    g_free(flags->max_rows);
    g_free(flags->max_bytes);
    g_free(flags->offset);
    g_free(flags->timeout);
    g_free(flags->download);
    g_strfreev(flags->field_list);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallFlags, call_flags_clear)

static bool parse_count(const char *flag, const char *text, int min_count, size_t *out, Error **error) {
    guint64 count = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, min_count, G_MAXSSIZE, &count, NULL))
        return fail(error, ERROR_INVALID_CONFIG, "%s takes a whole number, %d or more, not \"%s\"", flag,
                    min_count, text);
    *out = count;
    return true;
}

static bool parse_flags(CallFlags *flags, CallRequest *request, Error **error) {
    TrimOptions *trim = &request->trim;
    flags->field_list = flags->fields ? g_strsplit(flags->fields, ",", -1) : NULL;
    for (char **field = flags->field_list; field && *field; field++)
        g_strstrip(*field);
    trim->fields = (const char *const *)flags->field_list;
    trim->select = flags->select;
    request->download = flags->download;
    if (flags->download && flags->all)
        return fail(error, ERROR_INVALID_CONFIG,
                    "--download saves one response, so it cannot be used with --all");
    if (flags->timeout && !duration_parse(flags->timeout, &request->timeout))
        return fail(error, ERROR_INVALID_CONFIG, "--timeout takes a duration such as 30s, not \"%s\"",
                    flags->timeout);
    return parse_count("--max-rows", flags->max_rows, 1, &trim->max_rows, error) &&
           parse_count("--max-bytes", flags->max_bytes, 1, &trim->max_bytes, error) &&
           parse_count("--offset", flags->offset, 0, &trim->offset, error);
}

static ExitStatus execute_call_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(RunOptions) options = {0};
    g_auto(CallFlags) flags = {0};
    const GOptionEntry command_options[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &flags.all, "Follow every page, and print the rows of all", NULL},
        {"select", 0, 0, G_OPTION_ARG_STRING, &flags.select, "Print only what is at this dotted path",
         "PATH"},
        {"fields", 0, 0, G_OPTION_ARG_STRING, &flags.fields, "Keep only these fields of each row", "A,B"},
        {"max-rows", 0, 0, G_OPTION_ARG_STRING, &flags.max_rows, "Print N rows at most", "N"},
        {"max-bytes", 0, 0, G_OPTION_ARG_STRING, &flags.max_bytes, "Print the rows that fit in N bytes", "N"},
        {"offset", 0, 0, G_OPTION_ARG_STRING, &flags.offset, "Skip N rows", "N"},
        {"timeout", 0, 0, G_OPTION_ARG_STRING, &flags.timeout, "Give each attempt this long", "DURATION"},
        {"download", 0, 0, G_OPTION_ARG_FILENAME, &flags.download,
         "Save the response as FILE, unless that exists", "FILE"},
        {0},
    };
    CallRequest request = {0};
    g_auto(GStrv) operands =
        run_options_parse(command, arguments, command_options, 2, G_MAXUINT, &options, &error);
    if (!operands || !pairs_check((const char *const *)operands + 2, &error) ||
        !parse_flags(&flags, &request, &error))
        return command_fail(error);

    g_autofree char *name = g_strjoin(" ", operands[0], operands[1], NULL);
    RunTarget target = {name, .is_call = true, .params = (const char *const *)operands + 2};
    g_autoptr(Execution) execution = execution_open(command, &options, target, &error);
    if (!execution)
        return command_fail(error);
    if (!(request.operation = find_operation(execution->app->config, operands, &error))) {
        execution_record_failure(execution, error);
        return execution_end(execution, command_fail(error));
    }
    return execution_end(execution,
                         call_and_print(execution->app, request, target.params, flags.all, options.format));
}

const Command call_command = {
    .name = "call",
    .operands = "PROVIDER OPERATION [NAME=VALUE]...",
    .summary = "Make one call, within the provider's limits",
    .details = "A value is text, unless it is true, false, null or a number as JSON spells it.\n"
               "An MCP tool's schema decides instead, and where it wants a list, commas make one.\n"
               "NAME:=JSON gives any other value, such as a list.\n\n"
               "Example:\n"
               "  ration call acme filings form=10-K --all --fields date,title",
    .run = execute_call_command,
};
