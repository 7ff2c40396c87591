#include "net/parsed_url_cache.h"

#include "base/slice.h"
#include "base/url.h"

// Whether parsing would leave a path and query unchanged. Setting a URL part skips validation, keeps dot
// segments and changes the letter case of escapes.
static bool is_normalized(const char *path) {
    for (const char *at = path; *at; at++)
        if (*at <= ' ' || *at > '~' || *at == '%' || *at == '#' || (*at == '/' && at[1] == '.'))
            return false;
    return *path == '/';
}

static bool replace_path(CURLU *parsed, const char *path_and_query) {
    const char *question_mark = strchrnul(path_and_query, '?');
    g_autofree char *path = g_strndup(path_and_query, question_mark - path_and_query);
    return curl_url_set(parsed, CURLUPART_PATH, path, 0) == CURLUE_OK &&
           curl_url_set(parsed, CURLUPART_QUERY, *question_mark ? question_mark + 1 : NULL, 0) == CURLUE_OK;
}

static bool try_reuse_parsed_url(const ParsedUrlCache *cache, const char *url) {
    if (!cache->prefix || !g_str_has_prefix(url, cache->prefix))
        return false;
    const char *path_and_query = url + strlen(cache->prefix);
    return is_normalized(path_and_query) && replace_path(cache->parsed, path_and_query);
}

static void parse_url(ParsedUrlCache *cache, const char *url) {
    parsed_url_cache_clear(cache);
    cache->parsed = curl_url();
    if (curl_url_set(cache->parsed, CURLUPART_URL, url, 0) != CURLUE_OK) {
        parsed_url_cache_clear(cache);
        return;
    }
    // If the host is empty, curl parses the start of the path as the host.
    const char *path = url_get_path(url);
    cache->prefix = path[-1] == '/' ? NULL : g_strndup(url, path - url);
}

void parsed_url_cache_set_url(ParsedUrlCache *cache, CURL *easy, const char *url) {
    if (!try_reuse_parsed_url(cache, url))
        parse_url(cache, url);
    curl_easy_setopt(easy, CURLOPT_CURLU, cache->parsed);
    curl_easy_setopt(easy, CURLOPT_URL, url);
}

void parsed_url_cache_clear(ParsedUrlCache *cache) {
    g_clear_pointer(&cache->parsed, curl_url_cleanup);
    g_clear_pointer(&cache->prefix, g_free);
}
