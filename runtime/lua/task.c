#include "lua/errors.h"
#include "lua/scheduler.h"

enum { THREAD_VALUE = 1, TRACED_ERROR_VALUE, USER_VALUES = TRACED_ERROR_VALUE };

static void unpin_task(lua_State *L, const Task *task) {
    lua_pushnil(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, task);
}

static void add_child(Task *parent, Task *child) {
    child->parent = parent;
    g_queue_push_tail_link(&parent->children, &child->sibling_link);
}

// Records in `task` the stack trace of the error on top of the stack, unless it is the already traced error
// being rethrown. `inner_trace`, if not NULL, is prepended.
static void trace_error(lua_State *L, Task *task, const GString *inner_trace) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, task);
    lua_getiuservalue(L, -1, TRACED_ERROR_VALUE);
    if (!task->trace || inner_trace || !lua_rawequal(L, -1, -3)) {
        task->trace = task->trace ? g_string_truncate(task->trace, 0) : g_string_new(NULL);
        g_string_append(task->trace, inner_trace ? inner_trace->str : "");
        errors_append_trace(L, task->trace);
        lua_pushvalue(L, -3);
        lua_setiuservalue(L, -3, TRACED_ERROR_VALUE);
    }
    lua_pop(L, 2);
}

int task_record_trace(lua_State *L) {
    trace_error(L, vm_get(L)->scheduler->current, NULL);
    return 1;
}

static int finish_body(lua_State *L, int status, G_GNUC_UNUSED lua_KContext context) {
    return status == LUA_OK || status == LUA_YIELD ? lua_gettop(L) - 1 : lua_error(L);
}

// Uses a protected call, since an error that terminates a coroutine does not close its <close> variables.
static int run_body(lua_State *L) {
    task_check_not_stopped(L);
    lua_pushcfunction(L, task_record_trace);
    lua_insert(L, 1);
    return finish_body(L, lua_pcallk(L, lua_gettop(L) - 2, LUA_MULTRET, 1, 0, finish_body), 0);
}

static void on_sleep_timer(void *task) {
    timing_record_sleep_end(task);
    scheduler_wake(task);
}

void task_expire(Task *task) {
    timer_stop(&task->deadline_timer);
    recorded_timer_stop(&task->recorded_timeout);
    task_stop(task, error_new(ERROR_TIMEOUT, "timed out after %s", duration_format(task->timeout).text),
              true);
}

static void on_deadline(void *task) {
    timing_record_timeout(task);
    task_expire(task);
}

static void stop_if_diverged(Scheduler *scheduler, const Error *error) {
    if (error->code == ERROR_RESUME_DIVERGED)
        task_stop(&scheduler->root, error_copy(error), false);
}

static void finish_call(void *data) {
    Task *task = data;
    const Error *error = call_get_error(task->call);
    scheduler_wake(task);
    g_autofree char *download_path = g_steal_pointer(&task->download_path);
    if (error) {
        stop_if_diverged(task->scheduler, error);
        return;
    }
    const Response *response = call_get_response(task->call);
    task->scope->last_response = response->journal_entry;
    if (download_path && !call_is_replayed(task->call) && response->attempts)
        record_end_download(task->scheduler->vm->host.record, task->scope->id, download_path);
}

void task_raise(lua_State *L, Error *error) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    stop_if_diverged(scheduler, error);
    if (error->code != ERROR_RESUME_DIVERGED || !scheduler->current)
        errors_raise(L, error);
    error_free(error);
    scheduler_raise_stop(L, scheduler->current);
}

Scope *task_get_scope(lua_State *L) {
    const Scheduler *scheduler = vm_get(L)->scheduler;
    return scheduler->current ? scheduler->current->scope : scheduler->root.scope;
}

TaskPosition task_get_position(lua_State *L) {
    const Task *task = vm_get(L)->scheduler->current;
    const Scope *scope = task_get_scope(L);
    return (TaskPosition){scope->id, scope->last_response,
                          task && task->stop_reason && task->stop_reason->code == ERROR_CANCELLED};
}

void task_create_scope(Task *task, ScopeIdentity lineage) {
    const Journal *journal = record_get_journal(task->scheduler->vm->host.record);
    if (journal && !journal_has_task_ids(journal))
        return;
    scope_init_child(&task->own_scope, lineage);
    task->scope = &task->own_scope;
}

void task_end_scope(lua_State *L, Task *task, bool has_failed) {
    if (task->scope != &task->own_scope)
        return;
    Journal *journal = record_get_journal(task->scheduler->vm->host.record);
    if (journal && !has_failed)
        unreplayed_calls_end_task(journal_get_unreplayed_calls(journal), task->scope->id);
    scope_release(L, task->scope);
}

Task *task_spawn(lua_State *L, int count) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    Task *parent = scheduler->current ? scheduler->current : &scheduler->root;
    Task *task = class_push(L, TASK_CLASS, sizeof *task, USER_VALUES);
    task->scheduler = scheduler;
    task->scope = scheduler->root.scope;
    task->sibling_link.data = task->queue_link.data = task;
    task->sleep_timer = (Timer){.callback = on_sleep_timer, .data = task};
    task->deadline_timer = (Timer){.callback = on_deadline, .data = task};
    task->has_deadline = parent->has_deadline;
    task->spawn_location = g_strdup(errors_push_source_location(L));
    lua_pop(L, 1);

    task->thread = task->yield_thread = lua_newthread(L);
    lua_setiuservalue(L, -2, THREAD_VALUE);
    if (!lua_checkstack(task->thread, count + 2))
        luaL_error(L, "too many arguments");
    lua_insert(L, -count - 2);
    lua_pushcfunction(task->thread, run_body);
    lua_xmove(L, task->thread, count + 1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, task);

    add_child(parent, task);
    g_queue_push_tail_link(&scheduler->ready, &task->queue_link);
    return task;
}

