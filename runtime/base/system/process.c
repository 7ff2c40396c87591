#include "base/system/process.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

// The fields of /proc/PID/stat after the command's name; see proc(5).
enum { STATE_FIELD, PARENT_FIELD, REMAINING_FIELDS };

// Returns NULL if the process does not exist.
static GStrv read_stat_fields(pid_t pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *text = NULL;
    const char *name_end = g_file_get_contents(path, &text, NULL, NULL) ? strrchr(text, ')') : NULL;
    return name_end ? g_strsplit(name_end + strlen(") "), " ", REMAINING_FIELDS + 1) : NULL;
}

pid_t process_get_parent(pid_t pid) {
    g_auto(GStrv) fields = read_stat_fields(pid);
    return fields ? (pid_t)g_ascii_strtoll(fields[PARENT_FIELD], NULL, 10) : 0;
}

bool process_is_stopped(pid_t pid) {
    g_auto(GStrv) fields = read_stat_fields(pid);
    return fields && g_str_equal(fields[STATE_FIELD], "T");
}

// F_GETLK would need a descriptor, and closing one drops this process's POSIX locks on the file. The device
// is not compared, since stat and /proc/locks disagree about it on btrfs and overlayfs.
pid_t process_find_lock_holder(const char *path, off_t offset) {
    struct stat file;
    g_autofree char *locks = NULL;
    if (stat(path, &file) != 0 || !g_file_get_contents("/proc/locks", &locks, NULL, NULL))
        return 0;
    g_autofree char *pattern =
        g_strdup_printf("^\\d+: (?:POSIX|FLOCK) +ADVISORY +WRITE +(\\d+) \\w+:\\w+:%ju (\\d+) (\\w+)$",
                        (uintmax_t)file.st_ino);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, locks, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        if (g_ascii_strtoll(groups[2], NULL, 10) <= offset &&
            (g_str_equal(groups[3], "EOF") || offset <= g_ascii_strtoll(groups[3], NULL, 10)))
            return (pid_t)g_ascii_strtoll(groups[1], NULL, 10);
    }
    return 0;
}

char *process_describe(pid_t pid) {
    if (!pid)
        return g_strdup("another process");
    if (!process_is_stopped(pid))
        return g_strdup_printf("process %d", pid);
    return g_strdup_printf(
        "process %d, which is stopped (continue it with `fg` or `kill -CONT %d`, or end it)", pid, pid);
}
