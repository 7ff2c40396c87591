#include "lua/scheduler.h"

#include "lua/bindings/io.h"
#include "lua/errors.h"

enum {
    HOOK_INTERVAL = 1000,                     // instructions
    GRACE_PERIOD = 10000,                     // hook calls in which a stopped task may clean up
    GRACE_COST_PER_RAISE = GRACE_PERIOD / 10, // used up each time that the stop is raised
    MAX_NESTED_WAITS = 256,                   // nested waits share the C stack
};

// A waiting thread yields this address. It stays on that thread's stack until the thread is resumed.
static const char WAIT_TAG;

Scheduler *scheduler_new(Vm *vm) {
    Scheduler *scheduler = g_new0(Scheduler, 1);
    scheduler->vm = vm;
    scheduler->recorded_timers = g_sequence_new(NULL);
    scheduler->root.scheduler = scheduler;
    scheduler->root.scope = &scheduler->root.own_scope;
    scope_init_root(scheduler->root.scope, vm->host.seed);
    scheduler->running_thread = vm->L;
    return scheduler;
}

void scheduler_free(Scheduler *scheduler) {
    error_free(scheduler->root.stop_reason);
    g_sequence_free(scheduler->recorded_timers);
    g_free(scheduler);
}

void scheduler_reset(Scheduler *scheduler, lua_State *L) {
    g_clear_pointer(&scheduler->root.stop_reason, error_free);
    scheduler->interrupt_count = scheduler->handled_interrupt_count = 0;
    while (scheduler->unobserved.head)
        task_mark_observed(L, scheduler->unobserved.head->data);
}

void scheduler_handle_interrupts(Scheduler *scheduler) {
    if (scheduler->interrupt_count == scheduler->handled_interrupt_count)
        return;
    scheduler->handled_interrupt_count = scheduler->interrupt_count;
    task_stop(&scheduler->root, error_new(ERROR_CANCELLED, "interrupted"),
              scheduler->handled_interrupt_count > 1);
}

static void on_count_hook(lua_State *L, lua_Debug *event);

void scheduler_raise_stop(lua_State *L, Task *task) {
    task->grace_used = MIN(task->grace_used + GRACE_COST_PER_RAISE, GRACE_PERIOD);
    // After the grace period the hook raises at every instruction, so that no pcall can continue.
    lua_sethook(L, on_count_hook, LUA_MASKCOUNT, task->grace_used == GRACE_PERIOD ? 1 : HOOK_INTERVAL);
    errors_raise(L, error_copy(task->stop_reason));
}

void scheduler_end_grace_period(Task *task) {
    task->grace_used = GRACE_PERIOD;
}

// Checks for interrupts, deadlines and stops. A hook slows Lua down, so it is set only under a deadline or
// after a stop, and removes itself.
static void on_count_hook(lua_State *L, G_GNUC_UNUSED lua_Debug *event) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    Task *task = scheduler->current;
    lua_sethook(L, NULL, 0, 0);
    if (!task)
        return;
    scheduler_handle_interrupts(scheduler);
    for (Task *ancestor = task; ancestor && ancestor->has_deadline; ancestor = ancestor->parent)
        task_check_deadline(ancestor);
    if (task->stop_reason && (task->grace_used == 0 || ++task->grace_used >= GRACE_PERIOD))
        scheduler_raise_stop(L, task);
    if (task->stop_reason || task->has_deadline)
        lua_sethook(L, on_count_hook, LUA_MASKCOUNT, HOOK_INTERVAL);
}

void scheduler_update_hook(Scheduler *scheduler) {
    const Task *task = scheduler->current;
    bool is_interrupted = scheduler->interrupt_count != scheduler->handled_interrupt_count;
    // Setting the hook again would reset its instruction count.
    if (task && (task->stop_reason || task->has_deadline || is_interrupted) &&
        lua_gethook(scheduler->running_thread) != on_count_hook)
        lua_sethook(scheduler->running_thread, on_count_hook, LUA_MASKCOUNT, HOOK_INTERVAL);
}

void scheduler_interrupt(Scheduler *scheduler) {
    scheduler->interrupt_count++;
    lua_sethook(scheduler->running_thread, on_count_hook, LUA_MASKCOUNT, 1);
}

bool thread_is_waiting(lua_State *thread) {
    return lua_status(thread) == LUA_YIELD && lua_gettop(thread) > 0 &&
           lua_touserdata(thread, -1) == &WAIT_TAG;
}

static void yield_wait(lua_State *L, lua_KFunction continuation) {
    lua_pushlightuserdata(L, (void *)&WAIT_TAG);
    lua_yieldk(L, 1, 0, continuation);
}

// A coroutine below table.sort or `require` reports that it can yield, but the yield would not reach the
// scheduler.
static bool can_yield(lua_State *L, const Task *task) {
    return task && task->yield_thread == L && lua_isyieldable(L);
}

static int resume_thread(Scheduler *scheduler, lua_State *from, lua_State *thread, int count,
                         int *result_count) {
    lua_State *previous = scheduler->running_thread;
    if (thread_is_waiting(thread))
        lua_pop(thread, 1);
    scheduler->running_thread = thread;
    scheduler_update_hook(scheduler);
    int status = lua_resume(thread, from, count, result_count);
    scheduler->running_thread = previous;
    return status;
}

