#include "quota/timebase.h"

// Smaller changes are measurement noise, since two clocks cannot be read simultaneously.
#define MIN_CLOCK_STEP (250 * MILLISECOND)

// A Date has no fractional seconds, and many servers update theirs only once a second.
#define DATE_RESOLUTION SECOND
#define DATE_STALENESS SECOND

static bool is_step(Duration change) {
    return ABS(change) >= MIN_CLOCK_STEP;
}

Time timebase_read(Timebase *base, Time wall, Time clock_epoch, Time previous_epoch) {
    Duration step = clock_epoch - base->clock_epoch;
    if (is_step(step)) {
        if (!is_step(previous_epoch - base->clock_epoch)) {
            base->offset -= step;
            // On a virtual machine that was paused, the time did pass.
            base->clock_uncertainty = MAX(base->clock_uncertainty, step > 0);
        } else if (base->last_read_at) {
            Duration setback = base->last_read_at - (wall + base->offset);
            base->offset += MAX(setback, 0);
            base->clock_uncertainty += setback > 0 ? 1 : MAX(step, 1);
        }
        base->clock_epoch = clock_epoch;
    }
    // Updated at most once a second, so that most commits need not write it.
    if (wall + base->offset - base->last_read_at >= SECOND)
        base->last_read_at = wall + base->offset;
    return wall + base->offset;
}

void timebase_correct(Timebase *base, Time date, Time sent_at, Time received_at, bool is_throttled) {
    Duration min_skew = date - received_at;
    Duration max_skew = date + DATE_RESOLUTION + (is_throttled ? 0 : DATE_STALENESS) - sent_at;
    if (base->skew >= min_skew && base->skew < max_skew)
        return;

    // Using the minimum skew opens a window late rather than early; later responses can only raise it.
    Duration error = min_skew - base->skew;
    // The part of the error that a step explains is attributed to the ledger time. Advancing that time
    // expires usage entries early, which is safe only while calls are sent one at a time.
    Duration ledger_correction = 0;
    if (error < 0)
        ledger_correction = MAX(error, -base->clock_uncertainty);
    else if (error > DATE_RESOLUTION + DATE_STALENESS && base->clock_uncertainty && base->offset < 0)
        ledger_correction = MIN(error, -base->offset);
    base->offset += ledger_correction;
    base->last_read_at += ledger_correction;
    base->skew += error - ledger_correction;
}
