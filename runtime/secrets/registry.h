// What the files of secrets/ share.
#pragma once

#include "base/hash.h"
#include "secrets/needles.h"
#include "secrets/secrets.h"

// A value has the flags of every source that has added it. Those of the low byte are stored.
enum {
    SECRET_CONFIRMED = 1,
    SECRET_LIKELY = 2,     // a candidate whose name and form both suggest a credential
    SECRET_PASSWORD = 4,   // its source suggests that a person chose it
    SECRET_PORTABLE = 8,   // from the environment or the configuration, which another machine may share
    SECRET_GUESSABLE = 16, // it has no random part, or encodes a value that has none
    SECRET_FROM_RESPONSE = 32,
    SECRET_PERSISTENT = 64,   // never evicted
    SECRET_PROVISIONAL = 128, // only in a marker: not known to be a secret
    SECRET_EXPORTED = 256,
};

typedef struct {
    char *value;
    char *variable; // the environment variable that holds it, or NULL
    unsigned flags;
    Hash stretched; // see secrets/cipher.h; zero until it is needed
} Secret;

struct Secrets {
    GPtrArray *list;      // of Secret, oldest first
    GHashTable *by_value; // of Secret
    Needles *encodings;   // of Secret
    Needles *output;      // the encodings that are masked in output
    Needles *recent;      // see secrets_has_recent; or NULL
    guint evictable_count;
    guint revision;
    GHashTable *by_tag; // of the first `tagged_count` encodings
    guint tagged_count;
    GHashTable *script_words;        // random words of scripts that no request has used yet
    GHashTable *warned_destinations; // of output
};

// Adds `value`, or adds `flags` to it. `variable` may be NULL. NULL if `value` is empty or is masked already.
Secret *registry_add(Secrets *secrets, Slice value, unsigned flags, const char *variable);

// Bounds the number of secrets without SECRET_PERSISTENT. It invalidates every Secret pointer.
void registry_evict(Secrets *secrets);
