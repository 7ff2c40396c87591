// Tasks: coroutines that wait for a call, a timer or another task. They form a tree in which a task's parent
// is the task that spawned it; when a task ends, its children are reparented to its parent.
//
// A task is cancelled by being stopped, never by being discarded: its current wait raises the stop reason, so
// that its <close> variables are closed, and so does every later wait. A count hook terminates a stopped task
// that keeps running.
#pragma once

#include <signal.h>

#include "engine/call.h"
#include "lua/binding.h"
#include "lua/scope.h"
#include "lua/timing.h"

#define TASK_CLASS "ration.task"

typedef enum { WAIT_NONE, WAIT_CALL, WAIT_SLEEP, WAIT_TASK } WaitKind;

// A userdata, pinned in the registry until the task has ended and any error of its own has been observed.
struct Task {
    Scheduler *scheduler;
    lua_State *thread;       // once the task has ended, its stack holds the results or the error
    lua_State *yield_thread; // the innermost coroutine from which a yield reaches the scheduler
    char *spawn_location;    // "flow.lua:3"
    Scope *scope;            // `own_scope`, or that of the scheduler's root
    Scope own_scope;
    Task *parent;
    GQueue children;
    GList sibling_link; // in the parent's `children`, then possibly in `unobserved`

    WaitKind wait_kind;
    bool is_nested_wait; // it could not yield, and runs the scheduler on its own C stack
    GList queue_link;    // in `ready`, `sleeping`, or the `waiters` of `join_target`
    Call *call;
    char *download_path; // of `call`, or NULL
    Timer sleep_timer;
    RecordedTimer recorded_sleep; // in place of `sleep`
    Task *join_target;
    GQueue waiters;

    Timer deadline_timer;
    RecordedTimer recorded_timeout;
    bool is_timeout_retried; // it expired before the run failed, so this execution gets all of it again
    Duration timeout;
    bool has_deadline;  // it or an ancestor has a deadline
    Error *stop_reason; // NULL unless it was stopped
    int grace_used;     // the part of the grace period used since it was stopped

    bool is_awaited; // its spawner joins it unless stopped, so it is never `is_unobserved`
    bool has_ended, has_failed, is_unobserved;
    GString *trace; // of the last error
};

struct Scheduler {
    Vm *vm;
    Task root;     // the ancestor of every task; never runs
    Task *current; // NULL between tasks
    GQueue ready;
    GQueue sleeping;
    GSequence *recorded_timers; // of RecordedTimer, in the order in which they fired
    GQueue unobserved;          // failed tasks that no task has joined
    int pending_call_count;     // calls that tasks are waiting for
    int nested_wait_depth;      // tasks that have `is_nested_wait`
    lua_State *volatile running_thread;
    volatile sig_atomic_t interrupt_count;
    int handled_interrupt_count;
};

Scheduler *scheduler_new(Vm *vm);

// Call only after the Lua state is closed.
void scheduler_free(Scheduler *scheduler);

// Runs until every task has ended.
void scheduler_run(Scheduler *scheduler, lua_State *L);

// Clears the last run's interrupts and failures.
void scheduler_reset(Scheduler *scheduler, lua_State *L);

// See vm_interrupt.
void scheduler_interrupt(Scheduler *scheduler);

// Replaces a function and its `count` arguments on the stack by a new task, which starts later. It has the
// script's scope until task_create_scope.
Task *task_spawn(lua_State *L, int count);

// Gives `task` a new scope of its own, unless the run's journal has no task ids. See scope_init_child.
void task_create_scope(Task *task, ScopeIdentity lineage);

// Ends the task's own scope. If `has_failed` is false, the task has made all of its calls.
void task_end_scope(lua_State *L, Task *task, bool has_failed);

// The scope and position of the running task, or of the script between tasks.
Scope *task_get_scope(lua_State *L);
TaskPosition task_get_position(lua_State *L);

// Raises `error`, taking ownership of it. For resume_diverged it also stops every task, so that no pcall can
// continue.
G_GNUC_NORETURN void task_raise(lua_State *L, Error *error);
void task_set_timeout(Task *task, Duration timeout);

// For the class's __gc.
void task_release(Task *task);

// Stops `task` and its descendants. Their in-flight calls finish first, unless `aborts_calls`. Takes
// ownership of `reason`.
void task_stop(Task *task, Error *reason, bool aborts_calls);

// Returns the running task. Raises if it has been stopped or cannot wait here.
Task *task_check_can_wait(lua_State *L);

// Each suspends the running task. Where Lua allows a yield it does not return, and `continuation` runs with
// the same stack; elsewhere it returns when the wait is over. In both cases, call task_check_not_stopped
// next.
void task_call(lua_State *L, const CallRequest *request, lua_KFunction continuation);
void task_sleep(lua_State *L, Duration duration, lua_KFunction continuation);
void task_join(lua_State *L, Task *other, lua_KFunction continuation);

// Returns the running task, whose `call` has finished. Raises if it has been stopped.
Task *task_check_not_stopped(lua_State *L);

// Pushes the results of the ended `task` and returns their number, or raises its error.
int task_push_results(lua_State *L, Task *task);

// A message handler that records the error's stack trace, and returns the error unchanged.
int task_record_trace(lua_State *L);

// lua_resume for a coroutine that the script created. If the coroutine waits, so does `L`: this function does
// not return, and `continuation` must then resume the coroutine with no arguments.
int task_resume_coroutine(lua_State *L, lua_State *coroutine, int count, int *result_count,
                          lua_KFunction continuation);

// Whether a coroutine is suspended in a wait, rather than by a yield of the script's.
bool thread_is_waiting(lua_State *thread);
