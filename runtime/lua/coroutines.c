// Replacements for the coroutine library that forward a wait through the script's own coroutines to the
// scheduler.
#include "lua/task.h"

enum { RESUME_FAILED = -1 };

// Resumes `coroutine` with the top `count` values, replaces them by its results and returns their number. On
// an error, pushes it and returns RESUME_FAILED.
static int resume_with_arguments(lua_State *L, lua_State *coroutine, int count, lua_KFunction continuation) {
    if (!lua_checkstack(coroutine, count))
        return luaL_error(L, "too many arguments to resume");
    lua_xmove(L, coroutine, count);
    int result_count, status = task_resume_coroutine(L, coroutine, count, &result_count, continuation);
    if (status != LUA_OK && status != LUA_YIELD) {
        lua_xmove(coroutine, L, 1);
        return RESUME_FAILED;
    }
    luaL_checkstack(L, result_count + 1, "too many results to resume");
    lua_xmove(coroutine, L, result_count);
    return result_count;
}

static lua_State *check_coroutine(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTHREAD);
    return lua_tothread(L, 1);
}

static const char WAITING_MESSAGE[] = "cannot resume a coroutine that is waiting in another task";

static int continue_resume(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    lua_pushboolean(L, resume_with_arguments(L, lua_tothread(L, 1), lua_gettop(L) - 1, continue_resume) !=
                           RESUME_FAILED);
    lua_replace(L, 1);
    return lua_gettop(L);
}

static int coroutine_resume(lua_State *L) {
    if (!thread_is_waiting(check_coroutine(L)))
        return continue_resume(L, LUA_OK, 0);
    lua_pushboolean(L, false);
    lua_pushstring(L, WAITING_MESSAGE);
    return 2;
}

static int continue_wrapped(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    lua_State *coroutine = lua_tothread(L, lua_upvalueindex(1));
    int result_count = resume_with_arguments(L, coroutine, lua_gettop(L), continue_wrapped);
    if (result_count != RESUME_FAILED)
        return result_count;
    if (lua_status(coroutine) > LUA_YIELD) {
        lua_resetthread(coroutine); // closes its <close> variables, which may change the error
        lua_xmove(coroutine, L, 1);
    } else {
        luaL_where(L, 1);
        lua_insert(L, -2);
        lua_concat(L, 2);
    }
    return lua_error(L);
}

static int call_wrapped(lua_State *L) {
    if (thread_is_waiting(lua_tothread(L, lua_upvalueindex(1))))
        return luaL_error(L, WAITING_MESSAGE);
    return continue_wrapped(L, LUA_OK, 0);
}

static int coroutine_wrap(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_State *coroutine = lua_newthread(L);
    lua_pushvalue(L, 1);
    lua_xmove(L, coroutine, 1);
    lua_pushcclosure(L, call_wrapped, 1);
    return 1;
}

// Whether `L` is the running task's own thread, which the script must not see as a coroutine.
static bool is_task_thread(lua_State *L) {
    const Task *task = vm_get(L)->scheduler->current;
    return task && task->thread == L;
}

static int coroutine_yield(lua_State *L) {
    return is_task_thread(L) ? luaL_error(L, "attempt to yield from outside a coroutine")
                             : lua_yield(L, lua_gettop(L));
}

static int coroutine_isyieldable(lua_State *L) {
    if (!lua_isnone(L, 1) || !is_task_thread(L))
        return library_call_original(L);
    lua_pushboolean(L, false);
    return 1;
}

static int coroutine_status(lua_State *L) {
    if (!thread_is_waiting(check_coroutine(L)))
        return library_call_original(L);
    lua_pushliteral(L, "normal");
    return 1;
}

static int coroutine_close(lua_State *L) {
    if (thread_is_waiting(check_coroutine(L)))
        return luaL_error(L, "cannot close a coroutine that is waiting in another task");
    return library_call_original(L);
}

void open_coroutines(lua_State *L) {
    static const luaL_Reg FUNCTIONS[] = {
        {"resume", coroutine_resume},
        {"wrap", coroutine_wrap},
        {"yield", coroutine_yield},
        {"isyieldable", coroutine_isyieldable},
        {"status", coroutine_status},
        {"close", coroutine_close},
        {0},
    };
    library_replace(L, "coroutine", FUNCTIONS);
}
