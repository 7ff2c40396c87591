#include "net/nonce.h"

#include <string.h>

#include <uv.h>

char *nonce_encode_base64url(const guchar bytes[NONCE_BYTES]) {
    char *text = g_strdelimit(g_strdelimit(g_base64_encode(bytes, NONCE_BYTES), "+", '-'), "/", '_');
    text[strcspn(text, "=")] = '\0';
    return text;
}

char *nonce_new(void) {
    guchar bytes[NONCE_BYTES];
    int result = uv_random(NULL, NULL, bytes, sizeof bytes, 0, NULL);
    if (result != 0)
        g_error("cannot read random bytes from the system: %s", uv_strerror(result));
    return nonce_encode_base64url(bytes);
}
