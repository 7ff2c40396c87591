#include "base/clock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    _Atomic Duration skipped;
    _Atomic Duration wall_offset;
} Offsets;

struct Clock {
    bool is_simulated;
    bool is_manual;
    Offsets *offsets; // `own_offsets`, or a shared mapping
    Offsets own_offsets;
    _Atomic Time remote_offset; // offset of the remote clock from uptime, or 0 if not synchronized
    _Atomic Duration uncertainty;
};

Clock *clock_new_real(void) {
    Clock *clock = g_new0(Clock, 1);
    clock->offsets = &clock->own_offsets;
    return clock;
}

Clock *clock_new_simulated(void) {
    Clock *clock = clock_new_real();
    clock->is_simulated = true;
    return clock;
}

Clock *clock_new_manual(Time now) {
    Clock *clock = clock_new_simulated();
    clock->is_manual = true;
    clock_skip(clock, SECOND); // callers use a monotonic time of 0 to mean unset
    clock_step(clock, now - SECOND);
    return clock;
}

Clock *clock_new_shared(const char *path, Error **error) {
    void *shared = MAP_FAILED;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor >= 0 && lseek(descriptor, 0, SEEK_END) == sizeof(Offsets))
        shared = mmap(NULL, sizeof(Offsets), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (descriptor >= 0)
        close(descriptor);
    if (shared == MAP_FAILED) {
        fail(error, ERROR_INVALID_CONFIG, "%s is not a writable clock file of %zu bytes", path,
             sizeof(Offsets));
        return NULL;
    }
    Clock *clock = clock_new_simulated();
    clock->offsets = shared;
    return clock;
}

void clock_detach(Clock *clock) {
    clock->own_offsets.skipped = clock->offsets->skipped;
    clock->own_offsets.wall_offset = clock->offsets->wall_offset;
    if (clock->offsets != &clock->own_offsets)
        munmap(clock->offsets, sizeof(Offsets));
    clock->offsets = &clock->own_offsets;
    clock->is_simulated = true;
}

void clock_free(Clock *clock) {
    if (clock)
        clock_detach(clock);
    g_free(clock);
}

static int64_t read_system_clock(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static int64_t read_clock(const Clock *clock, clockid_t id) {
    return clock->is_manual ? 0 : read_system_clock(id);
}

Duration clock_get_uptime(void) {
    return read_system_clock(CLOCK_BOOTTIME);
}

void clock_sync_to_remote(Clock *clock, const ClockOffsetEstimate *estimate) {
    if (clock->is_manual)
        return;
    clock->remote_offset = estimate->min_offset;
    clock->uncertainty = estimate->uncertainty;
}

Duration clock_get_uncertainty(const Clock *clock) {
    return clock->uncertainty;
}

// Machines share no monotonic clock, so a clock synchronized to a remote one can detect only simulated steps.
Time clock_get_epoch(const Clock *clock, Time wall, Duration monotonic) {
    return clock->remote_offset ? clock->offsets->wall_offset : wall - monotonic;
}

Time clock_now(const Clock *clock) {
    Time remote_offset = clock->remote_offset;
    return remote_offset + read_clock(clock, remote_offset ? CLOCK_BOOTTIME : CLOCK_REALTIME) +
           clock->offsets->skipped + clock->offsets->wall_offset;
}

Duration clock_get_monotonic(const Clock *clock) {
    return read_clock(clock, CLOCK_BOOTTIME) + clock->offsets->skipped;
}

bool clock_is_simulated(const Clock *clock) {
    return clock->is_simulated;
}

void clock_skip(Clock *clock, Duration duration) {
    clock->offsets->skipped += duration;
}

void clock_step(Clock *clock, Duration step) {
    clock->offsets->wall_offset += step;
}
