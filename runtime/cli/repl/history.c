// File format: one line per entry, escaped as a C string.
#include "cli/repl/history.h"

#include <fcntl.h>
#include <unistd.h>

#include "auth/credentials.h"
#include "base/system/file_lock.h"

#define LOCK_TIMEOUT (2 * SECOND)

// A longer entry, typically pasted data, is not saved: every later update would read and rewrite it.
enum { MAX_ENTRY_BYTES = 16 * 1024 };

// Matches the value after a prefix such as `token = "`, `["X-Api-Key"] = "`, `?apikey=` or `Bearer `. Data
// rows also have fields named `key` and `value`, so after those the value must contain a digit and have 12 or
// more characters.
#define CREDENTIAL_PATTERN                                                                                   \
    "(?:(?:[a-z][_-]?key|token|secret|passw(?:or)?d|bearer|basic|authorization|cookie)[\"'\\]\\s]*=\\s*(?:[" \
    "\"']|\\[\\[)"                                                                                           \
    "|\\b(?:key|value)\\s*=\\s*[\"'](?=[^\"']*\\d)(?=[^\"']{12}))(?!\\$\\{)\\K[^\"'\\]\\n]{6,}"              \
    "|(?:[?&][\\w-]*(?:key|token|secret)=|Bearer )\\K[\\w.~+/=%-]{6,}"

struct HistoryFile {
    const Context *context;
    char *directory, *path;
    Secrets *configured_secrets; // credentials that may not have been read by a call yet
    GRegex *credential_regex;
    bool has_failed;
};

static void add_environment_secrets(Secrets *secrets) {
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_regex_match_simple("(KEY|TOKEN|SECRET|PASSWORD)$", *name, G_REGEX_CASELESS, 0))
            secrets_add(secrets, g_getenv(*name));
}

HistoryFile *history_file_new(const Context *context, Config *config) {
    HistoryFile *file = g_new0(HistoryFile, 1);
    file->context = context;
    file->directory = g_build_filename(g_get_user_state_dir(), "ration", NULL);
    file->path = g_build_filename(file->directory, "history", NULL);
    file->configured_secrets = secrets_new();
    file->credential_regex = g_regex_new(CREDENTIAL_PATTERN, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    credentials_register_all_secrets(config, file->configured_secrets);
    add_environment_secrets(file->configured_secrets);
    return file;
}

void history_file_free(HistoryFile *file) {
    g_regex_unref(file->credential_regex);
    secrets_free(file->configured_secrets);
    g_free(file->path);
    g_free(file->directory);
    g_free(file);
}

GStrv history_file_read(const HistoryFile *file) {
    g_autofree char *text = NULL;
    g_file_get_contents(file->path, &text, NULL, NULL);
    GStrv entries = g_strsplit(text ? g_strchomp(text) : "", "\n", -1);
    for (char **entry = entries; *entry; entry++) {
        g_autofree char *escaped = *entry;
        *entry = g_strcompress(escaped);
    }
    return entries;
}

// Appends `entry`, masked and escaped, to `lines`. Returns whether it contained a credential.
static bool append_entry(const HistoryFile *file, GString *lines, const char *entry) {
    g_autoptr(GString) masked = g_string_new(entry);
    bool has_credential = secrets_mask_credentials(file->context->secrets, masked);
    has_credential |= secrets_mask_credentials(file->configured_secrets, masked);
    g_autofree char *escaped = g_strescape(masked->str, "\"");
    g_string_append_printf(lines, "%s\n", escaped);
    return has_credential;
}

static bool rewrite_file(const HistoryFile *file, const char *entry, GError **write_error) {
    g_auto(GStrv) entries = history_file_read(file);
    g_autoptr(GString) lines = g_string_new(NULL);
    guint count = g_strv_length(entries);
    bool is_new = entry && (count == 0 || !g_str_equal(entries[count - 1], entry)), has_changed = is_new;
    for (guint i = count - MIN(count, (guint)MAX_HISTORY_ENTRIES - is_new); i < count; i++)
        has_changed |= append_entry(file, lines, entries[i]);
    if (is_new)
        append_entry(file, lines, entry);
    return !has_changed || g_file_set_contents_full(file->path, lines->str, (gssize)lines->len,
                                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, write_error);
}

void history_file_update(HistoryFile *file, const char *entry) {
    g_autofree char *masked =
        entry && strlen(entry) <= MAX_ENTRY_BYTES
            ? g_regex_replace_literal(file->credential_regex, entry, -1, 0, "[redacted]", 0, NULL)
            : NULL;
    g_autoptr(GError) write_error = NULL;
    g_mkdir_with_parents(file->directory, 0700);
    // Each write replaces the file, so the lock is on its directory.
    int lock = open(file->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(Error) lock_error = NULL;
    bool is_locked = lock >= 0 && file_lock_acquire(lock, file->directory, LOCK_TIMEOUT, NULL, &lock_error);
    bool is_busy = lock_error && lock_error->code == ERROR_TIMEOUT;
    if ((is_busy || !rewrite_file(file, masked, &write_error)) && !file->has_failed) {
        file->has_failed = true;
        log_line(file->context->log, "warning: the history is not saved: %s",
                 is_busy ? lock_error->message : write_error->message);
    }
    if (is_locked)
        file_lock_close(lock);
    else if (lock >= 0)
        close(lock);
}
