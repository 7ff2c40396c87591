#include "scheduler/worker/tool_invocation.h"

#include <inttypes.h>

#include "config/job.h"
#include "db/query.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "secrets/detect.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

// A tool's run has an attribute whose name is the invocation's `identity`, which starts with this prefix.
#define IDENTITY_PREFIX "tool "

// Writes `value` in a canonical form, so that equal calls have the same identity: a schema accepts 5.0 as an
// integer, and arrays may contain white space.
static void write_canonical(GString *out, Slice value) {
    int64_t integer;
    if (json_get_kind(value) == JSON_NUMBER && json_parse_integer(value, &integer)) {
        json_write_integer(out, integer);
    } else if (json_get_kind(value) == JSON_ARRAY) {
        size_t start = g_string_append_c(out, '[')->len;
        for (JsonCursor item = json_iterate(value); json_next(&item);)
            write_canonical(g_string_append(out, out->len > start ? "," : ""), item.value);
        g_string_append_c(out, ']');
    } else {
        slice_append(out, value);
    }
}

// Returns 0 if the argument is absent, and INT64_MAX, which matches no run or offset, if it overflows.
static int64_t get_integer_argument(Slice arguments, const char *name) {
    Slice value;
    int64_t count;
    if (!json_get_member(arguments, name, &value) || json_get_kind(value) == JSON_NULL)
        return 0;
    return json_parse_integer(value, &count) ? count : INT64_MAX;
}

ToolInvocation tool_invocation_parse(const WorkflowTool *tool, Slice arguments) {
    Slice properties, value;
    json_get_member(slice_from_string(tool->schema), "properties", &properties);
    g_autoptr(GString) values = g_string_new("{");
    for (JsonCursor property = json_iterate(properties); json_next(&property);) {
        g_autofree char *name = json_to_text(property.key);
        bool is_provided = json_get_member(arguments, name, &value) && json_get_kind(value) != JSON_NULL;
        if (!workflow_tool_is_paging_argument(name) &&
            (is_provided || json_get_member(property.value, "default", &value))) {
            json_write_key(values, name);
            write_canonical(values, value);
        }
    }
    g_string_append_c(values, '}');
    g_autoptr(GString) digest = g_string_new(NULL);
    g_string_printf(digest, "%s\n%s\n%s", tool->name, tool->file, values->str);
    g_autoptr(Secrets) secrets = secrets_new();
    secrets_scan_json(secrets, slice_from_buffer(values));
    secrets_replace_by_digest(secrets, &(SealKey){0}, digest);
    return (ToolInvocation){tool, params_from_json(values->str),
                            g_strconcat(IDENTITY_PREFIX, digest->str, NULL),
                            (size_t)get_integer_argument(arguments, WORKFLOW_TOOL_OFFSET_ARGUMENT),
                            get_integer_argument(arguments, WORKFLOW_TOOL_RUN_ARGUMENT)};
}

void tool_invocation_clear(ToolInvocation *invocation) {
    g_strfreev(invocation->params);
    g_free(invocation->identity);
}

// Reads the run that the `run` argument names. Requires a matching identity, so that no argument can access
// the run of another tool or any other run in the store.
static Run *read_requested_run(const ToolInvocation *invocation, Store *store, Error **error) {
    g_autoptr(GString) tool_name = g_string_new(NULL);
    Run *run = run_attribute_read(store, invocation->run, invocation->identity, tool_name)
                   ? run_read(store, invocation->run)
                   : NULL;
    if (!run)
        fail(error, ERROR_NOT_FOUND,
             "this tool has no run %" PRId64 " with these arguments; repeat them exactly, or leave `run` out",
             invocation->run);
    return run;
}

static Error *find_completed_run(const ToolInvocation *invocation, Store *store, int64_t *completed_run) {
    Error *lookup_error = NULL;
    g_autoptr(Run) run = invocation->run ? read_requested_run(invocation, store, &lookup_error) : NULL;
    if (invocation->run)
        *completed_run = run && run->state == RUN_IS_DONE ? run->id : 0;
    else if (invocation->offset)
        *completed_run = run_find_newest_done_with_attribute(store, invocation->tool->working_directory,
                                                             invocation->tool->script, invocation->identity);
    if (!lookup_error && !*completed_run && invocation->offset)
        fail(&lookup_error, ERROR_NOT_FOUND,
             "there is no result for these arguments to page through; call without `offset`");
    return lookup_error;
}

bool tool_invocation_find_completed_run(const ToolInvocation *invocation, Store *store,
                                        int64_t *completed_run, Error **error) {
    store_begin_reading(store);
    g_autoptr(Error) lookup_error = find_completed_run(invocation, store, completed_run);
    return store_commit(store, false, error) &&
           (!lookup_error || error_propagate(error, g_steal_pointer(&lookup_error)));
}

static void configure_run(const ToolInvocation *invocation, Run *run) {
    const WorkflowTool *tool = invocation->tool;
    GPtrArray *options = g_ptr_array_new_null_terminated(1, NULL, true);
    g_ptr_array_add(options, g_strconcat("--config=", tool->file, NULL));
    g_ptr_array_add(options, g_strconcat("--wait=", duration_format(tool->max_wait).text, NULL));
    if (tool->max_calls >= 0)
        g_ptr_array_add(options, g_strdup_printf("--max-calls=%" PRId64, tool->max_calls));
    g_strfreev(run->options);
    run->options = (GStrv)g_ptr_array_free(options, false);
    g_strfreev(run->params);
    run->params = g_strdupv(invocation->params);
}

static Run *add_run(const ToolInvocation *invocation, Store *store, const Context *context) {
    Run *run = g_new(Run, 1);
    *run = (Run){
        .project_directory = g_strdup(invocation->tool->working_directory),
        .script = g_strdup(invocation->tool->script),
        .started_at = clock_now(context->clock),
        .seed = g_rand_int(context->random),
        .state = RUN_IS_READY,
    };
    configure_run(invocation, run);
    run_add(store, run, NULL);
    run_attribute_write(store, run->id, invocation->identity, slice_from_string(invocation->tool->name),
                        NULL);
    return run;
}

static Run *reopen_run(const ToolInvocation *invocation, Store *store, Error **error) {
    g_autoptr(Run) run = read_requested_run(invocation, store, error);
    if (!run)
        return NULL;
    if (run->state == RUN_IS_RUNNING || run->state == RUN_IS_DONE) {
        fail(error, ERROR_SERVICE_UNAVAILABLE,
             "run %" PRId64 " is being continued already; ask again shortly", run->id);
        return NULL;
    }
    configure_run(invocation, run);
    run_seal_params(store, run, NULL);
    run_save(store, run, NULL);
    return g_steal_pointer(&run);
}

Run *tool_invocation_prepare_run(const ToolInvocation *invocation, Store *store, const Context *context,
                                 Error **error) {
    g_autoptr(Error) lookup_error = NULL;
    store_begin(store);
    g_autoptr(Run) run =
        invocation->run ? reopen_run(invocation, store, &lookup_error) : add_run(invocation, store, context);
    if (!store_commit(store, false, error))
        return NULL;
    if (lookup_error)
        error_propagate(error, g_steal_pointer(&lookup_error));
    return g_steal_pointer(&run);
}

void tool_invocation_add_fixed_params(const WorkflowTool *tool, Run *run) {
    g_autoptr(GStrvBuilder) params = g_strv_builder_new();
    g_strv_builder_addv(params, (const char **)run->params);
    g_strv_builder_addv(params, (const char **)tool->fixed_params);
    g_strfreev(run->params);
    run->params = g_strv_builder_end(params);
}
