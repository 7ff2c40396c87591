#include "db/peers.h"

#include <sys/random.h>

#include "base/system/process.h"
#include "db/driver.h"

int64_t peers_generate_id(void) {
    uint64_t random;
    if (getentropy(&random, sizeof random) != 0)
        g_error("getentropy failed: cannot generate a peer id");
    return (int64_t)(random >> 2) + 1;
}

int64_t peers_get_own_id(const Peers *peers) {
    return peers->own_id;
}

bool peers_is_alive(const Peers *peers, int64_t id) {
    return id == peers->own_id || peers->store->driver->is_peer_alive(peers->store, id);
}

pid_t peers_get_stopped_pid(const Peers *peers, int64_t id) {
    pid_t pid = peers->store->driver->get_peer_pid(peers->store, id);
    return pid && process_is_stopped(pid) ? pid : 0;
}

bool peers_is_running(const Peers *peers, int64_t id) {
    return peers_is_alive(peers, id) && !peers_get_stopped_pid(peers, id);
}

const char *peers_get_notification_path(const Peers *peers) {
    return peers->store->driver->get_notification_path(peers->store);
}
