// Sanitizes the data that a call stores, with secrets/seal.h.
#pragma once

#include "engine/call.h"
#include "quota/charge.h"
#include "secrets/seal.h"
#include "store/cache/stored_response.h"

// Returns a copy of `response` for storage, without cookies and with its secrets encrypted, including tokens
// that it issues. NULL if it can be stored unchanged.
StoredResponse *sanitize_response(const Call *call, const StoredResponse *response);

// Registers as secrets the tokens in a response body that an error is about to quote.
void sanitize_scan_error_body(const Call *call);

// Replaces a response that was read from the store by a decrypted copy. The result covers its body and
// headers. A marker that cannot be decrypted may leave the JSON invalid.
OpenResult sanitize_restore_response(Engine *engine, OpenMode mode, StoredResponse **response);

SealKey *engine_get_seal_key(const Engine *engine);

// Applies secrets_blind to a request whose hash is stored. Plain candidate secrets are not blinded, so that a
// value has one cache entry whether or not it came from the environment.
bool sanitize_blind_credentials(const Engine *engine, GString *text);

// Replaces each distinct value that holds a secret by its digest.
void sanitize_charge(Engine *engine, Charge *charge);

// The same for a remote job's `id`, if it contains a credential. Takes ownership of `id`.
char *sanitize_job_id(Engine *engine, char *id);

// Inside a transaction: encrypts newly detected secrets in earlier journal entries. Returns whether any entry
// changed.
bool sanitize_journal(Engine *engine);

// Call after that transaction has committed.
void sanitize_after_commit(Engine *engine);

// After the script has ended: runs sanitize_journal in its own transaction, then sanitize_after_commit.
void sanitize_finish_run(Engine *engine);
