// The internal interface between task.c, which implements a task's lifecycle, and scheduler.c, which decides
// which task runs.
#pragma once

#include "lua/task.h"

// Ends the task's wait.
void scheduler_wake(Task *task);

// Runs other tasks until `task`, the running one, is woken; see task_call.
void scheduler_suspend(lua_State *L, Task *task, WaitKind kind, lua_KFunction continuation);

// Stops every task if an interrupt has arrived since the last call.
void scheduler_handle_interrupts(Scheduler *scheduler);

// Sets the count hook on the running thread if its task has a deadline or is stopped, or an interrupt is
// pending.
void scheduler_update_hook(Scheduler *scheduler);

// Raises the `stop_reason` of `task`, the running one, and uses up part of its grace period.
G_GNUC_NORETURN void scheduler_raise_stop(lua_State *L, Task *task);

// Ends the grace period in which a stopped task may clean up.
void scheduler_end_grace_period(Task *task);

// Called when the task's thread has returned or failed.
void task_end(lua_State *L, Task *task, bool has_failed);

// Stops the task with a `timeout` error.
void task_expire(Task *task);

// Stops the task if its deadline has passed.
void task_check_deadline(Task *task);

// Records that the task's result or error has been retrieved, and unpins it.
void task_mark_observed(lua_State *L, Task *task);
