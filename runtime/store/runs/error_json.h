// An error as a JSON object, with the fields that a script sees.
#pragma once

#include "base/error.h"

char *error_to_json(const Error *error);

// NULL if `text` is not a serialized error.
Error *error_from_json(const char *text);
