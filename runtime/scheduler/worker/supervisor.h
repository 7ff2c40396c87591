// The supervisor process between a scheduler and a worker. It enforces the run's timeout, and ensures that no
// descendant of the worker outlives the worker or the scheduler.
#pragma once

#include <sys/types.h>

#include "base/time.h"

// The supervisor exits with the worker's status, with 128 plus the signal that terminated the worker, or with
// SUPERVISOR_EXIT_TIMEOUT. A worker exits with WORKER_EXIT_STORE_FAILURE after a store failure that it could
// not record.
enum { WORKER_EXIT_STORE_FAILURE = 74, SUPERVISOR_EXIT_TIMEOUT = 124, SUPERVISOR_EXIT_SIGNAL_BASE = 128 };

// Forks, and returns only in the worker, whose heap may then grow by `max_heap_bytes`. Call it before
// starting a thread or opening a store.
//
// After `timeout`, on SIGTERM, or when `parent` dies, the worker receives SIGINT, so that it can journal the
// responses in flight, and SIGKILL a few seconds later. Time that the machine is suspended does not count.
void supervisor_fork_worker(pid_t parent, Duration timeout, size_t max_heap_bytes);
