#include "lua/bindings/response_binding.h"

#include "lua/bindings/json.h"
#include "lua/errors.h"
#include "lua/task.h"
#include "net/headers.h"

const Response *response_binding_check(lua_State *L) {
    const Call *call = task_check_not_stopped(L)->call;
    if (call_get_error(call))
        errors_raise(L, error_copy(call_get_error(call)));
    return call_get_response(call);
}

void response_binding_release(lua_State *L) {
    g_clear_pointer(&vm_get(L)->scheduler->current->call, call_free);
}

void response_binding_push_data(lua_State *L, const Response *response) {
    if (!response->is_json)
        push_slice(L, response->data);
    else if (!response->data.length || slice_equal_string(response->data, "null"))
        lua_pushnil(L);
    else
        json_push_borrowed(L, response->data, false);
}

// Names are in lower case, and the values of a repeated field are joined by commas.
static void push_headers(lua_State *L, Slice headers) {
    lua_createtable(L, 0, 8);
    for (HeaderCursor field = {.remaining = headers}; headers_next(&field);) {
        GString *name = vm_reset_scratch(L);
        slice_append(name, field.name);
        push_slice(L, slice_from_buffer(g_string_ascii_down(name)));
        lua_pushvalue(L, -1);
        bool is_repeated = lua_rawget(L, -3) != LUA_TNIL;
        if (is_repeated)
            lua_pushliteral(L, ", ");
        else
            lua_pop(L, 1);
        push_slice(L, field.value);
        lua_concat(L, is_repeated ? 3 : 1);
        lua_rawset(L, -3);
    }
}

void response_binding_push(lua_State *L, const Response *response) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_createtable(L, 0, 8);
    response_binding_push_data(L, response);
    lua_setfield(L, -2, "data");
    push_headers(L, response->headers);
    lua_setfield(L, -2, "headers");
    set_integer(L, "status", response->status);
    set_string(L, "url", response->url);
    set_string(L, "source", response->source);
    set_seconds(L, "age", response->age);
    set_integer(L, "attempts", response->attempts);
    set_boolean(L, "trimmed", response->is_trimmed);
    if (response->is_trimmed)
        set_integer(L, "next_offset", (lua_Integer)response->next_offset);
}
