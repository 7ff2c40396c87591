#include "store/runs/runs.h"

#include <inttypes.h>

#include "db/query.h"
#include "store/runs/error_json.h"
#include "store/runs/journal.h"
#include "store/runs/sealing.h"

static const char *const STATE_NAMES[] = {"ready",  "running",     "done",  "failed",
                                          "parked", "interrupted", "killed"};

const char *run_state_get_name(RunState state) {
    return STATE_NAMES[state];
}

RunState run_state_read(Store *store, const char *name, int64_t owner_id) {
    RunState state = RUN_IS_READY;
    while (state < RUN_IS_KILLED && !g_str_equal(STATE_NAMES[state], name))
        state++;
    return state == RUN_IS_RUNNING && !peers_is_alive(store_get_peers(store), owner_id) ? RUN_IS_KILLED
                                                                                        : state;
}

void run_free(Run *run) {
    g_free(run->project_directory);
    g_free(run->script);
    g_strfreev(run->params);
    g_strfreev(run->sealed_params);
    g_strfreev(run->options);
    g_free(run->job);
    error_free(run->error);
    g_free(run);
}

// A list is stored with a NUL after each string.
static GString *pack_strings(GStrv strings) {
    GString *packed = g_string_new(NULL);
    for (; strings && *strings; strings++)
        g_string_append_c(g_string_append(packed, *strings), '\0');
    return packed;
}

static GStrv unpack_strings(Slice packed) {
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (size_t offset = 0; offset < packed.length;) {
        g_autofree char *string =
            g_strndup(packed.data + offset, strnlen(packed.data + offset, packed.length - offset));
        g_strv_builder_add(strings, string);
        offset += strlen(string) + 1;
    }
    return g_strv_builder_end(strings);
}

static int64_t get_owner_id(Store *store, const Run *run) {
    return run->state == RUN_IS_RUNNING ? peers_get_own_id(store_get_peers(store)) : 0;
}

bool run_add(Store *store, Run *run, Error **error) {
    run_seal_params(store, run, NULL);
    g_autoptr(GString) params = pack_strings(run->sealed_params), options = pack_strings(run->options);
    run->execution_count = run->state == RUN_IS_RUNNING;
    run->acquired_at = run->started_at;
    store_begin(store);
    run->id = store_insert(
        store,
        "INSERT INTO runs (folder, script, is_call, params, options, job, scheduled_at, started_at,"
        " taken_at, seed, state, sittings, holder, keep_for)"
        " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9, ?10, ?11, ?12, ?13)",
        TEXT(run->project_directory), TEXT(run->script), INTEGER(run->is_call),
        BYTES(slice_from_buffer(params)), BYTES(slice_from_buffer(options)), TEXT(run->job ? run->job : ""),
        INTEGER(run->scheduled_at), INTEGER(run->started_at), INTEGER(run->seed),
        TEXT(STATE_NAMES[run->state]), INTEGER(run->execution_count), INTEGER(get_owner_id(store, run)),
        INTEGER(run->retention));
    return store_commit(store, false, error);
}

bool run_save(Store *store, const Run *run, Error **error) {
    g_autoptr(GString) params = pack_strings(run->sealed_params), options = pack_strings(run->options);
    g_autofree char *failure = run->error ? error_to_json(run->error) : g_strdup("");
    store_begin(store);
    store_execute(
        store,
        "UPDATE runs SET (params, options, state, holder, sittings, taken_at, ended_at, exit_status, error,"
        " reopens_at, keep_for) = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) WHERE id = ?1",
        INTEGER(run->id), BYTES(slice_from_buffer(params)), BYTES(slice_from_buffer(options)),
        TEXT(STATE_NAMES[run->state]), INTEGER(get_owner_id(store, run)), INTEGER(run->execution_count),
        INTEGER(run->acquired_at), INTEGER(run->ended_at), INTEGER(run->exit_status), TEXT(failure),
        INTEGER(run->reopens_at), INTEGER(run->retention));
    return store_commit(store, false, error);
}

