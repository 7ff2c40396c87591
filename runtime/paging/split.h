// Splits a call's arguments into parts that each satisfy the bounds of the operation's `split`. Arguments are
// JSON objects.
#pragma once

#include "config/paging.h"

// Finds the argument `name`, or else the operation's default for it. Returns false if it is missing or null.
bool split_find_argument(const Operation *operation, Slice arguments, const char *name, Slice *value);

// Fails with invalid_input if no split can bring the arguments within the bounds. If an open date range must
// be split, adds its missing end to `arguments`.
bool split_prepare(const Operation *operation, GString *arguments, Time now, Error **error);

// `part` has passed split_prepare. If it exceeds a bound, shortens it and returns the remainder, to be
// fetched after it; else NULL. Applying this recursively to both gives the minimum number of parts.
GString *split_cut(const Operation *operation, GString *part);

// The same for a part that matches too many rows: halves its date range, if that has two days or more.
GString *split_halve(const Operation *operation, GString *part);
