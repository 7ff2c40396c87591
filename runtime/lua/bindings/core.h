// The run's parameters and declared columns, as stored by the module ration.core.
#pragma once

#include "lua/binding.h"

// Sets the run's parameters from "NAME=VALUE" strings. `params` is NULL-terminated, or NULL.
void core_set_params(lua_State *L, const char *const *params);

// Logs a warning for each parameter that the script never read.
void core_warn_unread_params(lua_State *L);

// Returns the columns that ration.columns declared for the value at `index`, as a new array; or NULL.
GStrv core_get_columns(lua_State *L, int index);
