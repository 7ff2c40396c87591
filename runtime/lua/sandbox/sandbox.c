#include "lua/sandbox/sandbox.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/system/memory.h"
#include "lua/sandbox/sandbox_host.h"

typedef struct {
    _Atomic int64_t request_count;
    _Atomic int64_t throttled_count;
} Counters;

struct Sandbox {
    const Clock *clock;
    SandboxHost *host;
    Counters *counters; // one for each mock
    Clock *real_clock;  // for `loop`: only a workflow's loop may skip time
    Loop *loop;
    Listener *listener;
    uv_async_t stop;
    GThread *thread;
};

// Returns the index of the mock called `name`, or -1.
static int find_mock_index(const Sandbox *sandbox, Slice name) {
    const char *const *names = sandbox_get_mock_names(sandbox);
    for (int i = 0; names[i]; i++)
        if (slice_equal_string(name, names[i]))
            return i;
    return -1;
}

static void on_request(void *data, const ListenerRequest *request, ListenerResponse *response) {
    Sandbox *sandbox = data;
    const char *name = request->path + strspn(request->path, "/");
    const char *subpath = strchrnul(name, '/');
    int mock_index = find_mock_index(sandbox, (Slice){name, (size_t)(subpath - name)});
    if (mock_index < 0) {
        listener_set_text_response(response, 404,
                                   "No mock provider has that name. Paths here are /PROVIDER/PATH.");
        return;
    }
    ListenerRequest mock_request = *request;
    mock_request.path = *subpath ? subpath : "/";
    sandbox->counters[mock_index].request_count++;
    sandbox->counters[mock_index].throttled_count +=
        sandbox_host_handle_request(sandbox->host, sandbox_get_mock_names(sandbox)[mock_index], &mock_request,
                                    clock_now(sandbox->clock), response);
}

static void on_stop(uv_async_t *stop) {
    uv_close((uv_handle_t *)stop, NULL);
}

static void *run_server_thread(void *data) {
    Sandbox *sandbox = data;
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL); // the workflow's thread handles them
    while (!uv_is_closing((uv_handle_t *)&sandbox->stop))
        loop_poll(sandbox->loop, true);
    return NULL;
}

Sandbox *sandbox_start(const Clock *clock, SandboxOptions options, Error **error) {
    g_autoptr(Sandbox) sandbox = g_new0(Sandbox, 1);
    sandbox->clock = clock;
    sandbox->real_clock = clock_new_real();
    if (!(sandbox->host = sandbox_host_new(options.project_directory, options.skips_auth, error)) ||
        !(sandbox->loop = loop_new(sandbox->real_clock, error)) ||
        !(sandbox->listener = listener_open(sandbox->loop, options.port, on_request, sandbox, error)))
        return NULL;
    sandbox->counters = g_new0(Counters, g_strv_length((char **)sandbox_get_mock_names(sandbox)));
    uv_async_init(loop_get_uv(sandbox->loop), &sandbox->stop, on_stop);
    sandbox->thread = memory_start_thread("sandbox", run_server_thread, sandbox);
    return g_steal_pointer(&sandbox);
}

void sandbox_stop(Sandbox *sandbox) {
    if (sandbox->thread) {
        uv_async_send(&sandbox->stop);
        g_thread_join(sandbox->thread);
    }
    g_clear_pointer(&sandbox->listener, listener_close);
    g_clear_pointer(&sandbox->loop, loop_free);
    g_clear_pointer(&sandbox->host, sandbox_host_free);
    clock_free(sandbox->real_clock);
    g_free(sandbox->counters);
    g_free(sandbox);
}

const char *sandbox_get_url(const Sandbox *sandbox) {
    return listener_get_url(sandbox->listener);
}

const char *const *sandbox_get_mock_names(const Sandbox *sandbox) {
    return sandbox_host_get_names(sandbox->host);
}

MockStats sandbox_get_mock_stats(Sandbox *sandbox, const char *name) {
    const Counters *counters = &sandbox->counters[find_mock_index(sandbox, slice_from_string(name))];
    return (MockStats){counters->request_count, counters->throttled_count};
}
