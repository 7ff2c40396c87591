// Radix sort and selection on 64-bit keys, in linear time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint64_t key;
    uint32_t index; // payload, like `residual` and `kind`
    int16_t residual;
    uint8_t kind;
    bool is_tied; // its key equals that of the previous entry
} RadixEntry;

// Maps a double to a key with the same order. 0.0 and -0.0 have the same key.
static inline uint64_t radix_encode_key(double number) {
    uint64_t bits;
    number += 0.0;
    memcpy(&bits, &number, sizeof bits);
    return bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

// Sorts `entries` stably by key, and sets `is_tied`. Overwrites `count` entries of `scratch`.
void radix_sort(RadixEntry *entries, RadixEntry *scratch, size_t count);

// Returns the exclusive end of the run of tied entries that begins at `start`.
static inline size_t radix_find_run_end(const RadixEntry *entries, size_t start, size_t count) {
    do
        start++;
    while (start < count && entries[start].is_tied);
    return start;
}

// Returns the number at `index` in sorted order, and sets `next` to its successor, or to infinity after the
// last. Overwrites `numbers`, which must contain no NaN.
double radix_select(double *numbers, size_t count, size_t index, double *next);
