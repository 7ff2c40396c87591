// ration.state: a plain table, whose changes are found by comparing it with a JSON snapshot.
#pragma once

#include "lua/binding.h"

int luaopen_ration_state(lua_State *L);

// Returns the changes since the snapshot in the format of state_change, as a new string; or NULL if there are
// none. Raises if the table cannot be encoded.
GString *state_compute_changes(lua_State *L);

// lua_CFunctions. The first takes a new snapshot of the table; the second restores the table from the
// snapshot.
int state_save_snapshot(lua_State *L);
int state_restore_snapshot(lua_State *L);
