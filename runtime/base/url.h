// Extracts the components of absolute URLs.
#pragma once

#include <glib.h>
#include <stdbool.h>

// "https://host:443", in lower case and always with the port, as a new string. NULL unless `url` is an
// absolute http or https URL.
char *url_get_origin(const char *url);

// Whether an absolute URL has a user name or password before its host.
bool url_has_userinfo(const char *url);

// What follows the host and port of an absolute URL: its path, query and fragment.
const char *url_get_path(const char *url);
