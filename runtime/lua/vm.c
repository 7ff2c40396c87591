#include "lua/vm.h"

#include <lualib.h>

#include "base/system/memory.h"
#include "lua/bindings/core.h"
#include "lua/bindings/file.h"
#include "lua/bindings/json.h"
#include "lua/bindings/state.h"
#include "lua/errors.h"
#include "lua/hash_seed.h"
#include "lua/loader.h"
#include "lua/task.h"

static int open_libraries(lua_State *L) {
    // Generational mode, as in the stand-alone interpreter. Responses are short-lived, so the heap stays
    // close to the live size.
    lua_gc(L, LUA_GCGEN, 0, 0);
    luaL_openlibs(L);
    open_errors(L);
    open_loader(L);
    open_coroutines(L);
    open_standard(L);
    luaL_requiref(L, "ration.core", luaopen_ration_core, false);
    return 0;
}

Vm *vm_new(VmHost host) {
    Vm *vm = g_new0(Vm, 1);
    vm->host = host;
    if (!host.started_at)
        vm->host.started_at = clock_now(host.context->clock);
    if (!host.seed)
        vm->host.seed = g_rand_int(host.context->random);
    if (!host.record) {
        vm->host.record = vm->own_record =
            record_new(ledger_get_store(host.ledger), host.context, NULL, JOURNAL_NEW);
        record_set_project_name(vm->own_record, config_get_project_name(host.config));
    }
    vm->scratch = g_string_new(NULL);
    vm->warning = g_string_new(NULL);
    if (!(vm->L = hash_seed_create_state(vm->host.seed)))
        memory_exit_exhausted();
    *(Vm **)lua_getextraspace(vm->L) = vm;
    vm->scheduler = scheduler_new(vm);
    lua_pushcfunction(vm->L, open_libraries);
    int status = lua_pcall(vm->L, 0, 0, 0);
    if (status == LUA_ERRMEM)
        memory_exit_exhausted();
    if (status != LUA_OK)
        g_error("Lua did not start: %s", lua_tostring(vm->L, -1));
    return vm;
}

void vm_free(Vm *vm) {
    lua_close(vm->L);
    scheduler_free(vm->scheduler);
    g_string_free(vm->scratch, true);
    g_string_free(vm->warning, true);
    error_free(vm->pending_error);
    g_clear_pointer(&vm->own_record, record_free);
    g_free(vm);
}

void vm_interrupt(Vm *vm) {
    scheduler_interrupt(vm->scheduler);
}

// Replaces a value that has a __result metamethod, such as a report, by that metamethod's result for the
// output path.
static void unwrap_result(lua_State *L, int index) {
    if (luaL_getmetafield(L, index, "__result") == LUA_TNIL)
        return;
    lua_pushvalue(L, index);
    lua_pushstring(L, vm_get(L)->host.output_path);
    lua_call(L, 2, 1);
    lua_replace(L, index);
}

static void encode_result(lua_State *L, int index, RunOutcome *outcome) {
    unwrap_result(L, index);
    size_t non_finite = 0;
    Error *error = NULL;
    outcome->result = g_string_new(NULL);
    if (!json_encode_value(L, index, outcome->result, &non_finite, &error)) {
        g_string_free(g_steal_pointer(&outcome->result), true);
        error_prefix(error, "cannot show what the workflow returned: ");
        errors_raise(L, error);
    }
    if (non_finite)
        log_line(vm_get(L)->host.context->log, "warning: %zu NaN or infinite number%s written as null",
                 non_finite, non_finite == 1 ? " is" : "s are");
    outcome->columns = core_get_columns(L, index);
}

static int push_results(lua_State *L, Task *task, RunOutcome *outcome) {
    if (task->has_failed && !task->stop_reason && task->trace)
        outcome->trace = g_strdup(task->trace->str);
    return task_push_results(L, task);
}

