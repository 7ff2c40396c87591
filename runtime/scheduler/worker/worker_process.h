// A child process that executes one stage of a queue entry for a scheduler or a tool executor. It runs
// `ration work`, which forks into a supervisor (see scheduler/worker/supervisor.h) and its worker.
#pragma once

#include "base/context.h"
#include "config/config.h"
#include "net/loop.h"
#include "scheduler/worker/output_buffer.h"
#include "store/runs/jobs.h"

// File descriptors that the process inherits in addition to the standard streams.
enum {
    WORKER_CONFIG_FD = 3,    // config_pack output; the files may have become invalid since loading
    WORKER_OUTPUT_READER_FD, // read end of the output pipe; prevents EPIPE if the scheduler dies
    WORKER_STATUS_FD,        // tools only: a file that starts with the NUL-terminated status line
};

enum { WORKER_EXIT_NOT_STARTED = 2 }; // the worker could not start, or another process has its run

typedef struct {
    JobQueueEntry entry; // as of the start of the process
    OutputBuffer output_buffer;
    bool has_exited;
    int exit_status; // of the supervisor

    // The remaining fields are private.
    const Context *context;
    Loop *loop;
    bool is_foreground;
    int output_fd;
    int status_fd;
    uv_process_t *process;
    uv_poll_t *poll;
} WorkerProcess;

WorkerProcess *worker_process_new(const Context *context, Loop *loop, JobQueueEntry entry);

// If the process cannot be spawned, sets `has_exited` and writes the cause to `output_buffer`. With
// `is_foreground`, its output also goes to this process's streams.
void worker_process_start(WorkerProcess *worker, Slice config, bool is_foreground);

// Returns the latest status line of a tool's run as a new string, which may be empty.
char *worker_process_read_status_line(const WorkerProcess *worker);

void worker_process_interrupt(WorkerProcess *worker);

// The process must have exited, or never have been started.
void worker_process_free(WorkerProcess *worker);

// Returns a new error for a process that exited with `status` without storing an error itself.
Error *worker_process_create_exit_error(int status, const char *last_line, Duration timeout);

// Registers the secrets that a worker could print: those of the environment and of the providers.
void worker_process_register_secrets(const Context *context, Config *config);

// Registers the secrets among the "NAME=VALUE" `pairs`, which may be NULL.
void worker_process_register_secret_params(const Context *context, char **pairs);
