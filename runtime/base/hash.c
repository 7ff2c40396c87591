#include "base/hash.h"

#define XXH_INLINE_ALL // one library fewer to load at each start
#include <xxhash.h>

Hash hash_bytes(Slice bytes) {
    XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.length);
    return (Hash){hash.low64, hash.high64};
}

Hash hash_concatenation(Slice first, Slice second) {
    XXH3_state_t state = {0};
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, first.data, first.length);
    XXH3_128bits_update(&state, second.data, second.length);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return (Hash){hash.low64, hash.high64};
}

Hash hash_secret(Slice bytes) {
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(digest, (const guchar *)bytes.data, (gssize)bytes.length);
    Hash halves[2];
    g_checksum_get_digest(digest, (guint8 *)halves, &(gsize){sizeof halves});
    return halves[0];
}

guint hash_get_table_hash(const void *hash) {
    return (guint)((const Hash *)hash)->low;
}

gboolean hash_equal(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Hash)) == 0;
}
