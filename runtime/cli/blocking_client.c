#include "cli/blocking_client.h"

#include "cli/interrupt.h"

BlockingClient blocking_client_open(App *app) {
    interrupts_install_handlers(app->loop, NULL, NULL);
    return (BlockingClient){.app = app, .progress = progress_new(app)};
}

void blocking_client_close(BlockingClient *client) {
    interrupts_restore_handlers();
    g_clear_pointer(&client->call, call_free);
    progress_free(client->progress);
}

static void on_call_finished(void *is_finished) {
    *(bool *)is_finished = true;
}

const Response *blocking_client_call(BlockingClient *client, const CallRequest *request, Error **error) {
    bool is_finished = false;
    Call *call = call_start(client->app->engine, request, on_call_finished, &is_finished);
    g_clear_pointer(&client->call, call_free);
    client->call = call;
    while (!is_finished && interrupts_get_count() < 2) {
        if (interrupts_get_count())
            call_stop(call);
        progress_show(client->progress, 0);
        engine_run_once(client->app->engine, true);
    }
    if (interrupts_get_count())
        fail(error, ERROR_CANCELLED, "interrupted");
    else if (call_get_error(call))
        error_propagate(error, error_copy(call_get_error(call)));
    else
        return call_get_response(call);
    return NULL;
}
