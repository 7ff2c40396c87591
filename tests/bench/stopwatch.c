// Runs a command on one core, and ends its stderr with a line of wall seconds, CPU seconds and peak
// kilobytes. taskset and time would add their own start to it, and count only hundredths.
//   stopwatch CORE COMMAND [ARGUMENT]...
#include <err.h>
#include <glib.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double seconds(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int count, char **arguments) {
    if (count < 3)
        errx(2, "usage: stopwatch CORE COMMAND [ARGUMENT]...");
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(strtoul(arguments[1], NULL, 10), &cores);
    if (sched_setaffinity(0, sizeof cores, &cores) != 0)
        err(2, "core %s", arguments[1]);

    int64_t began = g_get_monotonic_time();
    pid_t child;
    int status;
    struct rusage usage;
    if (posix_spawnp(&child, arguments[2], NULL, NULL, arguments + 2, environ) != 0 ||
        wait4(child, &status, 0, &usage) != child)
        errx(2, "cannot run %s", arguments[2]);
    fprintf(stderr, "\n%f %f %ld\n", (double)(g_get_monotonic_time() - began) / 1e6,
            seconds(usage.ru_utime) + seconds(usage.ru_stime), usage.ru_maxrss);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
