#include "base/system/file_lock.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/system/process.h"
#include "base/system/suspend.h"

// flock itself has no timeout.
#define POLL_INTERVAL MILLISECOND

bool file_lock_acquire(int descriptor, const char *path, Duration timeout, const int *cancelled,
                       Error **error) {
    for (Duration waited = 0;; waited += POLL_INTERVAL) {
        suspend_defer();
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0)
            return true;
        int cause = errno;
        suspend_allow();
        if (cause != EWOULDBLOCK)
            return fail(error, ERROR_NOT_SAVED, "cannot lock %s: %s", path, g_strerror(cause));
        if (waited >= timeout || (cancelled && g_atomic_int_get(cancelled))) {
            g_autofree char *holder = process_describe(process_find_lock_holder(path, 0));
            return fail(error, ERROR_TIMEOUT, "%s is locked by %s", path, holder);
        }
        g_usleep(POLL_INTERVAL);
    }
}

void file_lock_close(int descriptor) {
    close(descriptor);
    suspend_allow();
}
