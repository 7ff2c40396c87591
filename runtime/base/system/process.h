// Queries /proc about other processes on this machine.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// 0 if there is no such process.
pid_t process_get_parent(pid_t pid);

// Whether a signal such as SIGSTOP or SIGTSTP has stopped it.
bool process_is_stopped(pid_t pid);

// The process whose exclusive flock or POSIX lock covers the byte at `offset` of `path`. 0 if none is
// visible.
pid_t process_find_lock_holder(const char *path, off_t offset);

// Returns a new string for a message: "process 123", with how to continue it if it is stopped. `pid` may be
// 0.
char *process_describe(pid_t pid);
