// Keeps secrets out of the store and out of exports.
//
// Sealing replaces each secret in a text by a marker that holds it encrypted, and opening restores the text
// byte for byte. A portable marker also has a tag, by which a machine with another key opens it if it knows
// the same secret.
//
// No stored digest lets a reader test guesses at a password: see secrets_blind.
#pragma once

#include "secrets/cipher.h"
#include "secrets/secrets.h"

// Whether secrets_seal, or secrets_open, would change `text`.
bool secrets_needs_sealing(const Secrets *secrets, Slice text);
bool text_has_marker(Slice text);

typedef enum {
    SEAL_LOCAL,    // only this key opens it
    SEAL_PORTABLE, // for what another machine may need in order to continue a run
} SealScope;

// Returns whether `text` has a secret that a machine with another key cannot know, such as a token from a
// response.
bool secrets_seal(Secrets *secrets, SealKey *key, SealScope scope, GString *text);

// Replaces all of `text`, however short, by one local marker. Unless `secrets` has that value, the marker is
// provisional: a text that may turn out to be a secret, and that is shown until then.
void secrets_seal_whole(const Secrets *secrets, SealKey *key, GString *text);

// For text that is not fully known, such as the log of another process: also seals each random word
// provisionally and, `with_environment`, the value of each environment variable.
void secrets_seal_suspicious(const Secrets *secrets, SealKey *key, bool with_environment, GString *text);

// Appends a marker for each candidate. Opening them adds them to another process's secrets.
void secrets_list_candidates(const Secrets *secrets, SealKey *key, GString *out);

typedef enum {
    OPEN_RUN_DATA,    // adds each secret to `secrets`, as it was classified
    OPEN_CACHE_DATA,  // adds each as a candidate, since to this run it may be data
    OPEN_QUIETLY,     // adds nothing; `secrets` may be NULL
    OPEN_FOR_DISPLAY, // the same, but masks all but provisional markers
} OpenMode;

// From best to worst. What does not open becomes REDACTED.
typedef enum { OPENED_ALL, OPENED_BUT_CREDENTIALS, OPENED_PARTLY } OpenResult;

OpenResult secrets_open(Secrets *secrets, SealKey *key, OpenMode mode, GString *text);

// Whether a secret has been added since the last clearing, which stored text may hold in clear. Evictable
// candidates do not count.
bool secrets_has_recent(const Secrets *secrets);
void secrets_clear_recent(Secrets *secrets);

// Seals the recent secrets in a sealed `text`. Returns whether there were any.
bool secrets_reseal(Secrets *secrets, SealKey *key, GString *text);

// Prepares `text` for an unkeyed hash that other machines must be able to compute. Each guessable password is
// replaced by a digest under `key`, or by REDACTED if that is NULL. A guessable value from the environment or
// the configuration is replaced by its scrypt digest. A value with a random part stays, since it cannot be
// guessed. With `credentials_only`, plain candidates stay too. Returns whether `text` has changed.
bool secrets_blind(const Secrets *secrets, SealKey *key, bool credentials_only, GString *text);

// For a value that the ledger only compares: replaces all of `text` by the SHA-256, in hex, of its blinded
// form.
void secrets_replace_by_digest(const Secrets *secrets, SealKey *key, GString *text);

// Lets secrets_prepare_export keep the value of an environment variable. False if it holds a confirmed
// secret.
bool secrets_include_in_export(Secrets *secrets, const char *name, const char *value);

// Turns a sealed `text` into one that has neither markers nor secrets. Returns whether it has masked a
// candidate.
bool secrets_prepare_export(Secrets *secrets, SealKey *key, GString *text);
