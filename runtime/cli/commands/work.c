// ration work: an internal command that executes one stage of a job's run, or an MCP tool's run, in a child
// process (see scheduler/worker/worker_process.h).
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/system/memory.h"
#include "cli/execution.h"
#include "cli/script_file.h"
#include "scheduler/job_report.h"
#include "scheduler/worker/supervisor.h"
#include "scheduler/worker/tool_invocation.h"
#include "scheduler/worker/worker_process.h"

static Config *inherit_config(Error **error) {
    g_autoptr(GMappedFile) packed_config = g_mapped_file_new_from_fd(WORKER_CONFIG_FD, false, NULL);
    if (!packed_config) {
        fail(error, ERROR_INVALID_CONFIG,
             "only `ration schedule` and `ration mcp` start `ration work`; try `ration jobs run JOB`");
        return NULL;
    }
    close(WORKER_CONFIG_FD);
    return config_unpack(
        (Slice){g_mapped_file_get_contents(packed_config), g_mapped_file_get_length(packed_config)});
}

// The project directory may differ on this machine, and the job may have been edited since the run started.
static ExitStatus run_job(Rerun *rerun, const JobSet *job_set, const ScheduledJob *scheduled_job) {
    job_set_configure_run(job_set, scheduled_job, rerun->run);
    ExitStatus status = rerun_dispatch(rerun, (char *[]){NULL});
    return rerun->has_store_failure ? (ExitStatus)WORKER_EXIT_STORE_FAILURE : status;
}

static ExitStatus run_alert_script(Rerun *rerun, const Script *script) {
    g_autoptr(Error) error = NULL;
    RunOptions options = {
        .app = {.engine = ENGINE_DEFAULTS,
                .store = g_steal_pointer(&rerun->store),
                .config = g_steal_pointer(&rerun->config)},
        .no_journal = true,
    };
    g_autoptr(Execution) execution =
        execution_open(&run_command, &options, (RunTarget){script->name, .params = script->params}, &error);
    if (!execution)
        return command_fail(error);
    return execution_end(execution, workflow_run(execution->app, script, OUTPUT_AUTO));
}

static ExitStatus send_alert(Rerun *rerun, const JobSet *job_set, const Job *job, Stage stage) {
    g_autoptr(Error) error = NULL;
    g_autoptr(GString) failure = g_string_new("failure:=");
    job_report_write_failure(job_set, rerun->run, failure);
    if (stage == STAGE_SCRIPT) {
        g_auto(ScriptFile) file = {0};
        char *params[] = {failure->str, NULL};
        if (job->failure_script && !script_file_read(&file, job->failure_script, params, &error))
            return command_fail(error);
        return job->failure_script ? run_alert_script(rerun, &file.script) : EXIT_DONE;
    }
    g_autofree char *url = job->webhook ? config_expand(job->webhook, "", NULL) : NULL;
    g_autofree char *pair = g_strconcat("webhook=", url, NULL);
    const EmbeddedFile *file = embedded_find("jobs/webhook.lua");
    const char *params[] = {failure->str, pair, NULL};
    return url ? run_alert_script(rerun, &(Script){file->path, file->content, .params = params}) : EXIT_DONE;
}

// The operands that the parent process passes.
typedef struct {
    const char *name, *run;
    Stage stage;
    pid_t parent;
} WorkerArguments;

// Forks, and returns only in the worker; the calling process becomes its supervisor.
static bool start_worker(Rerun *rerun, WorkerArguments arguments, Duration timeout, size_t memory,
                         char *directory, Error **error) {
    supervisor_fork_worker(arguments.parent, timeout, memory);
    close(WORKER_OUTPUT_READER_FD);
    return (rerun->store = app_open_store(error)) &&
           (rerun->run = run_find(rerun->store, arguments.run, NULL, error)) &&
           rerun_enter_directory(&(Run){.id = rerun->run->id, .project_directory = directory}, error);
}

static ExitStatus execute_job_stage(Rerun *rerun, WorkerArguments arguments) {
    g_autoptr(Error) error = NULL;
    g_autoptr(JobSet) job_set = job_set_deserialize(rerun->config, &error);
    memory_set_hint("the job's `memory` sets how much it may use");
    const ScheduledJob *scheduled_job = job_set ? job_set_find(job_set, arguments.name, &error) : NULL;
    if (!scheduled_job || !start_worker(rerun, arguments, scheduled_job->job->timeout,
                                        scheduled_job->job->memory_limit_bytes, job_set->directory, &error)) {
        ExitStatus status = command_fail(error);
        return error->code == ERROR_STORE_FAILED ? (ExitStatus)WORKER_EXIT_STORE_FAILURE : status;
    }
    return arguments.stage == STAGE_RUN ? run_job(rerun, job_set, scheduled_job)
                                        : send_alert(rerun, job_set, scheduled_job->job, arguments.stage);
}

static ExitStatus execute_tool(Rerun *rerun, WorkerArguments arguments) {
    g_autoptr(Error) error = NULL;
    g_autoptr(GPtrArray) errors = error_list_new();
    g_autoptr(GPtrArray) tools = workflow_tools_read(rerun->config, errors);
    memory_set_hint("the tool's `memory` sets how much it may use");
    const WorkflowTool *tool = workflow_tools_find(tools, arguments.name);
    if (!tool)
        fail(&error, ERROR_INVALID_CONFIG, "there is no tool `%s`", arguments.name);
    if (!tool || !start_worker(rerun, arguments, tool->timeout, tool->memory_limit_bytes,
                               tool->working_directory, &error))
        return command_fail(error);
    rerun->is_tool_call = true;
    fcntl(WORKER_STATUS_FD, F_SETFD, FD_CLOEXEC);
    tool_invocation_add_fixed_params(tool, rerun->run);
    return rerun_dispatch(rerun, (char *[]){NULL});
}

static ExitStatus execute_work_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, NULL, 4, 4, &error);
    g_auto(Rerun) rerun = {
        .mode = JOURNAL_RESUME, .is_child_process = true, .config = operands ? inherit_config(&error) : NULL};
    if (!rerun.config)
        return command_fail(error);
    WorkerArguments worker = {operands[0], operands[1], (Stage)strtol(operands[2], NULL, 10),
                              (pid_t)strtol(operands[3], NULL, 10)};
    return worker.stage == STAGE_TOOL ? execute_tool(&rerun, worker) : execute_job_stage(&rerun, worker);
}

const Command work_command = {
    .name = "work",
    .operands = "JOB RUN STAGE SCHEDULER",
    .summary = "Do a run for the scheduler",
    .run = execute_work_command,
};