// Lua arguments: (script, outcome). Raises the error that ends the run, if any.
static int run_script(lua_State *L) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    const Script *script = lua_touserdata(L, 1);
    RunOutcome *outcome = lua_touserdata(L, 2);
    loader_set_directory(L, script->directory);
    core_set_params(L, script->params);
    if (script->is_dry_run)
        loader_start_plan(L);
    loader_push_script(L, script->name, script->source);
    Task *main_task = task_spawn(L, 0);
    scheduler_run(scheduler, L);

    if (main_task->has_failed && !main_task->is_unobserved && scheduler->root.stop_reason) {
        // The whole run was stopped; the task's own error has the source location.
        lua_xmove(main_task->thread, L, 1);
        return lua_error(L);
    }
    if (scheduler->root.stop_reason)
        errors_raise(L, error_copy(scheduler->root.stop_reason));
    int result = lua_gettop(L) + 1, count = push_results(L, main_task, outcome);
    if (scheduler->unobserved.head)
        push_results(L, scheduler->unobserved.head->data, outcome);
    core_warn_unread_params(L);
    if (count && !script->is_dry_run && !lua_isnil(L, result))
        encode_result(L, result, outcome);
    outcome->state_diff = state_compute_changes(L);
    finish_files(L);
    return 0;
}

static void copy_limit_fields(lua_State *L, RunOutcome *outcome) {
    outcome->provider = g_strdup(push_raw_field(L, 1, "provider"));
    outcome->limit = g_strdup(push_raw_field(L, 1, "limit"));
    push_raw_field(L, 1, "retry_after");
    outcome->retry_after = duration_from_seconds(lua_tonumber(L, -1));
}

static char *encode_details(lua_State *L) {
    GString *text = g_string_new(NULL);
    size_t non_finite = 0;
    push_raw_field(L, 1, "details");
    bool is_json = !lua_isnil(L, -1) && json_encode_value(L, -1, text, &non_finite, NULL);
    return g_string_free(text, !is_json);
}

// Lua arguments: (error, outcome).
static int describe_failure(lua_State *L) {
    RunOutcome *outcome = lua_touserdata(L, 2);
    if (errors_get_code(L, 1, &outcome->code)) {
        outcome->status = RUN_FAILED;
        copy_limit_fields(L, outcome);
        outcome->details = encode_details(L);
    }
    outcome->message = g_strdup(errors_push_message(L, 1));
    return 0;
}

RunOutcome vm_run(Vm *vm, const Script *script) {
    lua_State *L = vm->L;
    RunOutcome outcome = {.status = RUN_DONE};
    lua_pushcfunction(L, describe_failure);
    lua_pushcfunction(L, run_script);
    lua_pushlightuserdata(L, (void *)script);
    lua_pushlightuserdata(L, &outcome);
    if (lua_pcall(L, 2, 0, 0) != LUA_OK) {
        outcome.status = RUN_CRASHED;
        lua_pushlightuserdata(L, &outcome);
        int status = lua_pcall(L, 2, 0, 0);
        if (status == LUA_ERRMEM || g_strcmp0(outcome.message, MEMORY_ERROR_MESSAGE) == 0) {
            g_free(outcome.message);
            outcome.message = g_strconcat(MEMORY_ERROR_MESSAGE "; ", memory_get_hint(), NULL);
        } else if (status != LUA_OK) {
            outcome.message = g_strdup("the workflow failed with an error that cannot be shown");
        }
        if (vm->scheduler->interrupt_count)
            outcome.status = RUN_INTERRUPTED;
    }
    lua_settop(L, 0);
    scheduler_reset(vm->scheduler, L);
    return outcome;
}

void vm_finalize_state(Vm *vm, bool is_persisted) {
    lua_pushcfunction(vm->L, is_persisted ? state_save_snapshot : state_restore_snapshot);
    lua_pcall(vm->L, 0, 0, 0);
    lua_settop(vm->L, 0);
}

void run_outcome_clear(RunOutcome *outcome) {
    if (outcome->result)
        g_string_free(outcome->result, true);
    if (outcome->state_diff)
        g_string_free(outcome->state_diff, true);
    g_strfreev(outcome->columns);
    g_free(outcome->message);
    g_free(outcome->provider);
    g_free(outcome->limit);
    g_free(outcome->details);
    g_free(outcome->trace);
    *outcome = (RunOutcome){0};
}