int task_resume_coroutine(lua_State *L, lua_State *coroutine, int count, int *result_count,
                          lua_KFunction continuation) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    Task *task = scheduler->current;
    bool forwards_yield = can_yield(L, task);
    if (forwards_yield)
        task->yield_thread = coroutine;
    int status = resume_thread(scheduler, L, coroutine, count, result_count);
    if (forwards_yield)
        task->yield_thread = L;
    if (thread_is_waiting(coroutine))
        yield_wait(L, continuation);
    scheduler_update_hook(scheduler);
    return status;
}

static void run_task(Scheduler *scheduler, lua_State *L, Task *task) {
    Task *previous = scheduler->current;
    int count = lua_status(task->thread) == LUA_YIELD ? 0 : lua_gettop(task->thread) - 1, result_count;
    scheduler->current = task;
    int status = resume_thread(scheduler, NULL, task->thread, count, &result_count);
    io_flush_appends(scheduler->vm);
    scheduler->current = previous;
    if (status != LUA_YIELD)
        task_end(L, task, status != LUA_OK);
}

void scheduler_wake(Task *task) {
    Scheduler *scheduler = task->scheduler;
    if (task->wait_kind == WAIT_CALL)
        scheduler->pending_call_count--;
    else if (task->wait_kind == WAIT_SLEEP)
        g_queue_unlink(&scheduler->sleeping, &task->queue_link);
    else if (task->wait_kind == WAIT_TASK)
        g_queue_unlink(&task->join_target->waiters, &task->queue_link);
    else
        return;
    timer_stop(&task->sleep_timer);
    recorded_timer_stop(&task->recorded_sleep);
    task->wait_kind = WAIT_NONE;
    if (!task->is_nested_wait)
        g_queue_push_tail_link(&scheduler->ready, &task->queue_link);
}

static bool is_wait_over(const Scheduler *scheduler, const Task *waiter) {
    return waiter ? waiter->wait_kind == WAIT_NONE : scheduler->root.children.length == 0;
}

// The remaining time of the sleep that began first, or 0.
static Duration get_remaining_sleep(const Scheduler *scheduler) {
    const Task *task = scheduler->sleeping.head ? scheduler->sleeping.head->data : NULL;
    return task && task->sleep_timer.queue_node
               ? MAX(task->sleep_timer.due - clock_get_monotonic(scheduler->vm->host.context->clock), 0)
               : 0;
}

static void run_engine_once(Scheduler *scheduler) {
    const VmHost *host = &scheduler->vm->host;
    bool is_idle = scheduler->ready.length == 0;
    if (is_idle && scheduler->pending_call_count == 0 && scheduler->sleeping.length == 0) {
        const char *message = "deadlock: every task is waiting for another";
        task_stop(&scheduler->root, error_new(ERROR_CANCELLED, "%s", message), false);
        return;
    }
    if (is_idle && timing_fire_recorded_timer(scheduler))
        return;
    record_flush(host->record); // before a call that depends on the readings is sent
    if (is_idle && host->before_wait)
        host->before_wait(host->data, get_remaining_sleep(scheduler));
    engine_run_once(host->engine, is_idle);
}

// Runs tasks until `waiter` is woken or, if it is NULL, until no task is left.
static void run_until(Scheduler *scheduler, lua_State *L, const Task *waiter) {
    while (!is_wait_over(scheduler, waiter)) {
        scheduler_handle_interrupts(scheduler);
        // Runs only the tasks that are ready now, so that tasks which repeatedly wake each other cannot
        // starve the engine.
        for (guint count = scheduler->ready.length; count && scheduler->ready.length; count--)
            run_task(scheduler, L, g_queue_pop_head_link(&scheduler->ready)->data);
        if (!is_wait_over(scheduler, waiter))
            run_engine_once(scheduler);
    }
}

void scheduler_run(Scheduler *scheduler, lua_State *L) {
    run_until(scheduler, L, NULL);
}

Task *task_check_can_wait(lua_State *L) {
    Scheduler *scheduler = vm_get(L)->scheduler;
    // lua_gc returns -1 inside a finalizer, which can run at any allocation.
    if (!scheduler->current || lua_gc(L, LUA_GCISRUNNING) < 0)
        raise_invalid_input(L, "a __gc finalizer cannot make calls or wait");
    if (scheduler->nested_wait_depth >= MAX_NESTED_WAITS)
        raise_invalid_input(
            L, "over %d tasks are waiting inside table.sort, string.gsub or require; make the calls first",
            MAX_NESTED_WAITS);
    return task_check_not_stopped(L);
}

void scheduler_suspend(lua_State *L, Task *task, WaitKind kind, lua_KFunction continuation) {
    Scheduler *scheduler = task->scheduler;
    task->wait_kind = kind;
    io_flush_appends(scheduler->vm);
    task->is_nested_wait = !can_yield(L, task);
    if (!task->is_nested_wait)
        yield_wait(L, continuation);
    scheduler->nested_wait_depth++;
    run_until(scheduler, L, task);
    scheduler->nested_wait_depth--;
    scheduler_update_hook(scheduler);
}
