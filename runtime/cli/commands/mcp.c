// ration mcp: serves the workflows under `tools` on stdin and stdout. They run in child processes, which have
// neither stream, so nothing that a script does can disturb the protocol.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/app.h"
#include "cli/command.h"
#include "net/stop_signals.h"
#include "scheduler/worker/tool_executor.h"
#include "scheduler/worker/worker_process.h"

// How long running tool calls may continue after stdin ends.
#define SHUTDOWN_TIMEOUT (5 * SECOND)

typedef struct {
    Loop *loop;
    McpService *service;
    uv_poll_t *input; // NULL for a file, which is always ready
    Timer shutdown_timer;
    bool has_input_ended;
    bool must_stop;
} StdioServer;

static void send_line(G_GNUC_UNUSED void *executor, Slice line) {
    fwrite(line.data, 1, line.length, stdout);
    fflush(stdout);
}

static void on_shutdown_timeout(void *server) {
    ((StdioServer *)server)->must_stop = true;
}

static void end_input(StdioServer *server) {
    server->has_input_ended = true;
    g_clear_pointer(&server->input, loop_close_handle);
    timer_start(&server->shutdown_timer, server->loop, SHUTDOWN_TIMEOUT);
}

static void read_input(StdioServer *server) {
    char bytes[64 << 10];
    ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);
    if (length > 0) {
        mcp_service_feed(server->service, (Slice){bytes, (size_t)length});
    } else if (length == 0 || errno != EINTR) {
        mcp_service_feed(server->service, slice_from_string("\n"));
        end_input(server);
    }
}

static void on_input(uv_poll_t *input, int status, G_GNUC_UNUSED int events) {
    if (status == 0)
        read_input(input->data);
    else
        end_input(input->data);
}

static void watch_input(StdioServer *server) {
    g_autofree uv_poll_t *input = g_new(uv_poll_t, 1);
    if (uv_poll_init(loop_get_uv(server->loop), input, STDIN_FILENO) != 0)
        return;
    // libuv has made it non-blocking, and with it stdout if the two are one socket or terminal.
    fcntl(STDIN_FILENO, F_SETFL, fcntl(STDIN_FILENO, F_GETFL) & ~O_NONBLOCK);
    input->data = server;
    uv_poll_start(input, UV_READABLE, on_input);
    server->input = g_steal_pointer(&input);
}

static void serve_tools(const App *app, const GPtrArray *tools) {
    ToolExecutor *executor = tool_executor_new(app->context, app->loop, app->store, app->config);
    StdioServer server = {app->loop,
                          mcp_service_new(tools, (McpServiceHost){tool_executor_submit, tool_executor_cancel,
                                                                  send_line, executor}),
                          .shutdown_timer = {.callback = on_shutdown_timeout, .data = &server}};
    g_autoptr(StopSignals) signals = stop_signals_new(app->loop);
    watch_input(&server);
    loop_inhibit_time_skip(app->loop); // the client and the child processes run in real time
    while (!server.has_input_ended || !tool_executor_is_idle(executor)) {
        bool reads_file = !server.input && !server.has_input_ended;
        loop_poll(app->loop, !reads_file);
        if (reads_file)
            read_input(&server);
        if (server.must_stop || stop_signals_get_count(signals) || ferror(stdout)) {
            end_input(&server);
            tool_executor_cancel_all(executor);
        }
        tool_executor_poll(executor);
    }
    loop_allow_time_skip(app->loop);
    timer_stop(&server.shutdown_timer);
    mcp_service_free(server.service);
    tool_executor_free(executor);
}

static GPtrArray *read_tools(const App *app, Error **error) {
    g_autoptr(GPtrArray) errors = error_list_new();
    g_autoptr(GPtrArray) tools = tool_executor_validate_tools(app->config, errors);
    if (errors->len)
        error_propagate(error, g_ptr_array_steal_index(errors, 0));
    else if (!tools->len)
        fail(error, ERROR_INVALID_CONFIG,
             "there are no tools; they go under `tools:` in ration.yaml, which --config names");
    else
        return g_steal_pointer(&tools);
    return NULL;
}

static ExitStatus execute_mcp_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL;
    const GOptionEntry options[] = {CONFIG_OPTION(&config_file), {0}};
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 0, &error);
    g_autoptr(App) app =
        operands
            ? app_open((AppOptions){config_file, .waits_for_store = true, .engine = ENGINE_DEFAULTS}, &error)
            : NULL;
    g_autoptr(GPtrArray) tools = app ? read_tools(app, &error) : NULL;
    if (!tools)
        return command_fail(error);
    worker_process_register_secrets(app->context, app->config);
    for (guint i = 0; i < tools->len; i++)
        worker_process_register_secret_params(app->context,
                                              ((const WorkflowTool *)tools->pdata[i])->fixed_params);
    if (isatty(STDIN_FILENO))
        log_line(app->context->log, "Waiting for an MCP client's messages. Ctrl-D stops.");
    serve_tools(app, tools);
    return EXIT_DONE;
}

const Command mcp_command = {
    .name = "mcp",
    .operands = "",
    .summary = "Serve workflows to an assistant, as MCP tools",
    .details = "It speaks on stdin and stdout, and serves the workflows under `tools:` in ration.yaml.\n"
               "Have the client start: ration mcp --config /whole/path/to/ration.yaml",
    .run = execute_mcp_command,
};
