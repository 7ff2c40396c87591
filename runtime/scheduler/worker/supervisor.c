#include "scheduler/worker/supervisor.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system/process.h"

#define KILL_GRACE_PERIOD (5 * SECOND)

static bool kill_children(void) {
    bool has_killed = false;
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid > 0 && process_get_parent(pid) == getpid())
            has_killed |= kill(pid, SIGKILL) == 0;
    }
    return has_killed;
}

// Orphaned descendants are reparented to this subreaper, even those that have left its session.
static void kill_descendants(void) {
    for (pid_t exited_pid; (exited_pid = waitpid(-1, NULL, WNOHANG)) >= 0;)
        if (!exited_pid && (!kill_children() || wait(NULL) < 0))
            return;
}

static bool try_reap_worker(pid_t worker, int *status) {
    for (pid_t exited_pid; (exited_pid = waitpid(-1, status, WNOHANG)) > 0;)
        if (exited_pid == worker)
            return true;
    return false;
}

typedef enum { WORKER_EXITED, TIMEOUT_EXPIRED, STOP_REQUESTED } WaitResult;

static WaitResult wait_for_worker(pid_t worker, const sigset_t *signals, Duration timeout, int *status) {
    Duration deadline = g_get_monotonic_time() + timeout;
    while (!try_reap_worker(worker, status)) {
        Duration remaining = deadline - g_get_monotonic_time();
        if (remaining <= 0)
            return TIMEOUT_EXPIRED;
        if (sigtimedwait(signals, NULL, &(struct timespec){remaining / SECOND, remaining % SECOND * 1000}) ==
            SIGTERM)
            return STOP_REQUESTED;
    }
    return WORKER_EXITED;
}

static int supervise_worker(pid_t worker, sigset_t *signals, Duration timeout) {
    int status = 0;
    WaitResult result = wait_for_worker(worker, signals, timeout, &status);
    if (result != WORKER_EXITED) {
        kill(worker, SIGINT);
        sigdelset(signals, SIGTERM);
        if (wait_for_worker(worker, signals, MIN(timeout, KILL_GRACE_PERIOD), &status) != WORKER_EXITED) {
            kill(worker, SIGKILL);
            waitpid(worker, &status, 0);
        }
    }
    kill_descendants();
    if (result == TIMEOUT_EXPIRED && status != 0)
        return SUPERVISOR_EXIT_TIMEOUT;
    return WIFEXITED(status) ? WEXITSTATUS(status) : SUPERVISOR_EXIT_SIGNAL_BASE + WTERMSIG(status);
}

static void set_parent_death_signal(pid_t parent, int signal) {
    prctl(PR_SET_PDEATHSIG, signal);
    if (getppid() != parent)
        _exit(SUPERVISOR_EXIT_SIGNAL_BASE + signal);
}

// Memory that is already mapped does not count, since a sanitizer maps terabytes at start-up.
static void limit_heap(size_t max_heap_bytes) {
    enum { DATA_FIELD = 5 };
    g_autofree char *text = NULL;
    g_auto(GStrv) pages =
        g_file_get_contents("/proc/self/statm", &text, NULL, NULL) ? g_strsplit(text, " ", -1) : NULL;
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    rlim_t max_data_bytes =
        max_heap_bytes + (pages ? g_ascii_strtoull(pages[DATA_FIELD], NULL, 10) * getpagesize() : 0);
    limit.rlim_cur = MIN(limit.rlim_cur, max_data_bytes);
    setrlimit(RLIMIT_DATA, &limit);
}

void supervisor_fork_worker(pid_t parent, Duration timeout, size_t max_heap_bytes) {
    sigset_t signals, previous_mask;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &previous_mask);
    prctl(PR_SET_NAME, "ration");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    set_parent_death_signal(parent, SIGTERM);

    pid_t supervisor = getpid(), worker = fork();
    if (worker < 0)
        perror("ration: cannot start a process");
    if (worker != 0)
        _exit(worker < 0 ? EXIT_FAILURE : supervise_worker(worker, &signals, timeout));
    set_parent_death_signal(supervisor, SIGKILL);
    limit_heap(max_heap_bytes);
    sigprocmask(SIG_SETMASK, &previous_mask, NULL);
}
