// Writes the dashboard's data as JSON. Only reading each provider's limits takes the store's write lock.
#pragma once

#include "base/clock.h"
#include "db/store.h"

typedef struct StatusView StatusView;

// `config_file` is --config, or NULL. It, `store` and `clock` must outlive the view.
StatusView *status_view_new(Store *store, Clock *clock, const char *config_file, Error **error);
void status_view_free(StatusView *view);

// Reloads the configuration and appends {now, problem, limits, jobs, spending, states, runs, has_older}. If
// the configuration is invalid, `problem` has the error and the last valid one is used. `runs` are the newest
// runs of `job` with an id below `before`; NULL and 0 disable those filters.
bool status_view_write_overview(StatusView *view, const char *job, int64_t before, GString *out,
                                Error **error);

// Appends {now, run, log, timeline, count, first, page, calls}. `calls` has up to `page` of the run's `count`
// calls, starting at number `first`. Fails with not_found if there is no run `id`.
bool status_view_write_run(StatusView *view, int64_t id, int64_t first, GString *out, Error **error);
