// Units of a limit that are reserved for a job. Every function is part of the ledger's transaction.
#pragma once

#include "store/ledger/counter.h"
#include "store/ledger/ledger.h"
#include "store/runs/jobs.h"

typedef struct {
    JobKey job;
    Time due;
    Time earliest_start; // when its run can next execute
    int64_t amount;
} Reservation;

// A job's reservations are replaced as a whole: those not added again between reservations_begin_update and
// reservations_end_update are deleted. One that is added again keeps the amount that its run has spent.
void reservations_begin_update(Ledger *ledger, JobKey job);
void reservations_add(Ledger *ledger, const Provider *provider, const Limit *limit, Reservation reservation);
// Returns whether units were released: a reservation was deleted, and none of the job's is in effect now.
bool reservations_end_update(Ledger *ledger, JobKey job);

// For the ledger's own files.

typedef struct {
    int64_t units;
    Time until;      // when the first reservation expires
    const char *job; // one of the jobs that reserved them; interned
} ReservedCapacity;

// Returns the capacity that is unavailable at `now` to a call that needs `required_units`. `run` is the job's
// run that makes the call, or 0.
ReservedCapacity reservations_get_capacity(const Counter *counter, int64_t run, int64_t required_units,
                                           Time now);

void reservations_spend(const Counter *counter, int64_t run, int64_t units);
