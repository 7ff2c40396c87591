// Process-wide services and settings. They are passed as a parameter, never global, so that tests can inject
// their own.
#pragma once

#include "base/clock.h"
#include "base/log.h"

typedef struct Secrets Secrets;

typedef struct {
    Clock *clock;
    GRand *random;
    Secrets *secrets; // see secrets_create_context
    Log *log;
    bool in_sandbox;    // data is synthetic
    bool stdout_is_log; // true in a job
    bool in_replay;
    const char *redirect_directory; // root for a workflow's writes (see file_resolve_write_path), or NULL
    bool allows_commands;           // even if `redirect_directory` is set
} Context;

// Takes ownership of `clock`.
Context *context_new(Clock *clock, uint32_t seed);
void context_free(Context *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_free)
