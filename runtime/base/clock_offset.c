#include "base/clock_offset.h"

// Two clocks are assumed to drift apart by less than 1 / MAX_DRIFT_DIVISOR of the elapsed time.
enum { MAX_DRIFT_DIVISOR = 5000 };

void clock_offset_add_sample(ClockOffsetEstimate *estimate, Time remote_time, Duration sent_at,
                             Duration received_at) {
    Duration drift = (received_at - estimate->sampled_at) / MAX_DRIFT_DIVISOR;
    Time lower_bound = MAX(estimate->min_offset - drift, remote_time - received_at);
    Time upper_bound = MIN(estimate->min_offset + estimate->uncertainty + drift, remote_time - sent_at);
    // If the sample's interval and the estimate's do not overlap, the remote clock has been set: restart from
    // the sample.
    *estimate = lower_bound <= upper_bound
                    ? (ClockOffsetEstimate){lower_bound, upper_bound - lower_bound, received_at}
                    : (ClockOffsetEstimate){remote_time - received_at, received_at - sent_at, received_at};
}
