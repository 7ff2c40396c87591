#include "cli/interrupt.h"

#include <signal.h>
#include <unistd.h>

#include "cli/command.h"

// A signal handler is given no context, so this is the process's one mutable global.
static struct {
    volatile sig_atomic_t count;
    volatile sig_atomic_t exit_threshold; // or 0 for the default of 2
    uv_async_t *wakeup;
    void (*notify)(void *data);
    void *data;
    volatile sig_atomic_t is_terminated;
    int64_t last_signal_at; // only the handler uses it
    struct sigaction previous_sigint, previous_sigterm;
} signal_state;

static void on_exit_alarm(G_GNUC_UNUSED int signal_number) {
    _exit(EXIT_INTERRUPTED);
}

static void on_interrupt(int signal_number) {
    // timeout(1) signals the process and then its group, so a SIGTERM within a second of the last signal is
    // not counted.
    int64_t now = g_get_monotonic_time();
    signal_state.is_terminated |= signal_number == SIGTERM;
    if (signal_number == SIGTERM && signal_state.count && now - signal_state.last_signal_at < SECOND)
        return;
    signal_state.last_signal_at = now;
    // No hook can stop Lua inside a pattern match or another C function.
    if (++signal_state.count == MAX(signal_state.exit_threshold, 2)) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_exit_alarm}, NULL);
        alarm(1);
    }
    if (signal_state.notify)
        signal_state.notify(signal_state.data);
    uv_async_send(signal_state.wakeup);
}

void interrupts_install_handlers(Loop *loop, void (*notify)(void *data), void *data) {
    signal_state.count = signal_state.exit_threshold = 0;
    signal_state.notify = notify;
    signal_state.data = data;
    signal_state.wakeup = g_new(uv_async_t, 1);
    uv_async_init(loop_get_uv(loop), signal_state.wakeup, NULL);
    // Without SA_RESTART, so that a script that is reading the terminal stops too.
    struct sigaction action = {.sa_handler = on_interrupt};
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, &signal_state.previous_sigint);
    sigaction(SIGTERM, &action, &signal_state.previous_sigterm);
}

void interrupts_set_exit_threshold(int count) {
    signal_state.exit_threshold = count;
}

void interrupts_restore_handlers(void) {
    sigaction(SIGINT, &signal_state.previous_sigint, NULL);
    sigaction(SIGTERM, &signal_state.previous_sigterm, NULL);
    if (signal_state.exit_threshold)
        alarm(0);
    g_clear_pointer(&signal_state.wakeup, loop_close_handle);
}

int interrupts_get_count(void) {
    return signal_state.count;
}

bool interrupts_has_sigterm(void) {
    return signal_state.is_terminated;
}
