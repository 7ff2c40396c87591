// Handling of SIGINT and SIGTERM. The first signal requests a graceful stop. After the second, the process
// exits within a second unconditionally.
#pragma once

#include "net/loop.h"

// Until interrupts_restore_handlers, each signal calls `notify` (if not NULL) inside the signal handler and
// wakes `loop`.
void interrupts_install_handlers(Loop *loop, void (*notify)(void *data), void *data);
void interrupts_restore_handlers(void);

// Until interrupts_restore_handlers, `count` signals instead of 2 force the exit, and
// interrupts_restore_handlers cancels a pending exit.
void interrupts_set_exit_threshold(int count);

// Returns the number of signals since interrupts_install_handlers.
int interrupts_get_count(void);

// Whether a SIGTERM has been received, which ends the process and not only the current operation.
bool interrupts_has_sigterm(void);
