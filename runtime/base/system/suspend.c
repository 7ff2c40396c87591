#include "base/system/suspend.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

// The fields of `state`: the pending signal's number, whether a thread is stopping the process, and the count
// of threads in a critical section.
enum { SIGNAL_MASK = 0xFF, IS_STOPPING = 0x100, ONE_THREAD = 0x200 };

// A signal handler is given no context, and may run on any thread.
static atomic_uint state;
static atomic_bool is_ignoring_sigttou;
static _Thread_local unsigned nesting_depth;

static void handle_stop_signal(int number);

static void set_handler(int number, void (*handler)(int)) {
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

// Returns when the process is continued. The parent sees the signal that was sent, as without a handler.
// Other handlers wait until `state` is reset: libedit's for SIGCONT sets the terminal's mode, which may raise
// SIGTTOU.
static void stop_if_pending(void) {
    unsigned pending = state;
    if (!pending || pending > SIGNAL_MASK || !atomic_compare_exchange_strong(&state, &pending, IS_STOPPING))
        return;
    int number = (int)pending, saved_errno = errno;
    sigset_t other_signals, previous_mask;
    sigfillset(&other_signals);
    sigdelset(&other_signals, number);
    set_handler(number, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &other_signals, &previous_mask);
    (void)raise(number);
    state &= ~(unsigned)(IS_STOPPING | SIGNAL_MASK);
    set_handler(number, handle_stop_signal);
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    errno = saved_errno;
}

static void handle_stop_signal(int number) {
    unsigned before = state;
    while (!atomic_compare_exchange_weak(&state, &before, (before & ~(unsigned)SIGNAL_MASK) | number))
        continue;
    // A restarted write to the terminal would raise it again for ever. While it is ignored, the write
    // succeeds.
    if (number == SIGTTOU && before >= ONE_THREAD) {
        set_handler(SIGTTOU, SIG_IGN);
        is_ignoring_sigttou = true;
    }
    stop_if_pending();
}

// As in the kernel, SIGCONT discards a pending stop.
static void handle_sigcont(G_GNUC_UNUSED int number) {
    state &= ~(unsigned)SIGNAL_MASK;
}

static void install_handlers(void) {
    const int stop_signals[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        struct sigaction inherited;
        if (sigaction(stop_signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            set_handler(stop_signals[i], handle_stop_signal);
    }
    set_handler(SIGCONT, handle_sigcont);
}

static void enter_section(void) {
    state += ONE_THREAD;
    while (state & IS_STOPPING) // another thread has committed to the stop, so no lock may be taken yet
        g_thread_yield();
}

static void leave_section(void) {
    state -= ONE_THREAD;
    if (is_ignoring_sigttou && atomic_exchange(&is_ignoring_sigttou, false))
        set_handler(SIGTTOU, handle_stop_signal);
    stop_if_pending();
}

void suspend_defer(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (nesting_depth++)
        return;
    pthread_once(&once, install_handlers);
    enter_section();
}

void suspend_allow(void) {
    g_assert(nesting_depth > 0);
    if (--nesting_depth == 0)
        leave_section();
}

void suspend_yield(void) {
    if (!nesting_depth || !suspend_is_pending())
        return;
    leave_section();
    enter_section();
}

bool suspend_is_pending(void) {
    return state & SIGNAL_MASK;
}
