// SIGINT and SIGTERM handling for a server that must clean up before it exits.
#pragma once

#include <signal.h>

#include "net/loop.h"

// Blocks both signals in this thread and in threads that it starts later. Returns the set, for sigwait.
sigset_t stop_signals_block(void);

typedef struct StopSignals StopSignals;

// Installs handlers that count the signals and wake `loop`.
StopSignals *stop_signals_new(Loop *loop);
void stop_signals_free(StopSignals *signals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StopSignals, stop_signals_free)

// The number of signals received.
int stop_signals_get_count(const StopSignals *signals);
