// Out-of-memory handling. If an allocation fails in any library, or the stack cannot grow, the process prints
// one message and exits with status 1. Nothing is unwound: the store is as consistent as after `kill -9`.
#pragma once

#include <stdint.h>

#include <glib.h>

// Lua's message for a failed allocation, and the prefix of the fatal message.
#define MEMORY_ERROR_MESSAGE "not enough memory"

// Call from the main thread, before any allocation. Does nothing in a build without mimalloc.
void memory_install_handlers(void);

// The hint that follows the fatal message. `hint` must stay valid until the process exits.
void memory_set_hint(const char *hint);
const char *memory_get_hint(void);

// Sets the run that the fatal message suggests resuming; 0 for none.
void memory_set_resumable_run(int64_t run_id);

G_GNUC_NORETURN void memory_exit_exhausted(void);

// realloc for a caller that recovers from NULL, as Lua does by collecting garbage or raising an error. It
// still exits if the same `size` fails repeatedly.
void *memory_try_realloc(void *block, size_t size);

// Frees a buffer and returns its pages to the system at once, where the allocator would keep them resident.
void memory_discard_buffer(GString *buffer);

// g_thread_new, which exits with a message if there is no memory for the thread's stack.
GThread *memory_start_thread(const char *name, GThreadFunc function, void *data);
