// Lua bindings for providers and their operations.
#pragma once

#include "engine/call.h"
#include "lua/binding.h"

// Reads (operation, arguments, options) from the stack. The request's `arguments` point into the VM's scratch
// buffer.
CallRequest api_check_request(lua_State *L);

// The pagination methods of an operation: :each, :all and :text.
void open_pages(lua_State *L);
int pages_each(lua_State *L);
int pages_all(lua_State *L);
int pages_text(lua_State *L);
