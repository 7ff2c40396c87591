#include "request/route.h"

#include "base/url.h"
#include "request/url_template.h"

// A provider for an origin that is not configured, so that throttling pauses only that origin. It borrows
// from config_get_default_provider.
typedef struct {
    Provider provider;
    Operation fallback_operation;
    char *origins[2];
} UnknownOrigin;

struct Router {
    Config *config;
    GHashTable *unknown_origins; // by origin
};

Router *router_new(Config *config) {
    Router *router = g_new(Router, 1);
    *router = (Router){config, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return router;
}

void router_free(Router *router) {
    g_hash_table_unref(router->unknown_origins);
    g_free(router);
}

static const Operation *get_unknown_origin_operation(Router *router, const char *origin) {
    UnknownOrigin *unknown = g_hash_table_lookup(router->unknown_origins, origin);
    if (unknown)
        return &unknown->fallback_operation;
    const Provider *default_provider = config_get_default_provider(router->config);
    unknown = g_new(UnknownOrigin, 1);
    *unknown = (UnknownOrigin){*default_provider, *default_provider->fallback_operation, {g_strdup(origin)}};
    unknown->provider.url = unknown->origins[0];
    unknown->provider.origins = unknown->origins;
    unknown->provider.fallback_operation = &unknown->fallback_operation;
    unknown->fallback_operation.provider = &unknown->provider;
    unknown->fallback_operation.base = unknown->provider.url;
    g_hash_table_insert(router->unknown_origins, unknown->provider.url, unknown);
    return &unknown->fallback_operation;
}

// The best match so far, and a second one with the same score.
typedef struct {
    const Operation *best, *tied;
    size_t score;
    const Provider *preferred_provider; // wins a tie
} RouteMatch;

static void add_candidate(RouteMatch *match, const Operation *operation, size_t score) {
    score = score ? 2 * score + (operation->provider == match->preferred_provider) : 0;
    if (score > match->score)
        *match = (RouteMatch){operation, NULL, score, match->preferred_provider};
    else if (score && score == match->score && operation != match->best)
        match->tied = operation;
}

static bool has_origin(const char *base, const char *origin) {
    g_autofree char *base_origin = url_get_origin(base);
    return g_str_equal(base_origin, origin);
}

static void match_operations(RouteMatch *match, const Provider *provider, const char *method, const char *url,
                             const char *origin) {
    for (guint i = 0; i < provider->operations->len; i++) {
        const Operation *operation = provider->operations->pdata[i];
        size_t score =
            !operation->tool && !operation->is_path_unknown && g_str_equal(operation->method, method)
                ? url_template_match(operation, url, NULL)
                : 0;
        if (score && (!provider->origins[1] || has_origin(operation->base, origin)))
            add_candidate(match, operation, score);
    }
}

// Any URL on a provider's origin matches it, but one below a base URL scores higher.
static void match_base_urls(RouteMatch *match, const Provider *provider, const char *url,
                            const char *origin) {
    for (char **base = provider->bases; *base; base++) {
        const char *prefix = url_get_path(*base), *path = url_get_path(url);
        bool is_below = g_str_has_prefix(path, prefix) && strchr("/?", path[strlen(prefix)]);
        if (has_origin(*base, origin))
            add_candidate(match, provider->fallback_operation, is_below ? 2 + strlen(prefix) : 1);
    }
}

static Error *create_ambiguous_origin_error(const char *url, const GPtrArray *providers) {
    Error *error = error_new(ERROR_AMBIGUOUS, "%s could be charged to ", url);
    for (guint i = 0; i < providers->len; i++)
        error_append(error, "%s%s",
                     !i                       ? ""
                     : i + 1 < providers->len ? ", "
                                              : " or ",
                     ((const Provider *)providers->pdata[i])->name);
    error_append(error,
                 ", and none has an operation with that path; add one to the right provider in ration.yaml");
    return error;
}

const Operation *router_find(Router *router, const char *method, const char *url, const char *origin,
                             const Provider *referrer, Error **error) {
    g_autoptr(GPtrArray) providers = config_get_providers_by_origin(router->config, origin, error);
    if (!providers)
        return NULL;
    RouteMatch match = {.preferred_provider = referrer};
    for (guint i = 0; i < providers->len; i++)
        match_operations(&match, providers->pdata[i], method, url, origin);
    bool has_operation = match.best;
    for (guint i = 0; !has_operation && i < providers->len; i++)
        match_base_urls(&match, providers->pdata[i], url, origin);
    if (!match.tied)
        return match.best ? match.best : get_unknown_origin_operation(router, origin);
    if (!has_operation)
        error_propagate(error, create_ambiguous_origin_error(url, providers));
    else
        fail(error, ERROR_AMBIGUOUS,
             "%s could be charged to %s.%s or to %s.%s; call the operation that you mean", url,
             match.best->provider->name, match.best->name, match.tied->provider->name, match.tied->name);
    return NULL;
}
