#include "scheduler/worker/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "auth/credentials.h"
#include "scheduler/worker/supervisor.h"
#include "secrets/detect.h"

enum { PIPE_CAPACITY = 64 << 10, MAX_STATUS_LINE_BYTES = 500 };

WorkerProcess *worker_process_new(const Context *context, Loop *loop, JobQueueEntry entry) {
    WorkerProcess *worker = g_new(WorkerProcess, 1);
    *worker = (WorkerProcess){.entry = entry,
                              .output_buffer = output_buffer_new(),
                              .context = context,
                              .loop = loop,
                              .output_fd = -1,
                              .status_fd = -1};
    return worker;
}

// Returns false at end of file.
static bool read_output(WorkerProcess *worker) {
    char bytes[PIPE_CAPACITY];
    ssize_t length = read(worker->output_fd, bytes, sizeof bytes);
    if (length > 0)
        output_buffer_append(&worker->output_buffer, worker->context->log, (Slice){bytes, length});
    if (length > 0 && worker->is_foreground)
        (void)fwrite(bytes, 1, length, stderr);
    return length != 0;
}

static void on_output(uv_poll_t *poll, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events) {
    if (!read_output(poll->data))
        uv_poll_stop(poll);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal) {
    WorkerProcess *worker = process->data;
    // A killed supervisor could not kill its descendants, so kill its process group.
    if (signal)
        kill(-process->pid, SIGKILL);
    read_output(worker);
    output_buffer_flush_line(&worker->output_buffer, worker->context->log);
    uv_poll_stop(worker->poll);
    worker->exit_status = signal ? SUPERVISOR_EXIT_SIGNAL_BASE + signal : (int)status;
    worker->has_exited = true;
}

static uv_stdio_container_t inherit_descriptor(int descriptor) {
    return (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = descriptor};
}

static int spawn_process(WorkerProcess *worker, int config_fd, int write_fd) {
    const JobQueueEntry *entry = &worker->entry;
    g_autofree char *command_line =
        g_strdup_printf("ration work %s %" PRId64 " %d %d", entry->job, entry->run, entry->stage, getpid());
    g_auto(GStrv) arguments = g_strsplit(command_line, " ", -1);
    uv_stdio_container_t streams[] = {
        [STDIN_FILENO] = {.flags = UV_IGNORE},
        [STDOUT_FILENO] = inherit_descriptor(worker->is_foreground ? STDOUT_FILENO : write_fd),
        [STDERR_FILENO] = inherit_descriptor(write_fd),
        [WORKER_CONFIG_FD] = inherit_descriptor(config_fd),
        [WORKER_OUTPUT_READER_FD] = inherit_descriptor(worker->output_fd),
        [WORKER_STATUS_FD] = inherit_descriptor(worker->status_fd),
    };
    const uv_process_options_t options = {
        .file = "/proc/self/exe", // the running binary, even if an upgrade has replaced its file
        .args = arguments,
        .flags = UV_PROCESS_DETACHED, // so that only the scheduler receives Ctrl-C
        .stdio = streams,
        .stdio_count = worker->status_fd < 0 ? WORKER_STATUS_FD : G_N_ELEMENTS(streams),
        .exit_cb = on_process_exit,
    };
    worker->process = g_new0(uv_process_t, 1);
    worker->process->data = worker;
    return uv_spawn(loop_get_uv(worker->loop), worker->process, &options);
}

static int spawn_with_pipe(WorkerProcess *worker, int config_fd) {
    uv_file pipe_fds[2];
    int result = uv_pipe(pipe_fds, UV_NONBLOCK_PIPE, 0);
    if (result != 0)
        return result;
    worker->output_fd = pipe_fds[0];
    result = spawn_process(worker, config_fd, pipe_fds[1]);
    close(pipe_fds[1]);
    return result;
}

void worker_process_start(WorkerProcess *worker, Slice config, bool is_foreground) {
    worker->is_foreground = is_foreground;
    int config_fd = memfd_create("ration.yaml", MFD_CLOEXEC);
    bool is_written =
        config_fd >= 0 && write(config_fd, config.data, config.length) == (ssize_t)config.length;
    if (is_written && worker->entry.stage == STAGE_TOOL)
        is_written = (worker->status_fd = memfd_create("status", MFD_CLOEXEC)) >= 0;
    int result = is_written ? spawn_with_pipe(worker, config_fd) : uv_translate_sys_error(errno);
    if (config_fd >= 0)
        close(config_fd);
    if (result != 0) {
        g_string_append_printf(worker->output_buffer.text, "ration: cannot start a process: %s\n",
                               uv_strerror(result));
        worker->exit_status = EXIT_FAILURE;
        worker->has_exited = true;
        return;
    }
    worker->poll = g_new0(uv_poll_t, 1);
    worker->poll->data = worker;
    uv_poll_init(loop_get_uv(worker->loop), worker->poll, worker->output_fd);
    uv_poll_start(worker->poll, UV_READABLE, on_output);
}

char *worker_process_read_status_line(const WorkerProcess *worker) {
    char line[MAX_STATUS_LINE_BYTES];
    ssize_t length = pread(worker->status_fd, line, sizeof line, 0);
    return g_strndup(line, MAX(length, 0));
}

void worker_process_interrupt(WorkerProcess *worker) {
    if (!worker->has_exited)
        uv_process_kill(worker->process, SIGTERM);
}

void worker_process_free(WorkerProcess *worker) {
    g_clear_pointer(&worker->process, loop_close_handle);
    g_clear_pointer(&worker->poll, loop_close_handle);
    if (worker->output_fd >= 0)
        close(worker->output_fd);
    if (worker->status_fd >= 0)
        close(worker->status_fd);
    output_buffer_clear(&worker->output_buffer);
    g_free(worker);
}

Error *worker_process_create_exit_error(int status, const char *last_line, Duration timeout) {
    if (status == SUPERVISOR_EXIT_TIMEOUT)
        return error_new(ERROR_TIMEOUT, "it ran for longer than its `timeout` of %s",
                         duration_format(timeout).text);
    if (status > SUPERVISOR_EXIT_SIGNAL_BASE)
        return error_new(ERROR_SCRIPT_FAILED, "it was ended by a signal (%s)",
                         strsignal(status - SUPERVISOR_EXIT_SIGNAL_BASE));
    const char *prefix = "ration: ";
    return error_new(status == WORKER_EXIT_NOT_STARTED ? ERROR_INVALID_CONFIG : ERROR_SCRIPT_FAILED, "%s",
                     g_str_has_prefix(last_line, prefix) ? last_line + strlen(prefix) : last_line);
}

void worker_process_register_secrets(const Context *context, Config *config) {
    g_auto(GStrv) variables = g_get_environ();
    worker_process_register_secret_params(context, variables);
    credentials_register_all_secrets(config, context->secrets);
}

void worker_process_register_secret_params(const Context *context, char **pairs) {
    secrets_scan_pairs(context->secrets, (const char *const *)pairs);
}
