// A dry run. An engine with a plan works on a copy of the ledger and sends nothing: an admitted call gets
// PLACEHOLDER_MARKER as its response and passes through the remaining stages, so it is cached and coalesced
// like a real one.
#pragma once

#include "engine/call.h"
#include "engine/engine.h"

// The error with which os.exit ends a planned script.
#define PLAN_EXIT_MESSAGE PLACEHOLDER_MARKER "exit"

// Takes ownership of `real_store`, the user's store, which is only read.
Plan *plan_new(Store *real_store);
void plan_free(Plan *plan);

Store *plan_get_real_store(Plan *plan);

typedef struct {
    const Operation *operation;
    int64_t cached; // calls that the cache or an identical call would serve
    int64_t sent;
    Duration response_time; // measured in earlier runs, or 0
} PlannedCalls;

// Of PlannedCalls, in the order of first use.
const GPtrArray *plan_get_calls(const Plan *plan);

// The first wait that is longer than the engine's `max_wait`. A run would stop there; the plan continues.
typedef struct {
    const Provider *provider; // NULL if there was none
    const Limit *limit;       // NULL for a pause
    int64_t sent_before;
    Time opens_at;
} PlannedStop;

PlannedStop plan_get_stop(const Plan *plan);

// Why the real run may make other calls than the plan has counted.
typedef struct {
    GPtrArray *reasons;        // the first few, each once
    int64_t certain_calls;     // sent before the first reason arose
    bool has_used_placeholder; // UNCERTAINTY_PLACEHOLDER has occurred
} PlanUncertainty;

const PlanUncertainty *plan_get_uncertainty(const Plan *plan);

typedef enum {
    UNCERTAINTY_VARIATION,   // the calls from here on may differ
    UNCERTAINTY_PLACEHOLDER, // the same, because the script used a placeholder value
    UNCERTAINTY_ORDER,       // calls that are counted already may differ too
} UncertaintyKind;

// For an engine that has a plan. Copies `reason`.
void plan_add_uncertainty(Engine *engine, const char *reason, UncertaintyKind kind);

// For the stages, in an engine that has a plan.

// Whether the arguments contain PLACEHOLDER_MARKER, so that the request can be charged but not built.
bool plan_has_placeholder(const CallRequest *request);

void plan_record_stop(Plan *plan, const Provider *provider, const AdmissionDenial *denial);
void plan_on_succeeded(Call *call);

// Replaces sending. The simulated response arrives after the operation's `response_time`, or earlier if
// plan_simulate_response is called.
void plan_simulate_send(Call *call);
void plan_simulate_response(void *call);
