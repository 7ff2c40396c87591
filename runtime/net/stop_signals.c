#include "net/stop_signals.h"

sigset_t stop_signals_block(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

struct StopSignals {
    uv_signal_t interrupt, terminate;
    int count;
};

static void on_signal(uv_signal_t *handle, G_GNUC_UNUSED int signal_number) {
    ((StopSignals *)handle->data)->count++;
}

StopSignals *stop_signals_new(Loop *loop) {
    StopSignals *signals = g_new0(StopSignals, 1);
    uv_signal_init(loop_get_uv(loop), &signals->interrupt);
    uv_signal_init(loop_get_uv(loop), &signals->terminate);
    signals->interrupt.data = signals->terminate.data = signals;
    uv_signal_start(&signals->interrupt, on_signal, SIGINT);
    uv_signal_start(&signals->terminate, on_signal, SIGTERM);
    return signals;
}

static void on_interrupt_handle_closed(uv_handle_t *handle) {
    loop_close_and_free(&((StopSignals *)handle->data)->terminate);
}

void stop_signals_free(StopSignals *signals) {
    uv_close((uv_handle_t *)&signals->interrupt, on_interrupt_handle_closed);
}

int stop_signals_get_count(const StopSignals *signals) {
    return signals->count;
}
