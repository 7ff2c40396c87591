// A fast, non-cryptographic 128-bit hash. Use hash_secret for secrets.
#pragma once

#include <stdint.h>

#include "base/slice.h"

typedef struct {
    uint64_t low, high;
} Hash;

Hash hash_bytes(Slice bytes);

// Hashes the concatenation of `first` and `second`.
Hash hash_concatenation(Slice first, Slice second);

// The first 128 bits of the SHA-256 digest.
Hash hash_secret(Slice bytes);

// For a GHashTable whose keys point at a Hash.
guint hash_get_table_hash(const void *hash);
gboolean hash_equal(const void *a, const void *b);
