// A counter's usage by the store in which it originated, so that store_copy counts it once through any chain
// of copies.
//
// A row of `shares` is the part of a usage entry or a balance that another store, its `origin`, has spent.
// Its `origin_until` identifies it in every store, regardless of clock offsets. Usage without such a row is
// the store's own, so a call writes nothing here.
//
// A store's own usage must never decrease, or its next usage would be below the total that other stores have
// already copied. So a row with an empty `origin` absorbs corrections. It is never copied.
#pragma once

#include "db/query.h"

// The `until` of a balance.
#define BALANCE_EXPIRY 0

// SQL subquery: the usage entries of the counter ?1, or its balance as a single entry.
#define COUNTER_USAGE                                                           \
    "(SELECT until, value, amount, run FROM holds WHERE counter = ?1 UNION ALL" \
    " SELECT 0, '', used, 0 FROM counters WHERE id = ?1 AND kind = 'credits') AS spent"

// Records a change of `delta` to a usage entry or a balance that is no store's usage.
void usage_by_origin_adjust(Store *store, int64_t counter_id, Time until, const char *value, int64_t delta);

// Call it before a correction sets a balance, or the valueless usage entry that expires at `until`, to
// `amount`.
void usage_by_origin_record_correction(Store *store, int64_t counter_id, Time until, int64_t amount);
