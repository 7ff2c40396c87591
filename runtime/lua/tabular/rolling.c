#include "lua/tabular/rolling.h"

#include <stdbool.h>
#include <stdint.h>

#include <glib.h>

#include "base/arithmetic.h"
#include "lua/tabular/radix.h"

// A mergeable summary of consecutive pairs. For a sum, mean, minimum or maximum, `x` is the sum or the
// extreme. Otherwise `x` and `y` are the first pair, the means are relative to it, and `xx`, `xy` and `yy`
// are sums of products of deviations.
typedef struct {
    double count, x, y, mean_x, mean_y, xx, xy, yy;
} Summary;

static Summary summarize_item(const RollingInput *rolling, size_t index) {
    double x = rolling->xs[index], y = rolling->ys[index];
    return (Summary){.count = !isnan(x) && !isnan(y), .x = x, .y = y};
}

static inline Summary merge_summaries(RollingStatistic statistic, Summary a, Summary b) {
    if (a.count == 0 || b.count == 0)
        return a.count == 0 ? b : a;
    double count = a.count + b.count;
    if (statistic == ROLLING_SUM || statistic == ROLLING_MEAN)
        return (Summary){.count = count, .x = a.x + b.x};
    if (statistic == ROLLING_MIN || statistic == ROLLING_MAX)
        return (Summary){.count = count, .x = (statistic == ROLLING_MIN ? b.x < a.x : b.x > a.x) ? b.x : a.x};
    double dx = (b.x - a.x) + (b.mean_x - a.mean_x), dy = (b.y - a.y) + (b.mean_y - a.mean_y);
    double fraction = b.count / count, weight = a.count * fraction;
    return (Summary){
        .count = count,
        .x = a.x,
        .y = a.y,
        .mean_x = a.mean_x + dx * fraction,
        .mean_y = a.mean_y + dy * fraction,
        .xx = a.xx + b.xx + dx * dx * weight,
        .xy = a.xy + b.xy + dx * dy * weight,
        .yy = a.yy + b.yy + dy * dy * weight,
    };
}

static double compute_statistic(RollingStatistic statistic, Summary window) {
    switch (statistic) {
    case ROLLING_MEAN:
        return window.x / window.count;
    case ROLLING_VARIANCE:
    case ROLLING_COVARIANCE:
        return window.xy / (window.count - 1);
    case ROLLING_STDEV:
        return sqrt(window.xx / (window.count - 1));
    case ROLLING_CORRELATION:
        return compute_correlation(window.xx, window.xy, window.yy);
    case ROLLING_SLOPE:
        return window.xy / window.xx;
    default:
        return window.x;
    }
}

// A window is a suffix of one block of `size` items and a prefix of the next, so it takes one merge. Nothing
// is subtracted, so a huge value causes no rounding error after it leaves the window.
static void compute_rolling_summaries(const RollingInput *rolling, size_t size, double *results) {
    RollingStatistic statistic = rolling->statistic;
    g_autofree Summary *tails = g_new0(Summary, size + 1);
    for (size_t start = 0; start < rolling->length; start += size) {
        for (size_t i = size - 1; start > 0 && i > 0; i--)
            tails[i] = merge_summaries(statistic, tails[i + 1], summarize_item(rolling, start - size + i));
        Summary head = {0};
        for (size_t i = 0; i < size && start + i < rolling->length; i++) {
            head = merge_summaries(statistic, head, summarize_item(rolling, start + i));
            Summary window = merge_summaries(statistic, tails[i + 1], head);
            results[start + i] =
                window.count < (double)rolling->min_count ? NAN : compute_statistic(statistic, window);
        }
    }
}

typedef struct {
    uint32_t previous, next;
} Link;

// The values of a block, indexed by rank from 1. Those in the window form a doubly linked list, with
// sentinels at rank 0 and after the last rank.
typedef struct {
    RadixEntry *sorted; // each `index` refers to the series
    Link *links;
    uint32_t *ranks; // by offset in the block; 0 for a missing value
    uint32_t cursor; // the first linked rank that is not below the median
} Block;

// The two blocks that a window overlaps. Among equal values, those of `older` sort first.
typedef struct {
    Block older, newer;
    size_t count, below_count; // linked values; those before the cursors
} MedianWindow;

static Block block_new(size_t size) {
    return (Block){g_new0(RadixEntry, size + 2), g_new0(Link, size + 2), g_new0(uint32_t, size), 0};
}

static void block_clear(Block *block) {
    g_free(block->sorted);
    g_free(block->links);
    g_free(block->ranks);
}

