#include "base/context.h"

Context *context_new(Clock *clock, uint32_t seed) {
    Context *context = g_new0(Context, 1);
    context->clock = clock;
    context->random = g_rand_new_with_seed(seed);
    context->log = log_new();
    return context;
}

void context_free(Context *context) {
    log_free(context->log);
    g_rand_free(context->random);
    clock_free(context->clock);
    g_free(context);
}
