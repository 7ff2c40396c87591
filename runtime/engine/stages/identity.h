// The identity of a call in the journal: its provider, operation, arguments, URL, headers and body. It
// contains only names from the configuration, so a replay needs neither the credentials nor the same URLs.
#pragma once

#include "engine/call.h"
#include "store/runs/journal.h"

typedef struct Identity Identity;

// Short-lived access tokens, which a resume fetches again. In an identity, such a token is represented by the
// call that obtained it.
typedef struct EphemeralTokens EphemeralTokens;

Identity *identity_new(Engine *engine, const CallRequest *request);
void identity_free(Identity *identity);

// Sets the keys and the credential id of `entry`.
void identity_fill_entry(const Identity *identity, JournalEntry *entry);

// Consumes the journal entry of `task` that has this identity or, with `from_any_task`, that of another task.
// Returns false if there is none.
bool identity_take_entry(const Identity *identity, TaskId task, bool from_any_task,
                         JournalEntryRef *entry_ref);

// Adds `token`, which the call with `identity` obtained. Creates `*tokens` if that is NULL.
void ephemeral_tokens_add(EphemeralTokens **tokens, const char *token, const Identity *identity);
void ephemeral_tokens_free(EphemeralTokens *tokens);
