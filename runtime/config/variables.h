// Expands ${NAME}, ${NAME:-default} and ${NAME:?hint} in configuration values. `hint` is added to the error
// for an unset variable. An empty variable counts as unset; $${ is a literal ${.
#pragma once

#include "base/error.h"

// Returns `text` with its environment variables expanded, as a new string. `source_location` prefixes its
// errors.
char *config_expand(const char *text, const char *source_location, Error **error);

// Returns the names of the variables in `text`, as a new list.
GStrv config_list_variables(const char *text);

// Whether `error` reports only an unset variable, which means that the file itself is valid.
bool error_is_unset_variable(const Error *error);
