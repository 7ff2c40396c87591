// A job's schedule: computes due times from its `cron`, `every` or `at`, in its time zone and on its
// calendar.
#pragma once

#include "calendar/calendar.h"
#include "calendar/cron.h"
#include "config/job.h"

typedef enum {
    SCHEDULE_AFTER_JOBS,
    SCHEDULE_CRON,
    SCHEDULE_INTERVAL,
    SCHEDULE_AT_OPEN,
    SCHEDULE_AT_CLOSE
} ScheduleKind;

// `zone` and `calendar` are borrowed.
typedef struct {
    ScheduleKind kind;
    Cron cron;
    Duration duration; // the interval, or the offset from the open or the close
    GTimeZone *zone;   // NULL is UTC
    const Calendar *calendar;
} Schedule;

// `calendar` is the job's, or NULL. Errors start with the file and line.
bool schedule_parse(const Job *job, const Calendar *calendar, Schedule *out, Error **error);

// The first due time later than `after`, or FOREVER.
Time schedule_get_next(const Schedule *schedule, Time after);

// The last due time later than `after` and no later than `until`. There must be one.
Time schedule_get_last(const Schedule *schedule, Time after, Time until);

// Returns a new string such as "15 16 * * mon-fri, America/New_York, nyse".
char *schedule_describe(const Job *job);
