// The response cache's table, and the fetch locks with which one process fetches an entry for all. Use inside
// a transaction.
#pragma once

#include "base/hash.h"
#include "store/cache/stored_response.h"

typedef struct {
    int64_t resource; // the provider and the URL
    Hash variant;     // everything that can change the response, including the account and its credential
} CacheKey;

// Prefetches the queries of cache_get and cache_is_locked_by_peer: see store_prefetch.
void cache_prefetch(Store *store, const CacheKey *key);

// NULL if there is no entry. The caller checks freshness against the operation's current policy.
StoredResponse *cache_get(Store *store, const CacheKey *key);

// `fresh_until` only guides pruning.
void cache_put(Store *store, const CacheKey *key, StoredResponse *response, Time fresh_until);

void cache_remove(Store *store, const CacheKey *key);
void cache_remove_resource(Store *store, int64_t resource);

// Whether another process is fetching the entry, and is neither dead nor stopped.
bool cache_is_locked_by_peer(Store *store, const CacheKey *key, Time now);

// The lock expires at `until` even if its process is alive, since that may be stopped on another machine.
void cache_acquire_fetch_lock(Store *store, const CacheKey *key, Time until);
void cache_release_fetch_lock(Store *store, const CacheKey *key);
