// Declarations shared by the files that implement the ledger.
#pragma once

#include "store/ledger/ledger.h"
#include "store/ledger/provider_quota.h"

struct Ledger {
    Store *store;
    const Clock *clock;
    Time clock_epoch;
    GHashTable *quotas;      // owned, by name and URL
    GHashTable *by_provider; // the same quotas, by Provider pointer
    GPtrArray *loaded;       // those that this transaction has used
    bool must_be_durable;
    int64_t run; // see ledger_set_run

    GArray *postponed;       // by this transaction
    Duration started_at;     // monotonic time at which this transaction loaded its first quota
    Duration commit_latency; // from `started_at` to the end of the commit, in the previous transaction

    // Used only with a shared store.
    GPtrArray *previously_loaded; // the quotas of the last transaction that loaded any
    GArray *pending_settlements;  // not yet committed
};

// Returns the provider's quota state, loading it at its first use in the transaction.
ProviderQuota *ledger_load_quota(Ledger *ledger, const Provider *provider);

// Copies the arguments, so that ledger_retry_settlements can repeat the settlement if the commit fails.
void ledger_add_pending_settlement(Ledger *ledger, const Charge *charge, const Settlement *settlement);

// Saves the expiry times of `charge`, so that a failed commit restores them.
void ledger_record_postponement(Ledger *ledger, Charge *charge);

// Moves the usage entries of `limit_charge` to expire at `until`. An expiry of 0 means no entries, so this
// also creates and deletes them.
void limit_charge_set_expiry(LimitCharge *limit_charge, Counter *counter, Time until);

bool pause_applies_to_account(const Pause *pause, const Provider *provider);

bool pause_applies_to_charge(const Pause *pause, const Charge *charge);
