// Most-significant-digit radix sort. Each pass distributes the actual range of the keys over buckets. After
// the first pass a bucket fits in the CPU cache, so the cost per key does not grow with the length of the
// list.
#include "lua/tabular/radix.h"

#include <math.h>

#include <glib.h>

enum { MAX_DIGIT_BITS = 11, MAX_INSERTION_SORT_COUNT = 24 };

typedef struct {
    uint64_t min_key;
    unsigned shift;
    size_t count;
} Buckets;

static Buckets compute_buckets(uint64_t min_key, uint64_t max_key, size_t key_count) {
    unsigned span = 64 - __builtin_clzll(max_key - min_key),
             bits = MIN(g_bit_storage(key_count), MAX_DIGIT_BITS);
    unsigned shift = span > bits ? span - bits : 0;
    return (Buckets){min_key, shift, ((max_key - min_key) >> shift) + 1};
}

static size_t get_bucket_index(Buckets buckets, uint64_t key) {
    return (key - buckets.min_key) >> buckets.shift;
}

static void insertion_sort(RadixEntry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        RadixEntry entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].key > entry.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

// Leaves the result in `entries`, or in `scratch` if `ends_in_scratch`. The two arrays swap roles at each
// pass.
static void sort_recursively(RadixEntry *entries, RadixEntry *scratch, size_t count, bool ends_in_scratch) {
    uint64_t min_key = UINT64_MAX, max_key = 0;
    bool is_sorted = true;
    for (size_t i = 0; count > MAX_INSERTION_SORT_COUNT && i < count; i++) {
        is_sorted &= entries[i].key >= max_key;
        min_key = MIN(min_key, entries[i].key);
        max_key = MAX(max_key, entries[i].key);
    }
    if (is_sorted) {
        insertion_sort(entries, count);
        for (size_t i = 0; ends_in_scratch && i < count; i++)
            scratch[i] = entries[i];
        return;
    }
    Buckets buckets = compute_buckets(min_key, max_key, count);
    uint32_t bounds[(1 << MAX_DIGIT_BITS) + 1];
    memset(bounds, 0, (buckets.count + 1) * sizeof *bounds);
    for (size_t i = 0; i < count; i++)
        bounds[get_bucket_index(buckets, entries[i].key) + 1]++;
    for (size_t bucket = 1; bucket < buckets.count; bucket++)
        bounds[bucket] += bounds[bucket - 1];
    for (size_t i = 0; i < count; i++)
        scratch[bounds[get_bucket_index(buckets, entries[i].key)]++] = entries[i];
    for (size_t bucket = 0, start = 0; bucket < buckets.count; start = bounds[bucket++])
        if (bounds[bucket] > start)
            sort_recursively(scratch + start, entries + start, bounds[bucket] - start, !ends_in_scratch);
}

void radix_sort(RadixEntry *entries, RadixEntry *scratch, size_t count) {
    sort_recursively(entries, scratch, count, false);
    for (size_t i = 0; i < count; i++)
        entries[i].is_tied = i > 0 && entries[i].key == entries[i - 1].key;
}

double radix_select(double *numbers, size_t count, size_t index, double *next) {
    double min_above = INFINITY;
    for (;;) {
        uint64_t min_key = UINT64_MAX, max_key = 0;
        for (size_t i = 0; i < count; i++) {
            min_key = MIN(min_key, radix_encode_key(numbers[i]));
            max_key = MAX(max_key, radix_encode_key(numbers[i]));
        }
        if (min_key == max_key) {
            *next = index + 1 < count ? numbers[index + 1] : min_above;
            return numbers[index];
        }
        Buckets buckets = compute_buckets(min_key, max_key, count);
        uint32_t sizes[1 << MAX_DIGIT_BITS];
        memset(sizes, 0, buckets.count * sizeof *sizes);
        for (size_t i = 0; i < count; i++)
            sizes[get_bucket_index(buckets, radix_encode_key(numbers[i]))]++;
        size_t target_bucket = 0, kept_count = 0;
        while (index >= sizes[target_bucket])
            index -= sizes[target_bucket++];
        for (size_t i = 0; i < count; i++) {
            size_t bucket = get_bucket_index(buckets, radix_encode_key(numbers[i]));
            if ((bucket > target_bucket) & (numbers[i] < min_above))
                min_above = numbers[i];
            if (bucket == target_bucket)
                numbers[kept_count++] = numbers[i];
        }
        count = kept_count;
    }
}
