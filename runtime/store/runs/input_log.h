// The nondeterministic values that a run's tasks have read, such as the clock. Each task has one sequence for
// each source. A resume or a replay gives a task its recorded values until they run out, whatever other tasks
// do.
#pragma once

#include "store/runs/journal.h"

typedef struct InputLog InputLog;

// Loads what earlier executions of `run` recorded.
InputLog *input_log_open(Store *store, int64_t run, const Journal *journal, Error **error);
void input_log_free(InputLog *log);

// The next recorded value of `source` in `task`, or NULL. It is valid as long as the log.
const char *input_log_take(InputLog *log, TaskId task, const char *source);

// Records a value that was read anew. `source` has no tab, and neither text has a line break.
void input_log_add(InputLog *log, TaskId task, const char *source, const char *value);

// Stores the values added since the last flush. It must precede any side effect that depends on them.
void input_log_flush(InputLog *log);

#define CLOCK_SOURCE "clock"
