// The process's only time source. A simulated clock is the system clock plus an offset, which the event loop
// advances instead of waiting for a timer. Any thread may read a clock.
#pragma once

#include "base/clock_offset.h"
#include "base/error.h"

typedef struct Clock Clock;

Clock *clock_new_real(void);
Clock *clock_new_simulated(void);

// Creates a simulated clock whose offsets are mapped from `path`, so that other processes can read and set
// them. The file holds two native 64-bit microsecond counts: the time skipped, and the wall clock's
// additional offset.
Clock *clock_new_shared(const char *path, Error **error);

// Creates a simulated clock that only clock_skip and clock_step advance, for deterministic tests.
Clock *clock_new_manual(Time now);

// Converts `clock` to a private simulated clock that continues from its current time.
void clock_detach(Clock *clock);

void clock_free(Clock *clock);

// Wall-clock time. It jumps when the system time is set.
Time clock_now(const Clock *clock);

// Monotonic time since boot, including suspends and skipped time. It is never stored.
Duration clock_get_monotonic(const Clock *clock);

// The system's time since boot, without any simulated offset.
Duration clock_get_uptime(void);

// Makes clock_now return a remote machine's time, plus any simulated offsets. It is then never ahead of the
// remote clock, and at most clock_get_uncertainty behind.
void clock_sync_to_remote(Clock *clock, const ClockOffsetEstimate *estimate);
Duration clock_get_uncertainty(const Clock *clock);

// Returns a value that changes only when the wall clock is set, and is equal for all processes that read that
// clock. `wall` and `monotonic` are simultaneous readings of `clock`.
Time clock_get_epoch(const Clock *clock, Time wall, Duration monotonic);

bool clock_is_simulated(const Clock *clock);

// Advances both wall and monotonic time by `duration`. Requires a simulated clock.
void clock_skip(Clock *clock, Duration duration);

// Adds `step`, which may be negative, to wall time only. Requires a simulated clock.
void clock_step(Clock *clock, Duration step);
