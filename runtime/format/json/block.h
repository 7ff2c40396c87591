// Classifies JSON text 64 bytes at a time. Each result is a mask with one bit per byte, the first byte
// lowest. The comparisons use the compiler's generic vectors; only lane_to_mask is processor-specific.
#pragma once

#include <stdint.h>

#include "base/slice.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LANE_SIZE = 16, BLOCK_SIZE = 64 };

typedef uint64_t Mask;
typedef int8_t Lane __attribute__((vector_size(LANE_SIZE)));

// One bit for each byte of a comparison's result.
static inline Mask lane_to_mask_portable(Lane lane) {
    uint64_t halves[2];
    memcpy(halves, &lane, sizeof halves);
    const uint64_t top_bits = 0x8080808080808080, gather = 0x0002040810204081;
    Mask low = (GUINT64_FROM_LE(halves[0]) & top_bits) * gather >> 56;
    Mask high = (GUINT64_FROM_LE(halves[1]) & top_bits) * gather >> 56;
    return low | high << 8;
}

static inline Mask lane_to_mask(Lane lane) {
#if defined(__SSE2__) && !defined(RATION_PORTABLE)
    return (Mask)_mm_movemask_epi8((__m128i)lane);
#else
    return lane_to_mask_portable(lane);
#endif
}

// The index of the lowest set bit of a nonzero mask.
static inline int mask_find_first(Mask mask) {
    return __builtin_ctzll(mask);
}

static inline int mask_find_last(Mask mask) {
    return BLOCK_SIZE - 1 - __builtin_clzll(mask);
}

// Prefix XOR: sets the bits from the first set bit up to the second, from the third up to the fourth, and so
// on.
static inline Mask mask_prefix_xor(Mask mask) {
#pragma GCC unroll 6
    for (int shift = 1; shift < BLOCK_SIZE; shift *= 2)
        mask ^= mask << shift;
    return mask;
}

typedef struct {
    Mask quote;                // that begins or ends a string
    Mask string;               // from an opening quote up to, but excluding, the closing one
    Mask escaped;              // the byte after a backslash
    Mask control_or_non_ascii; // control characters and non-ASCII bytes
    // Outside strings:
    Mask open, close, comma, colon, space;
    Mask literal;       // everything else: numbers, true, false and null
    Mask literal_start; // the first byte of each
} Block;

// State carried from one block to the next. Zero-initialized, it means outside any string.
typedef struct {
    Mask string, escaped, literal;
} BlockCarry;

static inline Mask block_find_escaped(Mask backslash, Mask *carry) {
    Mask escaped = *carry;
    *carry = 0;
    for (backslash &= ~escaped; backslash; backslash &= ~escaped) {
        Mask first = backslash & -backslash;
        backslash ^= first;
        escaped |= first << 1;
        *carry = first >> (BLOCK_SIZE - 1);
    }
    return escaped;
}

// Classifies the bytes from `cursor`; those from `end` on count as spaces. Forced inlining lets the compiler
// drop the masks that a caller does not read.
__attribute__((always_inline)) static inline Block block_read(const char *cursor, const char *end,
                                                              BlockCarry *carry) {
    char padded[BLOCK_SIZE];
    if (G_UNLIKELY(end - cursor < BLOCK_SIZE))
        cursor = memcpy(memset(padded, ' ', sizeof padded), cursor, (size_t)(end - cursor));

    Block block = {0};
    Mask backslash = 0;
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK_SIZE; i += LANE_SIZE) {
        Lane bytes;
        memcpy(&bytes, cursor + i, sizeof bytes);
        Lane braces = bytes | 0x20; // turns [ ] into { }
        backslash |= lane_to_mask(bytes == '\\') << i;
        block.quote |= lane_to_mask(bytes == '"') << i;
        block.control_or_non_ascii |= lane_to_mask(bytes < ' ') << i; // signed, so includes non-ASCII
        block.open |= lane_to_mask(braces == '{') << i;
        block.close |= lane_to_mask(braces == '}') << i;
        block.comma |= lane_to_mask(bytes == ',') << i;
        block.colon |= lane_to_mask(bytes == ':') << i;
        block.space |= lane_to_mask((bytes == ' ') | (bytes == '\n') | (bytes == '\r') | (bytes == '\t'))
                       << i;
    }

    block.escaped = block_find_escaped(backslash, &carry->escaped);
    block.quote &= ~block.escaped;
    block.string = mask_prefix_xor(block.quote) ^ carry->string;
    carry->string = -(block.string >> (BLOCK_SIZE - 1));

    Mask outside = ~(block.string | block.quote);
    block.open &= outside;
    block.close &= outside;
    block.comma &= outside;
    block.colon &= outside;
    block.space &= outside;
    block.literal = outside & ~(block.open | block.close | block.comma | block.colon | block.space);
    block.literal_start = block.literal & ~(block.literal << 1 | carry->literal);
    carry->literal = block.literal >> (BLOCK_SIZE - 1);
    return block;
}
