#include "cli/script_file.h"

#include <stdlib.h>

#include "cli/workflow.h"

// Resolves a symbolic link, so that a workflow that is linked from, say, ~/bin finds its modules.
static char *get_script_directory(const char *path) {
    g_autofree char *target = g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : NULL;
    return g_path_get_dirname(target ? target : path);
}

bool script_file_read(ScriptFile *file, const char *path, GStrv params, Error **error) {
    g_autoptr(GError) read_error = NULL;
    size_t length;
    if (!pairs_check((const char *const *)params, error))
        return false;
    if (!g_file_get_contents(path, &file->source, &length, &read_error))
        return fail(error, ERROR_INVALID_CONFIG, "%s", read_error->message);
    file->directory = get_script_directory(path);
    file->script =
        (Script){path, {file->source, length}, file->directory, .params = (const char *const *)params};
    return true;
}

void script_file_clear(ScriptFile *file) {
    g_free(file->source);
    g_free(file->directory);
}
