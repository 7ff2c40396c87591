// Finds the part of a response that `select` names, and describes the available keys if it is missing.
#pragma once

#include "format/json/trim.h"

// Fails with not_found if the path does not exist in `value`.
bool select_value(Slice value, const TrimOptions *trim, Slice *out, Error **error);

// Appends the keys of `object` to the message of `error`, and the closest match for `requested_key`, which
// may be NULL.
void select_append_key_hint(Error *error, Slice object, const char *requested_key);
