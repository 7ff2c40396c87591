// Parses an operation's `cache` setting, which determines the TTL of its cached responses.
#pragma once

#include "config/parse/fields.h"
#include "config/provider.h"

typedef struct {
    enum {
        CACHE_TTL_FROM_HEADERS,
        CACHE_TTL_NONE,
        CACHE_TTL_FIXED,       // `duration`, which may be FOREVER
        CACHE_TTL_UNTIL_RESET, // of `limit`
    } kind;
    Duration duration;
    const Limit *limit;
} CacheTtlRule;

struct CachePolicy {
    CacheTtlRule ttl;
    // If `past_date_arguments` (YAML `if_past`) is set, `ttl` applies to the calls in which each of those
    // arguments is a date that has ended in `zone`, and `fallback_ttl` to all others.
    char **past_date_arguments;
    GTimeZone *zone;
    CacheTtlRule fallback_ttl;
};

// Reads the key `cache` of `parent`, or returns `inherited` if it is absent. `provider` owns the policy.
const CachePolicy *cache_policy_read(Fields *parent, const Provider *provider, const CachePolicy *inherited);
void cache_policy_free(void *policy);
