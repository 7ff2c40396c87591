#include "base/embedded.h"

const EmbeddedFile *embedded_find(const char *path) {
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (g_str_equal(file->path, path))
            return file;
    return NULL;
}

char *embedded_extract_name(const EmbeddedFile *file, const char *prefix, const char *suffix) {
    if (!g_str_has_prefix(file->path, prefix) || !g_str_has_suffix(file->path, suffix))
        return NULL;
    return g_strndup(file->path + strlen(prefix), strlen(file->path) - strlen(prefix) - strlen(suffix));
}