#define SELECT_RUNS                                                                                     \
    "SELECT id, folder, script, is_call, params, options, job, scheduled_at, started_at, seed, state, " \
    "holder,"                                                                                           \
    " sittings, taken_at, ended_at, exit_status, error, reopens_at, keep_for FROM runs"

static Run *read_run(const Rows *rows) {
    Run *run = g_new(Run, 1);
    *run = (Run){
        .id = rows_get_integer(rows, 0),
        .project_directory = g_strdup(rows_get_text(rows, 1)),
        .script = g_strdup(rows_get_text(rows, 2)),
        .is_call = rows_get_integer(rows, 3),
        .sealed_params = unpack_strings(rows_get_bytes(rows, 4)),
        .options = unpack_strings(rows_get_bytes(rows, 5)),
        .job = *rows_get_text(rows, 6) ? g_strdup(rows_get_text(rows, 6)) : NULL,
        .scheduled_at = rows_get_integer(rows, 7),
        .started_at = rows_get_integer(rows, 8),
        .seed = (uint32_t)rows_get_integer(rows, 9),
        .state = run_state_read(rows->store, rows_get_text(rows, 10), rows_get_integer(rows, 11)),
        .execution_count = rows_get_integer(rows, 12),
        .acquired_at = rows_get_integer(rows, 13),
        .ended_at = rows_get_integer(rows, 14),
        .exit_status = (int)rows_get_integer(rows, 15),
        .error = error_from_json(rows_get_text(rows, 16)),
        .reopens_at = rows_get_integer(rows, 17),
        .retention = rows_get_integer(rows, 18),
    };
    run->params = run_open_params(rows->store, run, false);
    return run;
}

static Rows select_runs(Store *store, RunFilter filter) {
    // A shared store sends every row, read or not.
    Value max_count =
        INTEGER(filter.max_count && !filter.is_unfinished && !filter.job ? filter.max_count : INT64_MAX);
    if (filter.id)
        return store_query(store, SELECT_RUNS " WHERE id = ?1", INTEGER(filter.id));
    if (filter.project_directory && filter.script)
        return store_query(store, SELECT_RUNS " WHERE folder = ?1 AND script = ?2 ORDER BY id DESC LIMIT ?3",
                           TEXT(filter.project_directory), TEXT(filter.script), max_count);
    return store_query(store,
                       SELECT_RUNS " WHERE ?1 IN ('', folder) AND ?2 IN ('', script) AND ?3 IN ('', job)"
                                   " AND state <> ?4 AND id < ?5 ORDER BY id DESC LIMIT ?6",
                       TEXT(filter.project_directory ? filter.project_directory : ""),
                       TEXT(filter.script ? filter.script : ""), TEXT(filter.job ? filter.job : ""),
                       TEXT(filter.is_unfinished ? "done" : ""),
                       INTEGER(filter.before_id ? filter.before_id : INT64_MAX), max_count);
}

static bool is_unfinished(const Run *run) {
    return run->state != RUN_IS_DONE && run->state != RUN_IS_RUNNING;
}

static void collect_runs(Store *store, RunFilter filter, GPtrArray *runs) {
    g_auto(Rows) rows = select_runs(store, filter);
    while ((!filter.max_count || runs->len < filter.max_count) && rows_next(&rows)) {
        g_autoptr(Run) run = read_run(&rows);
        if ((!filter.is_unfinished || is_unfinished(run)) &&
            (!filter.job || g_strcmp0(filter.job, run->job) == 0))
            g_ptr_array_add(runs, g_steal_pointer(&run));
    }
}

GPtrArray *runs_list(Store *store, RunFilter filter, Error **error) {
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    store_begin_reading(store);
    collect_runs(store, filter, runs);
    return store_commit(store, false, error) ? g_steal_pointer(&runs) : NULL;
}

