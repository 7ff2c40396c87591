#include "store/ledger/usage_by_origin.h"

void usage_by_origin_adjust(Store *store, int64_t counter_id, Time until, const char *value, int64_t delta) {
    if (delta)
        store_execute(store,
                      "INSERT INTO shares VALUES (?1, ?2, ?3, '', 0, ?4)"
                      " ON CONFLICT (counter, until, value, origin, origin_until) DO UPDATE SET amount = "
                      "shares.amount + ?4",
                      INTEGER(counter_id), INTEGER(until), TEXT(value), INTEGER(delta));
}

// An increase was spent somewhere, and counts as this store's usage.
void usage_by_origin_record_correction(Store *store, int64_t counter_id, Time until, int64_t amount) {
    int64_t previous_amount =
        store_execute(store, "SELECT amount FROM " COUNTER_USAGE " WHERE until = ?2 AND value = ''",
                      INTEGER(counter_id), INTEGER(until));
    usage_by_origin_adjust(store, counter_id, until, "", MIN(amount - previous_amount, 0));
}
