// ration.spawn, ration.sleep, ration.with_timeout, and the primitives of ration.map.
#include "lua/bindings/io.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"
#include "lua/task.h"

static int finish_wait(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    task_check_not_stopped(L);
    return task_push_results(L, lua_touserdata(L, 1));
}

static int wait_for_task(lua_State *L) {
    task_join(L, luaL_checkudata(L, 1, TASK_CLASS), finish_wait);
    return finish_wait(L, LUA_OK, 0);
}

static int cancel_task(lua_State *L) {
    Task *task = luaL_checkudata(L, 1, TASK_CLASS);
    task_stop(task, error_new(ERROR_CANCELLED, "the task was cancelled"), false);
    return 0;
}

static int push_true(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    task_check_not_stopped(L);
    lua_pushboolean(L, true);
    return 1;
}

// A resume gives the recorded answer, and waits if that is true before the task has ended.
static int is_task_done(lua_State *L) {
    Task *task = luaL_checkudata(L, 1, TASK_CLASS);
    Record *record = vm_get(L)->host.record;
    const char *recorded = record_take_reading(record, task_get_scope(L)->id, "done");
    if (!recorded)
        record_add_reading(record, task_get_scope(L)->id, "done", task->has_ended ? "1" : "0");
    if (recorded && *recorded == '1' && !task->has_ended) {
        task_join(L, task, push_true);
        return push_true(L, LUA_OK, 0);
    }
    lua_pushboolean(L, recorded ? *recorded == '1' : task->has_ended);
    return 1;
}

static int release_task(lua_State *L) {
    task_release(luaL_checkudata(L, 1, TASK_CLASS));
    return 0;
}

static void check_callable(lua_State *L, int index, const char *function_name) {
    if (lua_isfunction(L, index))
        return;
    if (lua_isnone(L, index) || luaL_getmetafield(L, index, "__call") == LUA_TNIL)
        raise_invalid_input(L, "%s takes a function, not %s", function_name, luaL_typename(L, index));
    lua_pop(L, 1);
}

static Task *spawn_from_stack(lua_State *L) {
    check_callable(L, 1, "ration.spawn");
    task_check_can_wait(L);
    return task_spawn(L, lua_gettop(L) - 1);
}

static int spawn_task(lua_State *L) {
    task_create_scope(spawn_from_stack(L), scope_add_child(task_get_scope(L)));
    return 1;
}

static int begin_map(lua_State *L) {
    ScopeIdentity identity = scope_add_child(task_get_scope(L));
    *(ScopeIdentity *)lua_newuserdatauv(L, sizeof identity, 0) = identity;
    return 1;
}

static int spawn_awaited_task(lua_State *L) {
    spawn_from_stack(L)->is_awaited = true;
    return 1;
}

// Lua arguments: (result of begin_map, item index). Starts the item's scope. Raises if the running task has
// been stopped.
static int begin_item(lua_State *L) {
    Task *task = task_check_can_wait(L);
    luaL_checktype(L, 1, LUA_TUSERDATA);
    ScopeIdentity identity =
        scope_derive_identity(*(const ScopeIdentity *)lua_touserdata(L, 1), luaL_checkinteger(L, 2));
    io_flush_appends(vm_get(L));
    task_end_scope(L, task, false);
    task_create_scope(task, identity);
    return 0;
}

static int run_with_timeout(lua_State *L) {
    Duration timeout = check_duration(L, 1, "the time for ration.with_timeout");
    check_callable(L, 2, "ration.with_timeout");
    task_check_can_wait(L);
    Task *task = task_spawn(L, lua_gettop(L) - 2);
    task_create_scope(task, scope_add_child(task_get_scope(L)));
    task->is_awaited = true;
    task_set_timeout(task, timeout);
    lua_remove(L, 1);
    return wait_for_task(L);
}

static int finish_sleep(lua_State *L, G_GNUC_UNUSED int status, G_GNUC_UNUSED lua_KContext context) {
    task_check_not_stopped(L);
    return 0;
}

static int sleep_for(lua_State *L) {
    task_sleep(L, check_duration(L, 1, "the time for ration.sleep"), finish_sleep);
    return finish_sleep(L, LUA_OK, 0);
}

// Raises if the running task has been stopped.
static int check_not_stopped(lua_State *L) {
    task_check_can_wait(L);
    return 0;
}

// Whether the error at argument 1 would also fail every other item of a map.
static int is_fatal_error(lua_State *L) {
    ErrorCode code;
    lua_pushboolean(
        L, errors_get_code(L, 1, &code) &&
               (error_code_is_quota(code) || code == ERROR_INVALID_CONFIG || code == ERROR_STORE_FAILED));
    return 1;
}

void open_concurrency(lua_State *L) {
    static const luaL_Reg MEMBERS[] = {
        {"wait", wait_for_task}, {"cancel", cancel_task}, {"done", is_task_done}, {"__gc", release_task}, {0},
    };
    static const luaL_Reg FUNCTIONS[] = {
        {"spawn", spawn_task},
        {"spawn_attended", spawn_awaited_task},
        {"begin_map", begin_map},
        {"begin_item", begin_item},
        {"sleep", sleep_for},
        {"with_timeout", run_with_timeout},
        {"checkpoint", check_not_stopped},
        {"ends_run", is_fatal_error},
        {"note_trace", task_record_trace},
        {0},
    };
    class_define(L, TASK_CLASS, MEMBERS);
    luaL_setfuncs(L, FUNCTIONS, 0);
}
