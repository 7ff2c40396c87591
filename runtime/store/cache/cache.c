#include "store/cache/cache.h"

#define KEY_VALUES(key) \
    INTEGER((key)->resource), BYTES(((Slice){(const char *)&(key)->variant, sizeof(Hash)}))

static const char SELECT_RESPONSE[] =
    "SELECT " RESPONSE_AND_BODY " FROM cache WHERE resource = ?1 AND variant = ?2";
static const char SELECT_FETCH_LOCK[] =
    "SELECT peer, until FROM fetches WHERE resource = ?1 AND variant = ?2";

void cache_prefetch(Store *store, const CacheKey *key) {
    store_prefetch(store, SELECT_RESPONSE, KEY_VALUES(key));
    store_prefetch(store, SELECT_FETCH_LOCK, KEY_VALUES(key));
}

StoredResponse *cache_get(Store *store, const CacheKey *key) {
    g_auto(Rows) rows = store_query(store, SELECT_RESPONSE, KEY_VALUES(key));
    return rows_next(&rows) ? stored_response_read(&rows, 0) : NULL;
}

void cache_put(Store *store, const CacheKey *key, StoredResponse *response, Time fresh_until) {
    store_execute(store,
                  "INSERT INTO cache (resource, variant, fresh_until, " RESPONSE_COLUMNS
                  ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)"
                  " ON CONFLICT (resource, variant) DO UPDATE SET (fresh_until, " RESPONSE_COLUMNS
                  ") = (?3, ?4, ?5, ?6, ?7, ?8, ?9)",
                  KEY_VALUES(key), INTEGER(fresh_until), RESPONSE_VALUES(store, response));
}

void cache_remove(Store *store, const CacheKey *key) {
    store_execute(store, "DELETE FROM cache WHERE resource = ?1 AND variant = ?2", KEY_VALUES(key));
}

void cache_remove_resource(Store *store, int64_t resource) {
    store_execute(store, "DELETE FROM cache WHERE resource = ?1", INTEGER(resource));
}

bool cache_is_locked_by_peer(Store *store, const CacheKey *key, Time now) {
    const Peers *peers = store_get_peers(store);
    g_auto(Rows) rows = store_query(store, SELECT_FETCH_LOCK, KEY_VALUES(key));
    int64_t peer = rows_next(&rows) && rows_get_integer(&rows, 1) > now ? rows_get_integer(&rows, 0) : 0;
    return peer && peer != peers_get_own_id(peers) && peers_is_running(peers, peer);
}

void cache_acquire_fetch_lock(Store *store, const CacheKey *key, Time until) {
    store_execute(store,
                  "INSERT INTO fetches VALUES (?1, ?2, ?3, ?4) ON CONFLICT (resource, variant) DO UPDATE SET "
                  "peer = ?3, until = ?4",
                  KEY_VALUES(key), INTEGER(peers_get_own_id(store_get_peers(store))), INTEGER(until));
}

void cache_release_fetch_lock(Store *store, const CacheKey *key) {
    store_execute(store, "DELETE FROM fetches WHERE resource = ?1 AND variant = ?2 AND peer = ?3",
                  KEY_VALUES(key), INTEGER(peers_get_own_id(store_get_peers(store))));
    store_notify_after_commit(store);
}
