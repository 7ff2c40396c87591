// Stores OAuth sessions in files under $XDG_STATE_HOME/ration/sign-in that only their owner can read. A file
// name consists of the provider's name and a digest of its account, server URL and origins, so tokens are not
// reused after a provider's URLs change.
#pragma once

#include "config/provider.h"

// Whether `provider` uses OAuth: its `auth` says so, or it is an MCP server without `auth`.
bool oauth_is_enabled(const Provider *provider);

// Returns the URL of the resource that tokens are requested for.
const char *oauth_get_server_url(const Provider *provider);

// Appends the `ration login` command to the message of `error`. Returns `error`.
Error *oauth_append_login_hint(Error *error, const Provider *provider);

// Returns the path of the provider's file with `extension`, as a new string.
char *oauth_file_get_path(const Provider *provider, const char *extension);

// The JSON object in a file, as a new string; "{}" if there is no such file.
char *oauth_file_read(const char *path, Error **error);

// Replaces the file atomically and durably.
bool oauth_file_write(const char *path, const GString *content, Error **error);

// Succeeds if the file does not exist.
bool oauth_file_remove(const char *path, Error **error);

// An inter-process lock. Code that modifies a session must hold it from loading the tokens until it has saved
// them.
typedef struct OAuthLock OAuthLock;

// Blocks until the lock is acquired. Fails after one minute, or when another thread sets `*is_cancelled`.
// `is_cancelled` may be NULL.
OAuthLock *oauth_lock_acquire(const Provider *provider, const int *is_cancelled, Error **error);
void oauth_lock_release(OAuthLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OAuthLock, oauth_lock_release)
