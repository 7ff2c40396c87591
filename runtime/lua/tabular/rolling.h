// Sliding-window statistics. NaN represents a missing value.
#pragma once

#include <stddef.h>

typedef enum {
    ROLLING_SUM,
    ROLLING_MEAN,
    ROLLING_MIN,
    ROLLING_MAX,
    ROLLING_MEDIAN,
    ROLLING_VARIANCE,
    ROLLING_STDEV,
    ROLLING_COVARIANCE,
    ROLLING_CORRELATION,
    ROLLING_SLOPE,
} RollingStatistic;

typedef struct {
    RollingStatistic statistic;
    const double *xs, *ys; // equal, for a statistic of one series
    size_t length;
    size_t window_size; // in items
    size_t min_count;   // a window with fewer non-missing values gives NaN
} RollingInput;

// Sets each of the `length` `results` to the statistic of the window that ends at that index.
void rolling_compute(const RollingInput *rolling, double *results);
