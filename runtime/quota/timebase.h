// The clock of one provider's ledger: the wall clock, protected against steps, and checked against the Date
// header of the provider's responses.
#pragma once

#include "base/time.h"

typedef struct {
    Duration offset;            // ledger time minus wall time: the sum of ignored wall clock steps
    Duration skew;              // the provider's time minus ledger time
    Time clock_epoch;           // see clock_get_epoch; as of the last reading
    Time last_read_at;          // a recent ledger time
    Duration clock_uncertainty; // how far ahead ledger time may be; positive from a step until verified
} Timebase;

// Returns the ledger time for a reading of the wall clock and its `clock_epoch`. `previous_epoch` is the
// epoch at the calling process's previous reading.
//
// A process that was running during a step knows the real elapsed time, so it ignores the step, though a
// forward step sets `clock_uncertainty`. A process that finds the clock set back continues from the last
// ledger time. One that finds it set forward cannot distinguish that from downtime, so it accepts the step.
// Both cases increase `clock_uncertainty`.
Time timebase_read(Timebase *base, Time wall, Time clock_epoch, Time previous_epoch);

// Compares the ledger time with the `date` of a response, and corrects any provable error. `sent_at` and
// `received_at` are ledger times. `is_throttled` means that the provider rejected the request as over its
// limit.
void timebase_correct(Timebase *base, Time date, Time sent_at, Time received_at, bool is_throttled);
