// A map from strings to values, which searches text for all its keys at once. Private to secrets/.
#pragma once

#include "base/slice.h"

typedef struct Needles Needles;

enum { SHORTEST_NEEDLE = 6 };

Needles *needles_new(void);
void needles_free(Needles *needles);

// Copies `needle` and borrows `value`. A needle that is present keeps its value.
void needles_add(Needles *needles, const char *needle, void *value);
void *needles_get(const Needles *needles, const char *needle);

// Of `char *`, in the order in which they were added.
const GPtrArray *needles_list(const Needles *needles);

size_t needles_get_max_length(const Needles *needles);

typedef struct {
    Slice text;
    void *value;
} NeedleMatch;

// Moves `match`, which starts zeroed, to the next needle in `text`: the longest, where several start
// together.
bool needles_next(const Needles *needles, Slice text, NeedleMatch *match);

// Replaces each match in `text` by what `write` appends. Returns whether `text` has changed.
typedef void NeedleWriter(void *data, NeedleMatch match, GString *out);
bool needles_replace(const Needles *needles, GString *text, NeedleWriter *write, void *data);
