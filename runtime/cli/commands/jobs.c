// ration jobs: lists the jobs and their runs, and prints a run's log.
#include <inttypes.h>
#include <stdio.h>

#include "cli/app.h"
#include "cli/commands/schedule.h"
#include "cli/output/output.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "scheduler/job_report.h"

enum { MAX_NEXT_TIMES = 1000000, DEFAULT_RUN_LIMIT = 20 };

typedef struct {
    Store *store;
    const JobSet *job_set;
    gboolean as_json;
    gint64 next_time_count; // how many next times to list per job
    gint64 run_limit;       // how many runs to list; 0 is all
    Time from;
} Listing;

// A column's name, and the dotted path of its cells.
typedef const char *const Column[2];

static void write_row(GString *out, Slice item, const Column *columns) {
    g_string_append(out, out->len > 1 ? ",{" : "{");
    for (; **columns; columns++)
        json_write_copy(out, (*columns)[0], item, (*columns)[1]);
    g_string_append_c(out, '}');
}

// Writes one row for each of the item's `next` times after the first.
static void write_later_times(GString *out, Slice item) {
    Slice next;
    if (!json_get_member(item, "next", &next))
        return;
    JsonCursor time = json_iterate(next);
    for (bool has_first = json_next(&time); has_first && json_next(&time);)
        g_string_append_printf(out, ",{\"next\":%.*s}", SLICE_ARGS(time.value));
}

static bool print_items(const Listing *listing, const GString *items, const Column *columns, Error **error) {
    if (listing->as_json)
        return output_print(slice_from_buffer(items), (OutputStyle){.format = OUTPUT_JSON}, error);
    g_autoptr(GString) rows = g_string_new("[");
    for (JsonCursor item = json_iterate(slice_from_buffer(items)); json_next(&item);) {
        write_row(rows, item.value, columns);
        write_later_times(rows, item.value);
    }
    return rows->len == 1 || output_print(slice_from_buffer(g_string_append_c(rows, ']')),
                                          (OutputStyle){.format = OUTPUT_TABLE}, error);
}

static bool list_jobs(const Listing *listing, Error **error) {
    static const Column COLUMNS[] = {{"job", "name"},
                                     {"schedule", "schedule"},
                                     {"next", "next.1"},
                                     {"last", "last.scheduled_at"},
                                     {"state", "last.state"},
                                     {"run", "last.run"},
                                     {"resumes", "last.resumes_at"},
                                     {NULL}};
    g_autoptr(GString) jobs = g_string_new(NULL);
    for (guint i = 0; i < listing->job_set->jobs->len; i++)
        if (!job_set_check_has_due_time(listing->job_set->jobs->pdata[i], listing->from, error))
            return false;
    if (!listing->as_json && listing->job_set->jobs->len == 0)
        puts("No jobs; they go under `jobs:` in ration.yaml.");
    return job_report_write_all(listing->store, listing->job_set, listing->from, listing->next_time_count,
                                jobs, error) &&
           print_items(listing, jobs, COLUMNS, error);
}

static bool list_runs(const Listing *listing, const char *name, Error **error) {
    static const Column COLUMNS[] = {{"run", "run"},
                                     {"state", "state"},
                                     {"scheduled", "scheduled_at"},
                                     {"started", "started_at"},
                                     {"seconds", "seconds"},
                                     {"resumes", "resumes_at"},
                                     {"error", "error.message"},
                                     {NULL}};
    const ScheduledJob *scheduled_job = job_set_find(listing->job_set, name, error);
    g_autoptr(GString) runs = g_string_new(NULL);
    int64_t max_runs = listing->run_limit ? listing->run_limit : INT64_MAX;
    return scheduled_job &&
           job_report_write_runs(listing->store, listing->job_set, scheduled_job, max_runs, runs, error) &&
           print_items(listing, runs, COLUMNS, error);
}

