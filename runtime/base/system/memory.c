#include "base/system/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <mimalloc.h>

#pragma weak mi_register_error

enum {
    MAX_REPEATED_FAILURES = 32,
    MIN_DISCARDED_BYTES = 1 << 20,
    SIGNAL_STACK_BYTES = 64 << 10,
    MAX_STACK_BYTES = 1 << 30,   // assumed size of an unlimited stack
    STACK_GUARD_BYTES = 1 << 20, // the gap that Linux keeps below the stack
};

// Global, since a signal handler is given no context.
static struct {
    const char *hint;
    char resume_line[64];
    uintptr_t stack_top, stack_bytes;
} process = {.hint = "raise `ulimit -v` or `ulimit -d`, or hold less data at once"};

static _Thread_local bool is_failure_recoverable;

// Async-signal-safe, and allocates nothing.
G_GNUC_NORETURN static void exit_with_message(const char *cause) {
    const char *erase_line = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    const char *parts[] = {erase_line, "ration: ", cause, "; ", process.hint, "\n", process.resume_line};
    struct iovec vectors[G_N_ELEMENTS(parts)];
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        vectors[i] = (struct iovec){(void *)parts[i], strlen(parts[i])};
    (void)!writev(STDERR_FILENO, vectors, G_N_ELEMENTS(vectors));
    _exit(EXIT_FAILURE);
}

void memory_exit_exhausted(void) {
    exit_with_message(MEMORY_ERROR_MESSAGE);
}

static void on_allocator_error(int code, G_GNUC_UNUSED void *data) {
    if (code == ENOMEM && !is_failure_recoverable)
        memory_exit_exhausted();
}

// Reports a stack overflow as out of memory. Any other fault is a bug, and terminates the process with its
// signal.
static void on_segmentation_fault(int signal_number, siginfo_t *fault, G_GNUC_UNUSED void *context) {
    uintptr_t depth = process.stack_top - (uintptr_t)fault->si_addr;
    if (fault->si_code == SEGV_MAPERR && depth < process.stack_bytes + STACK_GUARD_BYTES)
        exit_with_message(MEMORY_ERROR_MESSAGE " for the stack (see `ulimit -s`)");
    raise(signal_number);
}

void memory_install_handlers(void) {
    static char signal_stack[SIGNAL_STACK_BYTES];
    if (!mi_register_error)
        return;
    mi_register_error(on_allocator_error, NULL);
    struct rlimit limit;
    getrlimit(RLIMIT_STACK, &limit);
    process.stack_top = (uintptr_t)__builtin_frame_address(0);
    process.stack_bytes = MIN(limit.rlim_cur, MAX_STACK_BYTES);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    const struct sigaction action = {.sa_sigaction = on_segmentation_fault,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
}

void memory_set_hint(const char *hint) {
    process.hint = hint;
}

const char *memory_get_hint(void) {
    return process.hint;
}

void memory_set_resumable_run(int64_t run_id) {
    process.resume_line[0] = '\0';
    if (run_id)
        snprintf(process.resume_line, sizeof process.resume_line, "To continue: ration resume %" PRId64 "\n",
                 run_id);
}

// Exits after repeated failures of one `size`. When its string table cannot grow, Lua continues, but runs a
// full collection for each new string.
static void count_failure(size_t size) {
    static _Thread_local size_t failed_size, failure_count;
    failure_count = size == failed_size ? failure_count + 1 : 1;
    failed_size = size;
    if (failure_count > MAX_REPEATED_FAILURES)
        memory_exit_exhausted();
}

void *memory_try_realloc(void *block, size_t size) {
    // The compiler assumes that realloc reads no global, and would remove the first store.
    volatile bool *flag = &is_failure_recoverable;
    *flag = true;
    void *resized = block ? realloc(block, size) : malloc(size);
    *flag = false;
    if (!resized)
        count_failure(size);
    return resized;
}

void memory_discard_buffer(GString *buffer) {
    size_t page_bytes = getpagesize(), misalignment = -(uintptr_t)buffer->str % page_bytes;
    if (buffer->len >= MIN_DISCARDED_BYTES)
        madvise(buffer->str + misalignment, (buffer->len - misalignment) / page_bytes * page_bytes,
                MADV_DONTNEED);
    g_string_free(buffer, true);
}

GThread *memory_start_thread(const char *name, GThreadFunc function, void *data) {
    GThread *thread = g_thread_try_new(name, function, data, NULL);
    if (!thread)
        exit_with_message(MEMORY_ERROR_MESSAGE " for a thread, or too many processes (see `ulimit -u`)");
    return thread;
}