void task_set_timeout(Task *task, Duration timeout) {
    task->timeout = timeout;
    task->has_deadline = true;
    timing_start_timeout(task);
}

void task_check_deadline(Task *task) {
    if (task->deadline_timer.queue_node &&
        task->deadline_timer.due <= clock_get_monotonic(task->scheduler->vm->host.context->clock))
        on_deadline(task);
}

void task_release(Task *task) {
    timer_stop(&task->sleep_timer);
    timer_stop(&task->deadline_timer);
    recorded_timer_stop(&task->recorded_sleep);
    recorded_timer_stop(&task->recorded_timeout);
    g_clear_pointer(&task->download_path, g_free);
    g_clear_pointer(&task->call, call_free);
    g_clear_pointer(&task->stop_reason, error_free);
    g_clear_pointer(&task->spawn_location, g_free);
    if (task->trace)
        g_string_free(g_steal_pointer(&task->trace), true);
}

static void stop_tree(Task *task, const Error *reason, bool aborts_calls) {
    if (!task->stop_reason)
        task->stop_reason = error_copy(reason);
    if (reason->code == ERROR_RESUME_DIVERGED)
        scheduler_end_grace_period(task); // otherwise an error handler could still modify files
    if (task->wait_kind == WAIT_CALL && !aborts_calls) {
        call_stop(task->call);
    } else {
        if (task->wait_kind == WAIT_CALL)
            g_clear_pointer(&task->call, call_free);
        scheduler_wake(task);
    }
    for (GList *child = task->children.head; child; child = child->next)
        stop_tree(child->data, reason, aborts_calls);
}

void task_stop(Task *task, Error *reason, bool aborts_calls) {
    Journal *journal = record_get_journal(task->scheduler->vm->host.record);
    if (journal && task == &task->scheduler->root)
        journal_set_stopping(journal);
    if (!task->has_ended)
        stop_tree(task, reason, aborts_calls);
    error_free(reason);
    scheduler_update_hook(task->scheduler);
}

void task_end(lua_State *L, Task *task, bool has_failed) {
    task->has_ended = true;
    task->has_failed = has_failed;
    task_end_scope(L, task, has_failed || task->stop_reason);
    timer_stop(&task->deadline_timer);
    recorded_timer_stop(&task->recorded_timeout);
    g_clear_pointer(&task->call, call_free);
    g_queue_unlink(&task->parent->children, &task->sibling_link);
    while (task->children.head) {
        Task *child = g_queue_pop_head_link(&task->children)->data;
        add_child(task->parent, child);
        if (has_failed)
            task_stop(child, error_new(ERROR_CANCELLED, "cancelled: the task that started this one failed"),
                      false);
    }
    task->parent = NULL;
    while (task->waiters.head)
        scheduler_wake(task->waiters.head->data);
    if (has_failed && !task->stop_reason && !task->is_awaited) {
        task->is_unobserved = true;
        g_queue_push_tail_link(&task->scheduler->unobserved, &task->sibling_link);
    } else {
        unpin_task(L, task);
    }
}

void task_mark_observed(lua_State *L, Task *task) {
    if (!task->is_unobserved)
        return;
    task->is_unobserved = false;
    g_queue_unlink(&task->scheduler->unobserved, &task->sibling_link);
    unpin_task(L, task);
}

int task_push_results(lua_State *L, Task *task) {
    task_mark_observed(L, task);
    if (task->stop_reason)
        errors_raise(L, error_copy(task->stop_reason));
    int count = task->has_failed ? 1 : lua_gettop(task->thread);
    luaL_checkstack(L, count + 3, "too many results");
    if (!lua_checkstack(task->thread, 1))
        luaL_error(L, "too many results");
    for (int i = count; i > 0; i--) {
        lua_pushvalue(task->thread, -i);
        lua_xmove(task->thread, L, 1);
    }
    if (!task->has_failed)
        return count;
    if (task->scheduler->current)
        trace_error(L, task->scheduler->current, task->trace);
    return lua_error(L);
}

Task *task_check_not_stopped(lua_State *L) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    scheduler_handle_interrupts(scheduler);
    if (scheduler->current->stop_reason)
        scheduler_raise_stop(L, scheduler->current);
    return scheduler->current;
}

void task_call(lua_State *L, const CallRequest *request, lua_KFunction continuation) {
    Task *task = task_check_can_wait(L);
    g_clear_pointer(&task->call, call_free);
    g_free(task->download_path);
    task->download_path = g_strdup(request->download);
    CallRequest task_request = *request;
    task_request.may_lack_file = request->download && *request->download &&
                                 record_begin_download(vm_get(L)->host.record, request->download);
    task_request.task = task->scope->id;
    task_request.parent_task = task->deadline_timer.queue_node ? task->parent->scope->id : task_request.task;
    task->call = call_start(vm_get(L)->host.engine, &task_request, finish_call, task);
    task->scheduler->pending_call_count++;
    scheduler_suspend(L, task, WAIT_CALL, continuation);
}

void task_sleep(lua_State *L, Duration duration, lua_KFunction continuation) {
    Task *task = task_check_can_wait(L);
    timing_start_sleep(task, duration);
    g_queue_push_tail_link(&task->scheduler->sleeping, &task->queue_link);
    scheduler_suspend(L, task, WAIT_SLEEP, continuation);
}

void task_join(lua_State *L, Task *other, lua_KFunction continuation) {
    Task *task = task_check_can_wait(L);
    if (other->has_ended)
        return;
    task->join_target = other;
    g_queue_push_tail_link(&other->waiters, &task->queue_link);
    scheduler_suspend(L, task, WAIT_TASK, continuation);
}
