// Floating-point helpers for the statistics functions. NaN represents a missing value.
#pragma once

#include <math.h>

// A compensated sum: `compensation` accumulates the rounding error of `total`.
typedef struct {
    double total, compensation;
} CompensatedSum;

static inline void compensated_sum_add(CompensatedSum *sum, double number) {
    double before = sum->total, after = before + number, part = after - before;
    sum->total = after;
    sum->compensation += isfinite(after) ? (before - (after - part)) + (number - part) : 0;
}

static inline double compensated_sum_get_value(CompensatedSum sum) {
    return sum.total + sum.compensation;
}

// Interpolates linearly: `low` at `fraction` 0 and `high` at 1.
static inline double interpolate_linear(double low, double high, double fraction) {
    return fraction == 0 || low == high ? low : low * (1 - fraction) + high * fraction;
}

// Pearson correlation from the sums of products of deviations. NaN if either variance is 0.
static inline double compute_correlation(double xx, double xy, double yy) {
    double ratio = xx > 0 && yy > 0 ? xy / xx * sqrt(xx / yy) : NAN;
    return ratio > 1 ? 1 : ratio < -1 ? -1 : ratio;
}
