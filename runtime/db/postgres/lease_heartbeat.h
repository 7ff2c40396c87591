// A thread that renews the process's lease and listens for notifications, even while the main thread is
// blocked. It has its own connection, which it opens on first use.
#pragma once

#include "db/postgres/pg_address.h"

typedef struct LeaseHeartbeat LeaseHeartbeat;

// `address` must outlive it.
LeaseHeartbeat *lease_heartbeat_start(const PgAddress *address, int64_t peer, Duration lease_ttl,
                                      Error **error);
void lease_heartbeat_stop(LeaseHeartbeat *heartbeat);

// Starts listening. Returns the path of a file whose modification time changes whenever a notification
// arrives or may have been missed.
const char *lease_heartbeat_subscribe(LeaseHeartbeat *heartbeat);
