// ration.tabular: the per-row loops of ration.csv and ration.jsonl. stdlib/ration/meta/tabular.lua documents
// it.
#pragma once

#include "lua/binding.h"

int luaopen_ration_tabular(lua_State *L);

// Adds the reader functions to the table on top of the stack.
void open_tabular_source(lua_State *L);
