// Call counts of the last 24 hours, by provider and half hour. Keeps a cursor into each run's journal, so an
// update reads only new entries.
#pragma once

#include "db/store.h"

typedef struct Activity Activity;

Activity *activity_new(void);
void activity_free(Activity *activity);

// Appends {from, step, providers: [{name, sent: [], cached: [], failed: []}]}: one count for each `step`
// seconds from the Unix time `from`. The last count covers `now`. Use inside a transaction.
void activity_write(Activity *activity, Store *store, Time now, GString *out);

// Appends an object with the number of stored runs in each state.
void activity_write_state_counts(Store *store, GString *out);
