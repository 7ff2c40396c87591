// The part of `ration schedule` that `ration jobs run` uses.
#pragma once

#include "cli/command.h"

// Runs the job `name` immediately, in the foreground.
ExitStatus schedule_run_job(const char *config_file, const char *name);
