// Cryptographically random, URL-safe strings.
#pragma once

#include <glib.h>

enum { NONCE_BYTES = 32 }; // the size of a SHA-256 digest

// Returns a new string. Uses the system's random source, since the context's can be seeded.
char *nonce_new(void);

// Returns `bytes` in unpadded base64url, as a new string.
char *nonce_encode_base64url(const guchar bytes[NONCE_BYTES]);
