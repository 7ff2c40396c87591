// The processes that share a store: liveness checks and cross-process notification.
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct Peers Peers;

// Never 0.
int64_t peers_get_own_id(const Peers *peers);

// True if liveness cannot be determined, so that the peer's slots stay in use. On a shared store, a peer
// whose lease has expired is dead; a write transaction that finds this revokes the lease, and that peer can
// commit nothing more.
bool peers_is_alive(const Peers *peers, int64_t id);

// The pid of a peer that runs on this machine and is stopped, as by Ctrl-Z or SIGSTOP. Else 0.
pid_t peers_get_stopped_pid(const Peers *peers, int64_t id);

// Whether it is alive and not known to be stopped, so that it is worth waiting for.
bool peers_is_running(const Peers *peers, int64_t id);

// The path of a file whose modification time changes on each notification; NULL for an in-memory or temporary
// store.
const char *peers_get_notification_path(const Peers *peers);
