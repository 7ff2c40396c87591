// Maps a URL to the operation whose limits it is charged to.
#pragma once

#include "config/config.h"

typedef struct Router Router;

Router *router_new(Config *config);
void router_free(Router *router);

// Returns the operation that matches `url` on `origin`. Without a match, returns the fallback operation of
// the provider at `origin` or, for an unknown origin, of a provider created for it. A tie is an error unless
// `referrer`, the provider that redirected the call (or NULL), breaks it. The result lives as long as the
// router.
const Operation *router_find(Router *router, const char *method, const char *url, const char *origin,
                             const Provider *referrer, Error **error);
