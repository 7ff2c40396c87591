// A provider's own view of its limits, for the simulation. It shares no code with the ledger: it keeps every
// request and counts them anew each time, and it takes its calendar from the C library.
#pragma once

#include <time.h>

#include "base/time.h"

typedef enum { QUOTE, PROFILE, ESTIMATE, BACKTEST, POLL, OPERATION_COUNT } Kind;

typedef enum { BY_CLOCK, BY_DAY, BY_MONTH, ROLLING, BALANCE, AT_ONCE, JOBS_AT_ONCE } Counting;

typedef struct {
    const char *name;
    const char *yaml; // what follows its size
    Duration span;    // the longest that a call can count
    Counting counting;
    int largest; // of the sizes that a seed may choose
    int cost[OPERATION_COUNT];
    bool is_distinct, is_across_accounts, is_learned;
} Rule;

#define MODEL_ZONE "America/New_York"

// What a request has come to, as far as somebody knows.
typedef struct {
    Time arrival; // 0 if it never arrived
    bool is_free, is_refused, is_refunded;
    Time hung_up, job_end, job_refund; // FOREVER until they are known
} Facts;

// A careful client can only assume the worst of a request until it hears better.
typedef enum { IN_TRUTH, AT_WORST } View;

typedef struct {
    Kind kind;
    int account;
    int value;
    Facts facts[2]; // by View
} Record;

// Windows are numbered in order.
static int64_t window_number(const Rule *rule, Time time) {
    time_t seconds = time / SECOND;
    struct tm date;
    if (rule->counting == BY_CLOCK)
        return time / rule->span;
    if (rule->counting == BY_MONTH)
        return gmtime_r(&seconds, &date)->tm_mon + 12 * date.tm_year;
    return localtime_r(&seconds, &date)->tm_yday + 366 * date.tm_year;
}

static bool is_counted(const Rule *rule, const Facts *facts, Time now) {
    switch (rule->counting) {
    case AT_ONCE:
        return now < facts->hung_up;
    case JOBS_AT_ONCE:
        return now < facts->job_end;
    case BALANCE:
        return !facts->is_free && !facts->is_refunded && now < facts->job_refund;
    default:
        if (facts->is_free || (rule->is_distinct && facts->is_refused) || now - facts->arrival > rule->span)
            return false;
        return rule->counting == ROLLING || window_number(rule, facts->arrival) >= window_number(rule, now);
    }
}

// How much of the limit would be used at `now` with `request` counted too.
static int model_used(const GPtrArray *records, const Rule *rule, const Record *request, View view,
                      Time now) {
    int used = rule->cost[request->kind];
    uint32_t values = 1U << request->value;
    for (guint i = 0; i < records->len; i++) {
        const Record *other = records->pdata[i];
        if (other == request || !rule->cost[other->kind] || !other->facts[view].arrival ||
            (other->account != request->account && !rule->is_across_accounts) ||
            !is_counted(rule, &other->facts[view], now))
            continue;
        used += rule->cost[other->kind];
        values |= 1U << other->value;
    }
    return rule->is_distinct ? __builtin_popcount(values) : used;
}
