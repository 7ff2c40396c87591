// A scheduler's loaded configuration, with its job set and ledger, and a fingerprint to detect file changes.
#pragma once

#include "base/context.h"
#include "scheduler/job_set.h"
#include "store/ledger/ledger.h"

typedef struct {
    Config *config;
    JobSet *job_set;
    Ledger *ledger;
} SchedulerConfig;

// Reads the configuration files and validates the jobs. Registers every secret that it finds with `context`,
// since a run's log may contain any of them. A missing script is only a warning, so that the other jobs still
// run.
SchedulerConfig *scheduler_config_load(Context *context, Store *store, const char *config_file,
                                       Error **error);
void scheduler_config_free(SchedulerConfig *scheduler_config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SchedulerConfig, scheduler_config_free)

// Returns a new string that changes whenever one of the configuration files does.
char *scheduler_config_get_fingerprint(const SchedulerConfig *scheduler_config);
