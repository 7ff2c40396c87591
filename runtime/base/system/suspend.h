// Defers the job-control stop signals (SIGTSTP, SIGTTIN, SIGTTOU) while any thread is in a critical section,
// so that Ctrl-Z never stops a process that holds a lock. Entering and leaving one makes no system call.
#pragma once

#include <stdbool.h>

// Begin and end a critical section, on one thread. They nest. The process stops when its last one ends.
void suspend_defer(void);
void suspend_allow(void);

// For a thread that is in a critical section but holds no lock, such as one that waits for a lock: lets a
// pending stop happen now.
void suspend_yield(void);

// Whether a stop signal is waiting for the critical sections to end.
bool suspend_is_pending(void);