static void unlink_rank(Block *block, uint32_t rank) {
    Link link = block->links[rank];
    block->links[link.previous].next = link.next;
    block->links[link.next].previous = link.previous;
}

// Sorts a block, and unlinks its values in reverse order, so that each keeps the links that it needs for its
// insertion.
static void block_load(Block *block, const double *xs, size_t start, size_t size, RadixEntry *scratch) {
    uint32_t end = 1;
    for (size_t index = start; index < start + size; index++)
        if (!isnan(xs[index]))
            block->sorted[end++] = (RadixEntry){.key = radix_encode_key(xs[index]), .index = (uint32_t)index};
    radix_sort(block->sorted + 1, scratch, end - 1);
    block->sorted[end].key = UINT64_MAX; // sentinel, as is the key 0 at rank 0
    block->cursor = end;
    memset(block->ranks, 0, size * sizeof *block->ranks);
    for (uint32_t rank = 1; rank < end; rank++)
        block->ranks[block->sorted[rank].index - start] = rank;
    for (uint32_t rank = 0; rank <= end; rank++)
        block->links[rank] = (Link){rank - (rank > 0), rank + (rank < end)};
    for (size_t i = size; i-- > 0;) {
        if (block->ranks[i])
            unlink_rank(block, block->ranks[i]);
    }
}

static void remove_value(MedianWindow *median, uint32_t rank) {
    Block *block = &median->older;
    unlink_rank(block, rank);
    median->count--;
    median->below_count -= rank < block->cursor;
    if (rank == block->cursor)
        block->cursor = block->links[rank].next;
}

static void insert_value(MedianWindow *median, uint32_t rank) {
    Block *block = &median->newer;
    Link link = block->links[rank];
    block->links[link.previous].next = block->links[link.next].previous = rank;
    median->count++;
    bool is_next = link.next == block->cursor &&
                   block->sorted[rank].key >= median->older.sorted[median->older.cursor].key;
    if (is_next)
        block->cursor = rank;
    median->below_count += rank < block->cursor;
}

// Returns the series index of the value that has `below_count` values of the window below it.
static size_t select_index(MedianWindow *median, size_t below_count) {
    Block *older = &median->older, *newer = &median->newer;
    for (; median->below_count > below_count; median->below_count--) {
        uint32_t in_older = older->links[older->cursor].previous,
                 in_newer = newer->links[newer->cursor].previous;
        if (older->sorted[in_older].key > newer->sorted[in_newer].key)
            older->cursor = in_older;
        else
            newer->cursor = in_newer;
    }
    for (;; median->below_count++) {
        Block *lower_block =
            older->sorted[older->cursor].key <= newer->sorted[newer->cursor].key ? older : newer;
        if (median->below_count == below_count)
            return lower_block->sorted[lower_block->cursor].index;
        lower_block->cursor = lower_block->links[lower_block->cursor].next;
    }
}

static double compute_median(MedianWindow *median, const double *xs) {
    double low = xs[select_index(median, (median->count - 1) / 2)];
    return interpolate_linear(low, xs[select_index(median, median->count / 2)], 0.5);
}

// Jukka Suomela's median filter: each block of `size` items is sorted once, after which each step of the
// window moves the cursors by at most two ranks.
static void compute_rolling_median(const RollingInput *rolling, size_t size, double *results) {
    g_autofree RadixEntry *scratch = g_new(RadixEntry, size);
    MedianWindow median = {.older = block_new(size), .newer = block_new(size)};
    block_load(&median.newer, rolling->xs, 0, 0, scratch);
    for (size_t start = 0; start < rolling->length; start += size) {
        size_t length = MIN(size, rolling->length - start);
        median = (MedianWindow){median.newer, median.older, median.count, median.below_count};
        block_load(&median.newer, rolling->xs, start, length, scratch);
        for (size_t i = 0; i < length; i++) {
            if (median.older.ranks[i])
                remove_value(&median, median.older.ranks[i]);
            if (median.newer.ranks[i])
                insert_value(&median, median.newer.ranks[i]);
            results[start + i] =
                median.count < rolling->min_count ? NAN : compute_median(&median, rolling->xs);
        }
    }
    block_clear(&median.older);
    block_clear(&median.newer);
}

void rolling_compute(const RollingInput *rolling, double *results) {
    size_t size = CLAMP(rolling->length, 1, rolling->window_size);
    (rolling->statistic == ROLLING_MEDIAN ? compute_rolling_median : compute_rolling_summaries)(rolling, size,
                                                                                                results);
}
