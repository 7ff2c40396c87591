// Seals and unseals (see secrets/seal.h) a run's attributes, params and state.
#pragma once

#include "secrets/seal.h"
#include "store/runs/runs.h"

// run_attribute_read and run_attribute_write, with secrets sealed. A secret that cannot be unsealed reads as
// REDACTED. `secrets` may be NULL for reading.
bool run_attribute_read_sealed(Store *store, int64_t run, const char *name, Secrets *secrets, GString *out);
bool run_attribute_write_sealed(Store *store, int64_t run, const char *name, Secrets *secrets, Slice value,
                                Error **error);

// Returns false if the attribute is missing, or any part of it cannot be unsealed.
bool run_attribute_read_intact(Store *store, int64_t run, const char *name, GString *out);

// Writes the output of a child process, of whose secrets `secrets` has only some: see
// secrets_seal_suspicious.
void run_attribute_write_child_log(Store *store, int64_t run, const char *name, const Secrets *secrets,
                                   Slice log);

// Sets `sealed_params` from `params` and `state`. Returns whether they have changed. `secrets` may be NULL.
bool run_seal_params(Store *store, Run *run, Secrets *secrets);

// The params in `sealed_params`, as a new list. `for_display` masks their secrets.
GStrv run_open_params(Store *store, const Run *run, bool for_display);

// Unseals a key, a value or a snapshot of the state. Fails if another machine has sealed a part of it.
bool state_open_text(Store *store, const Context *context, GString *text, Error **error);
void state_seal_text(Store *store, const Context *context, GString *text);

// For a file whose `content` is about to be stored: adds the secrets among its JSON or YAML members.
void file_scan_for_secrets(Secrets *secrets, const char *path, Slice content);
