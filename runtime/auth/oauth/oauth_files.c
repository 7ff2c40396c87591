#include "auth/oauth/oauth_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/system/file_lock.h"
#include "format/json/scan.h"

#define LOCK_TIMEOUT MINUTE

struct OAuthLock {
    int descriptor;
};

bool oauth_is_enabled(const Provider *provider) {
    return provider->auth.kind == AUTH_OAUTH || (provider->auth.kind == AUTH_NONE && provider->mcp);
}

const char *oauth_get_server_url(const Provider *provider) {
    return provider->mcp ? provider->mcp : provider->url;
}

Error *oauth_append_login_hint(Error *error, const Provider *provider) {
    error_append(error, "; run `ration login %s`", provider->name);
    return error;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

char *oauth_file_get_path(const Provider *provider, const char *extension) {
    g_auto(GStrv) origins = g_strdupv(provider->origins);
    qsort(origins, g_strv_length(origins), sizeof *origins, compare_strings);
    g_autofree char *joined_origins = g_strjoinv(" ", origins);
    g_autofree char *key =
        g_strjoin("\n", provider->account, oauth_get_server_url(provider), joined_origins, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    return g_strdup_printf("%s/ration/sign-in/%s-%.32s.%s", g_get_user_state_dir(), provider->name, digest,
                           extension);
}

char *oauth_file_read(const char *path, Error **error) {
    g_autofree char *text = NULL;
    g_autoptr(GError) file_error = NULL;
    Slice value;
    if (g_file_get_contents(path, &text, NULL, &file_error)) {
        if (json_check(slice_from_string(text), &value, NULL) && json_get_kind(value) == JSON_OBJECT)
            return g_strndup(value.data, value.length);
        fail(error, ERROR_UNAUTHORIZED, "the sign-in in %s is damaged", path);
    } else if (file_error->code == G_FILE_ERROR_NOENT || file_error->code == G_FILE_ERROR_NOTDIR) {
        return g_strdup("{}");
    } else {
        fail(error, ERROR_UNAUTHORIZED, "cannot read the sign-in: %s", file_error->message);
    }
    return NULL;
}

static bool create_parent_directory(const char *path, Error **error) {
    g_autofree char *directory = g_path_get_dirname(path);
    return g_mkdir_with_parents(directory, 0700) == 0 ||
           fail(error, ERROR_NOT_SAVED, "cannot create directory %s: %s", directory, g_strerror(errno));
}

bool oauth_file_write(const char *path, const GString *content, Error **error) {
    g_autoptr(GError) file_error = NULL;
    return create_parent_directory(path, error) &&
           (g_file_set_contents_full(path, content->str, (gssize)content->len,
                                     G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0600,
                                     &file_error) ||
            fail(error, ERROR_NOT_SAVED, "cannot save the sign-in: %s", file_error->message));
}

bool oauth_file_remove(const char *path, Error **error) {
    return unlink(path) == 0 || errno == ENOENT ||
           fail(error, ERROR_NOT_SAVED, "cannot remove %s: %s", path, g_strerror(errno));
}

OAuthLock *oauth_lock_acquire(const Provider *provider, const int *is_cancelled, Error **error) {
    g_autofree char *path = oauth_file_get_path(provider, "lock");
    if (!create_parent_directory(path, error))
        return NULL;
    OAuthLock lock = {open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
    if (lock.descriptor < 0)
        fail(error, ERROR_NOT_SAVED, "cannot open %s: %s", path, g_strerror(errno));
    else if (file_lock_acquire(lock.descriptor, path, LOCK_TIMEOUT, is_cancelled, error))
        return g_memdup2(&lock, sizeof lock);
    else
        close(lock.descriptor);
    return NULL;
}

void oauth_lock_release(OAuthLock *lock) {
    file_lock_close(lock->descriptor);
    g_free(lock);
}
