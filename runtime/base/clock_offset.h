// Estimates the offset of a remote clock, with an error bound, from request round trips.
#pragma once

#include "base/time.h"

// Zero-initialize it. Local times are readings of clock_get_uptime.
typedef struct {
    Time min_offset;      // lower bound of remote time minus local time
    Duration uncertainty; // the upper bound minus `min_offset`
    Duration sampled_at;
} ClockOffsetEstimate;

// Adds a sample: the remote clock read `remote_time` between the local times `sent_at` and `received_at`.
void clock_offset_add_sample(ClockOffsetEstimate *estimate, Time remote_time, Duration sent_at,
                             Duration received_at);
