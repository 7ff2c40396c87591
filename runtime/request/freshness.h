// Cache freshness: how long a response may be reused, by its operation's `cache` policy or else by the HTTP
// rules for a private cache (RFC 9111), without heuristic freshness.
#pragma once

#include <curl/curl.h>

#include "config/cache_policy.h"
#include "store/cache/stored_response.h"

// The rule for a call with these arguments (a JSON object) whose request is sent at `time`.
CacheTtlRule freshness_get_rule(const Operation *operation, Slice arguments, Time time);

// Whether the response may be cached: it has a positive lifetime or can be revalidated.
bool freshness_allows_storing(CacheTtlRule rule, const StoredResponse *response);

// The time at which the response becomes stale.
Time freshness_get_expiry(CacheTtlRule rule, const StoredResponse *response);

// Whether its headers state a lifetime, which may be zero.
bool freshness_is_explicit(const StoredResponse *response);

// The age of the response at `now`, including its Age header.
Duration freshness_get_age(const StoredResponse *response, Time now);

// The age from which the Cache-Control in the request `headers` rejects a cached response. Negative for
// no-store.
Duration freshness_get_request_max_age(const struct curl_slist *headers);

// Whether the ETag in `update`, the headers of a 304, matches the one in `stored`. True if either has none.
bool freshness_etags_match(Slice stored, Slice update);

// Appends the `stored` headers as updated by `update`, the headers of a 304.
void freshness_merge_headers(GString *out, Slice stored, Slice update);