static bool check_acquirable(const Run *run, int64_t id, Error **error) {
    if (!run)
        return fail(error, ERROR_INVALID_CONFIG, "run %" PRId64 " has been removed", id);
    if (run->state == RUN_IS_DONE)
        return fail(error, ERROR_INVALID_CONFIG,
                    "run %" PRId64 " is done; `ration replay %" PRId64 "` prints its output again", id, id);
    return is_unfinished(run) ||
           fail(error, ERROR_INVALID_CONFIG, "run %" PRId64 " is running in another process", id);
}

bool run_acquire(Store *store, Run *run, Error **error) {
    store_begin(store);
    g_autoptr(Run) stored = run_read(store, run->id);
    g_autoptr(Error) rejection = NULL;
    if (check_acquirable(stored, run->id, &rejection)) {
        if (stored->state == RUN_IS_FAILED &&
            !(stored->error && stored->error->code == ERROR_RESUME_DIVERGED))
            journal_unpin_failures(store, run->id);
        run->state = RUN_IS_RUNNING;
        run->execution_count = stored->execution_count + 1;
        run->ended_at = run->reopens_at = run->exit_status = 0;
        g_clear_pointer(&run->error, error_free);
        run_save(store, run, NULL);
    }
    return store_commit(store, false, error) &&
           (!rejection || error_propagate(error, g_steal_pointer(&rejection)));
}

Run *run_find(Store *store, const char *name, const char *project_directory, Error **error) {
    RunFilter filter = {
        .project_directory = project_directory, .is_unfinished = !name, .max_count = name ? 1 : 0};
    if (name && !g_str_equal(name, "last") &&
        !g_ascii_string_to_signed(name, 10, 1, INT64_MAX, &filter.id, NULL)) {
        fail(error, ERROR_INVALID_CONFIG, "a run is a number from `ration runs`, or `last`, not \"%s\"",
             name);
        return NULL;
    }
    g_autoptr(GPtrArray) runs = runs_list(store, filter, error);
    if (!runs)
        return NULL;
    for (guint i = 0; i < runs->len; i++) {
        const Run *run = runs->pdata[i];
        if (!name && g_str_equal(run->script, REPL_SCRIPT_NAME))
            continue;
        // A failed `ration call` must not take precedence over a workflow that is waiting to be resumed.
        if (name || !run->is_call || run->state != RUN_IS_FAILED)
            return g_ptr_array_steal_index(runs, i);
    }
    if (filter.id)
        fail(error, ERROR_INVALID_CONFIG, "there is no run %s; see `ration runs --all`", name);
    else
        fail(error, ERROR_INVALID_CONFIG,
             "this directory has no %srun; `ration runs --all` lists those of every directory",
             name ? "" : "unfinished ");
    return NULL;
}

Run *run_read(Store *store, int64_t id) {
    g_autoptr(GPtrArray) runs = runs_list(store, (RunFilter){.id = id}, NULL);
    return runs && runs->len ? g_ptr_array_steal_index(runs, 0) : NULL;
}

char *run_describe_failure(const Run *run) {
    return run->error ? g_strdup(run->error->message)
                      : g_strdup_printf("it exited with status %d", run->exit_status);
}

void run_record_failure(Store *store, Run *run, Error *failure, int exit_status, bool has_started, Time now) {
    if (!has_started) {
        run->execution_count++;
        run->acquired_at = now;
    }
    run->state = RUN_IS_FAILED;
    run->ended_at = now;
    run->exit_status = exit_status;
    run->reopens_at = 0;
    error_free(run->error);
    run->error = failure;
    run_save(store, run, NULL);
}

int64_t run_find_newest_done_with_attribute(Store *store, const char *project_directory, const char *script,
                                            const char *attribute) {
    return store_execute(
        store,
        "SELECT id FROM runs JOIN notes ON run = id WHERE folder = ?1 AND script = ?2 AND name = ?3"
        " AND state = 'done' ORDER BY id DESC LIMIT 1",
        TEXT(project_directory), TEXT(script), TEXT(attribute));
}