// Sets `run` to a run id. `name` is a job's name, which selects its last run, or a run id.
static bool find_run(const Listing *listing, const char *name, int64_t *run, Error **error) {
    if (!job_set_find(listing->job_set, name, NULL) &&
        g_ascii_string_to_signed(name, 10, 1, INT64_MAX, run, NULL))
        return true;
    const ScheduledJob *scheduled_job = job_set_find(listing->job_set, name, error);
    g_autoptr(GString) job = g_string_new(NULL);
    Slice id;
    if (!scheduled_job ||
        !job_report_write_job(listing->store, listing->job_set, scheduled_job, 0, 0, job, error))
        return false;
    return (json_find(slice_from_buffer(job), "last.run", &id) && json_parse_integer(id, run)) ||
           fail(error, ERROR_NOT_FOUND, "the job `%s` has not run yet", name);
}

static bool print_log(const Listing *listing, const char *name, Error **error) {
    g_autoptr(GString) log = g_string_new(NULL);
    int64_t run = 0;
    if (!find_run(listing, name, &run, error) || !job_report_write_log(listing->store, run, log, error))
        return false;
    return log->len ? output_write(slice_from_buffer(log), error)
                    : fail(error, ERROR_NOT_FOUND, "there is no log of run %" PRId64, run);
}

static bool dispatch_subcommand(const Listing *listing, char **operands, Error **error) {
    const char *subcommand = operands[0], *name = subcommand ? operands[1] : NULL;
    if (listing->run_limit < 0)
        return fail(error, ERROR_INVALID_CONFIG, "--limit takes a whole number, 0 or more");
    if (listing->next_time_count < 0 || listing->next_time_count > MAX_NEXT_TIMES)
        return fail(error, ERROR_INVALID_CONFIG, "--next takes a number up to %d", MAX_NEXT_TIMES);
    if (!subcommand)
        return list_jobs(listing, error);
    if (name && g_str_equal(subcommand, "history"))
        return list_runs(listing, name, error);
    if (name && g_str_equal(subcommand, "log"))
        return print_log(listing, name, error);
    return fail(error, ERROR_INVALID_CONFIG, "usage: ration jobs [run JOB | history JOB | log JOB]");
}

static ExitStatus execute_jobs_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL, *from = NULL;
    Listing listing = {.next_time_count = 1, .run_limit = DEFAULT_RUN_LIMIT};
    const GOptionEntry options[] = {
        JSON_OPTION(&listing.as_json),
        {"next", 0, 0, G_OPTION_ARG_INT64, &listing.next_time_count, "List each job's next N times", "N"},
        {"from", 0, 0, G_OPTION_ARG_STRING, &from, "List those after this time, not after now", "TIME"},
        {"limit", 'n', 0, G_OPTION_ARG_INT64, &listing.run_limit,
         "With history: list the newest N (20); 0 is all", "N"},
        CONFIG_OPTION(&config_file),
        {0},
    };
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, 2, &error);
    if (!operands || (from && !command_parse_time("--from", from, &listing.from, &error)))
        return command_fail(error);
    if (g_strv_length(operands) == 2 && g_str_equal(operands[0], "run"))
        return schedule_run_job(config_file, operands[1]);

    g_autoptr(Context) context = app_open_context(false, &error);
    g_autoptr(Config) config = context ? config_load(config_file, &error) : NULL;
    g_autoptr(JobSet) job_set = config ? job_set_load(config, &error) : NULL;
    g_autoptr(Store) store = job_set ? app_open_store(&error) : NULL;
    if (!store)
        return command_fail(error);
    listing.store = store;
    listing.job_set = job_set;
    if (!from)
        listing.from = clock_now(context->clock);
    return dispatch_subcommand(&listing, operands, &error) ? EXIT_DONE : command_fail(error);
}

const Command jobs_command = {
    .name = "jobs",
    .operands = "[run JOB | history JOB | log JOB]",
    .summary = "List the jobs, with their last and next runs",
    .details = "ration jobs run JOB       runs a job now, in the foreground\n"
               "ration jobs history JOB   lists its runs\n"
               "ration jobs log JOB       prints the log of its last run; a run's number works too",
    .run = execute_jobs_command,
};
