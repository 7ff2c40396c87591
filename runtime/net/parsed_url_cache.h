// Sets the URL of an easy handle, reusing the previously parsed URL.
//
// Given only a string, curl parses and reserializes it for each request, which is a sixth of its work on a
// small request. So it also gets a parsed URL, in which usually only the path and the query are replaced.
#pragma once

#include <curl/curl.h>

// Zero-initialize before use.
typedef struct {
    CURLU *parsed; // NULL if curl cannot parse the URL, which the transfer will then report
    char *prefix;  // the parsed URL's text before its path, or NULL
} ParsedUrlCache;

// `cache` must outlive the transfer of `easy`.
void parsed_url_cache_set_url(ParsedUrlCache *cache, CURL *easy, const char *url);

void parsed_url_cache_clear(ParsedUrlCache *cache);
