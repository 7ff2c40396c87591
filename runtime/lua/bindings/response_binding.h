// Converts the response of the running task's finished call to Lua values.
#pragma once

#include "engine/call.h"
#include "lua/binding.h"

// After task_call, returns the response, which is valid until response_binding_release or the next call.
// Raises if the call failed.
const Response *response_binding_check(lua_State *L);
void response_binding_release(lua_State *L);

void response_binding_push_data(lua_State *L, const Response *response);

// Pushes {data, status, headers, ...}.
void response_binding_push(lua_State *L, const Response *response);
