// The secrets that this process knows, and how they are kept out of diagnostics and output.
//
// A secret is confirmed, or a candidate that may as well be data. Diagnostics mask both. Output masks only
// long confirmed ones. secrets/detect.h finds secrets, and secrets/seal.h keeps them out of the store and
// exports.
#pragma once

#include "base/context.h"

// A shorter value is not searched for within text, where it would match ordinary words and numbers.
enum { SHORTEST_SECRET = 6 };

#define REDACTED "[redacted]"

Secrets *secrets_new(void);
void secrets_free(Secrets *secrets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Secrets, secrets_free)

// context_new, with secrets that its log masks.
Context *secrets_create_context(Clock *clock, uint32_t seed);

// Adds a confirmed secret. It is recognised as it is, and as a URL, a form, JSON, CSV and base64 encode it.
void secrets_add(Secrets *secrets, const char *value);

void secrets_add_all(Secrets *secrets, const Secrets *source);

// It changes whenever a secret is added for good or confirmed.
guint secrets_get_revision(const Secrets *secrets);

// Whether `value` itself is a secret. One shorter than SHORTEST_SECRET counts only if it is confirmed.
bool secrets_has_value(const Secrets *secrets, const char *value);

// The value of the first secret in `text`, or NULL.
const char *secrets_find_first(const Secrets *secrets, Slice text);

// Whether `text` has a confirmed secret, or a candidate whose name and form both suggest a credential.
bool secrets_has_credential(const Secrets *secrets, Slice text);

// Replaces each secret in `text` by REDACTED, and returns whether there was one. Diagnostics use log_mask.
bool secrets_mask(const Secrets *secrets, GString *text);

// The same for only those that secrets_has_credential looks for.
bool secrets_mask_credentials(const Secrets *secrets, GString *text);

// The same for those that store format 2 masked in the keys of its journal.
bool secrets_mask_as_format_2(const Secrets *secrets, GString *text);

// For results and files: returns `text` without the confirmed secrets of 12 characters or more. If it had
// one, the result is in `buffer`, and a warning names `destination`, once for each.
Slice secrets_mask_output(const Context *context, const char *destination, Slice text, GString *buffer);

// The same in place, for text on its way to stdout. If that is a log, it masks every secret.
void secrets_mask_stdout(const Context *context, const char *destination, GString *text);

// How many bytes at the end of a piece of output may be the start of a secret that the next piece completes.
size_t secrets_get_output_overlap(const Secrets *secrets);
