// The cryptography of secrets/, and the key that it uses.
#pragma once

#include "base/hash.h"

// The user's key, which is read from seal.key in the state directory, or created there, when it is first
// needed. A zeroed struct is ready for use.
typedef struct {
    bool is_ephemeral; // no file is created: without one, the key is random and lasts as long as the struct
    bool is_loaded;
    guchar bytes[32];
    int64_t id;
} SealKey;

// Identifies the key without revealing it; never 0.
int64_t seal_key_get_id(SealKey *key);

// HMAC-SHA-256 of `bytes` under `key`, truncated.
Hash seal_key_compute_digest(SealKey *key, Slice bytes);

// The rest is private to secrets/.

// Appends the nonce, the ciphertext and the tag of AES-256-GCM, which also authenticates `header`. The nonce
// is a keyed digest of `header` and `plaintext`, so equal values encrypt alike and a response is still stored
// once.
void cipher_encrypt(SealKey *key, Slice header, Slice plaintext, GString *out);

// Appends the plaintext. False if `sealed` is damaged or was encrypted under another key.
bool cipher_decrypt(SealKey *key, Slice header, Slice sealed, GString *out);

// The same for store format 2: a SHA-256 prefix, which is also the nonce, and a ciphertext of AES-256-CTR.
bool cipher_decrypt_format_2(SealKey *key, Slice sealed, GString *out);

// A key that is derived from `value` alone, by scrypt, so that each guess at `value` is expensive.
Hash cipher_stretch(const char *value);

// HMAC-SHA-256, truncated.
Hash cipher_compute_hmac(Slice key, Slice bytes);
