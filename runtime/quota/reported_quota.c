#include "quota/reported_quota.h"

// Reset times are in whole seconds, so those reported for one window differ slightly.
#define RESET_TOLERANCE (2 * SECOND)

bool reported_quota_is_current(ReportedQuota quota, Time now) {
    return now < quota.expires_at;
}

ReportedQuota reported_quota_merge(ReportedQuota current, ReportedQuota update, Time admitted_at) {
    bool is_definitely_newer = admitted_at >= current.updated_at;
    if (is_definitely_newer || !reported_quota_is_current(current, update.updated_at) ||
        update.expires_at > current.expires_at + RESET_TOLERANCE)
        return update;
    if (update.expires_at < current.expires_at - RESET_TOLERANCE)
        return current;
    return (ReportedQuota){MIN(current.remaining, update.remaining),
                           MAX(current.expires_at, update.expires_at), update.updated_at};
}

ReportedQuota reported_quota_subtract(ReportedQuota current, int64_t amount, Time now) {
    if (!reported_quota_is_current(current, now))
        return current;
    return (ReportedQuota){MAX(current.remaining - amount, 0), current.expires_at, now};
}

UnreportedUsage unreported_usage_add(UnreportedUsage usage, int64_t amount, Time arrives_by, Time now) {
    int64_t in_transit =
        usage.total - unreported_usage_get_arrived(usage, now) + (arrives_by > now ? amount : 0);
    return (UnreportedUsage){usage.total + amount, in_transit, MAX(usage.arrived_by, arrives_by)};
}

int64_t unreported_usage_get_arrived(UnreportedUsage usage, Time now) {
    return usage.total - (now < usage.arrived_by ? usage.in_transit : 0);
}
