#include "base/url.h"

#include <string.h>

char *url_get_origin(const char *url) {
    g_autofree char *authority = g_strndup(url, url_get_path(url) - url);
    g_autofree char *scheme = NULL;
    g_autofree char *host = NULL;
    int port;
    // URL parsers disagree on where the host ends if the authority contains a backslash or a second "@".
    if (strchr(authority, '\\') || strchr(authority, '@') != strrchr(authority, '@'))
        return NULL;
    if (!g_uri_split_network(authority, G_URI_FLAGS_NONE, &scheme, &host, &port, NULL) || !*host)
        return NULL;
    int default_port = g_str_equal(scheme, "https") ? 443 : g_str_equal(scheme, "http") ? 80 : 0;
    if (!default_port)
        return NULL;
    g_autofree char *lower_host = g_ascii_strdown(host, -1);
    return g_uri_join(G_URI_FLAGS_NONE, scheme, NULL, lower_host, port < 0 ? default_port : port, "", NULL,
                      NULL);
}

bool url_has_userinfo(const char *url) {
    return memchr(url, '@', url_get_path(url) - url);
}

const char *url_get_path(const char *url) {
    const char *slashes = strstr(url, "://");
    const char *host = slashes ? slashes + 3 : url;
    return host + strcspn(host, "/?#");
}
