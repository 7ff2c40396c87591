// Opens a page in the user's browser.
#pragma once

#include "base/error.h"

// Spawns $BROWSER or, on a desktop, xdg-open, without a shell and without waiting. `url` replaces each
// argument that is exactly `%s`, or is appended if there is none. Does nothing if neither program applies.
bool browser_open(const char *url, Error **error);
