#include "lua/errors.h"

#include "base/text.h"
#include "format/json/scan.h"
#include "lua/bindings/json.h"
#include "lua/loader.h"
#include "lua/task.h"

#define ERROR_CLASS "ration.error"

enum { MAX_TRACE_FRAMES = 16 };

static bool is_script_frame(const lua_Debug *frame) {
    return frame->currentline > 0 && !g_str_has_prefix(frame->source, LIBRARY_CHUNK_PREFIX);
}

// Finds the next script frame at or after `*level`, and advances `*level` past it.
static bool find_next_script_frame(lua_State *L, int *level, lua_Debug *frame) {
    while (lua_getstack(L, (*level)++, frame)) {
        lua_getinfo(L, "Sln", frame);
        if (is_script_frame(frame))
            return true;
    }
    return false;
}

static const char *get_frame_file(const lua_Debug *frame) {
    return frame->source[0] == '@' ? frame->source + 1 : frame->short_src;
}

const char *errors_push_source_location(lua_State *L) {
    lua_Debug frame;
    int level = 0;
    if (find_next_script_frame(L, &level, &frame))
        return lua_pushfstring(L, "%s:%d", get_frame_file(&frame), frame.currentline);
    const Task *task = vm_get(L)->scheduler->current;
    return lua_pushstring(L, task ? task->spawn_location : NULL);
}

void errors_append_trace(lua_State *L, GString *out) {
    lua_Debug frame, caller;
    for (int level = 0, count = 0; count < MAX_TRACE_FRAMES && find_next_script_frame(L, &level, &frame);
         count++) {
        g_string_append_printf(out, "at %s:%d", get_frame_file(&frame), frame.currentline);
        // Lua derives `frame.name` from the call site, so it is meaningful only if the caller is also script
        // code.
        if (frame.name && lua_getstack(L, level, &caller) && lua_getinfo(L, "Sl", &caller) &&
            is_script_frame(&caller))
            g_string_append_printf(out, " in %s", frame.name);
        g_string_append_c(out, '\n');
    }
}

static void set_details(lua_State *L, const char *text) {
    Slice details;
    if (text && json_check(slice_from_string(text), &details, NULL)) {
        json_push(L, details, false);
        lua_setfield(L, -2, "details");
    }
}

void errors_push(lua_State *L, const Error *error) {
    luaL_checkstack(L, 4, NULL);
    lua_createtable(L, 0, 8);
    set_string(L, "code", error_code_get_name(error->code));
    set_string(L, "message", error->message);
    set_string(L, "provider", error->provider);
    set_string(L, "operation", error->operation);
    set_string(L, "provider_code", error->provider_code);
    set_string(L, "limit", error->limit);
    set_boolean(L, "retryable", error_code_is_retryable(error->code));
    set_boolean(L, "charged", error->charged);
    set_integer(L, "attempts", error->attempts);
    if (error->status)
        set_integer(L, "status", error->status);
    if (error->retry_after)
        set_seconds(L, "retry_after", error->retry_after);
    set_details(L, error->details);
    errors_push_source_location(L);
    lua_setfield(L, -2, "where");
    luaL_setmetatable(L, ERROR_CLASS);
}

void errors_raise(lua_State *L, Error *error) {
    // The VM owns `error` from here on, since building the table may itself raise.
    Vm *vm = vm_get(L);
    error_free(vm->pending_error);
    vm->pending_error = error;
    errors_push(L, error);
    lua_error(L);
    g_assert_not_reached();
}

bool errors_get_code(lua_State *L, int index, ErrorCode *code) {
    if (!lua_istable(L, index))
        return false;
    const char *name = push_raw_field(L, index, "code");
    bool is_known = name && error_code_parse(name, code);
    lua_pop(L, 1);
    return is_known;
}

const char *errors_push_message(lua_State *L, int index) {
    index = lua_absindex(L, index);
    if (luaL_getmetafield(L, index, "__tostring") != LUA_TNIL) {
        lua_pop(L, 1);
    } else if (lua_istable(L, index)) {
        GString *json = vm_reset_scratch(L);
        if (json_encode_value(L, index, json, &(size_t){0}, NULL))
            return lua_pushstring(L, json->str);
    }
    return luaL_tolstring(L, index, NULL);
}

// "flow.lua:3: acme.quote: no such symbol (not_found)"
static int error_tostring(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    const char *where = push_raw_field(L, 1, "where"), *code = push_raw_field(L, 1, "code");
    const char *message = push_raw_field(L, 1, "message");
    GString *text = vm_reset_scratch(L);
    if (where)
        g_string_append_printf(text, "%s: ", where);
    text_append_printable(text, slice_from_string(message ? message : "failed"));
    if (code)
        g_string_append_printf(text, " (%s)", code);
    push_slice(L, slice_from_buffer(text));
    return 1;
}

static int error_concat(lua_State *L) {
    luaL_tolstring(L, 1, NULL);
    luaL_tolstring(L, 2, NULL);
    lua_concat(L, 2);
    return 1;
}

void open_errors(lua_State *L) {
    static const luaL_Reg MEMBERS[] = {{"__tostring", error_tostring}, {"__concat", error_concat}, {0}};
    class_define(L, ERROR_CLASS, MEMBERS);
}
