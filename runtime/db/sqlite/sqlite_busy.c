#include "db/sqlite/sqlite_busy.h"

#include "base/system/process.h"
#include "base/system/suspend.h"

// SQLite's own handler soon sleeps 100 ms at a time, for a lock that is held for a fraction of one.
#define RETRY_INTERVAL (MILLISECOND / 5)
#define CHECK_INTERVAL (100 * MILLISECOND)
#define CHECKPOINT_TIMEOUT (2 * SECOND)

// The wait handler's timeout is raised to these, so that `--wait 0` does not fail on ordinary contention.
#define MIN_TIMEOUT_IF_STOPPED SECOND
#define MIN_TIMEOUT_IF_RUNNING (30 * SECOND)
#define WARNING_DELAY_IF_RUNNING (5 * SECOND)

// Where SQLite's file format puts the write lock in the -shm file, and the exclusive lock in the database.
enum { WRITE_LOCK_OFFSET = 120, PENDING_LOCK_OFFSET = 0x40000000 };

static pid_t find_lock_holder(const char *path) {
    g_autofree char *shm_path = g_strconcat(path, "-shm", NULL);
    pid_t writer = process_find_lock_holder(shm_path, WRITE_LOCK_OFFSET);
    return writer ? writer : process_find_lock_holder(path, PENDING_LOCK_OFFSET);
}

// Updates `holder` and `has_timed_out`, and returns whether to keep waiting.
static bool check_lock_wait(BusyWait *wait) {
    const StoreWaitHandler *handler = &wait->store->wait_handler;
    pid_t previous_holder = wait->holder;
    wait->holder = find_lock_holder(wait->path);
    // A process that has timed out must be able to end without waiting again in each transaction.
    if (wait->has_timed_out && wait->holder == previous_holder)
        return false;
    bool is_stopped = process_is_stopped(wait->holder);
    // Without a callback to report the wait, only the minimum timeout applies.
    Duration timeout = MAX(handler->should_continue ? handler->timeout : 0,
                           is_stopped ? MIN_TIMEOUT_IF_STOPPED : MIN_TIMEOUT_IF_RUNNING);
    g_autofree char *holder = process_describe(wait->holder);
    g_autofree char *outage = g_strconcat("it is locked by ", holder, NULL);
    bool is_outage = wait->waited >= (is_stopped ? MIN_TIMEOUT_IF_STOPPED : WARNING_DELAY_IF_RUNNING);
    wait->has_timed_out =
        wait->waited >= timeout ||
        (handler->should_continue && !handler->should_continue(handler->data, is_outage ? outage : NULL));
    return !wait->has_timed_out;
}

int busy_wait_for_lock(void *data, int attempt_count) {
    BusyWait *wait = data;
    Duration now = g_get_monotonic_time();
    if (attempt_count == 0) {
        wait->waited = 0;
        wait->checked_at = now;
    } else if (now - wait->checked_at >= CHECK_INTERVAL) {
        wait->waited += CHECK_INTERVAL; // so that time for which this process was stopped does not count
        wait->checked_at = now;
        if (!check_lock_wait(wait))
            return false;
    }
    suspend_yield();
    g_usleep(RETRY_INTERVAL);
    return true;
}

int busy_wait_briefly(G_GNUC_UNUSED void *data, int attempt_count) {
    g_usleep(RETRY_INTERVAL);
    return attempt_count * RETRY_INTERVAL < CHECKPOINT_TIMEOUT;
}

Error *busy_wait_create_error(const BusyWait *wait) {
    g_autofree char *holder = process_describe(wait->holder);
    return error_new(ERROR_STORE_FAILED, "cannot use the store %s: it is locked by %s", wait->store->name,
                     holder);
}
