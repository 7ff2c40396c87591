// ration quota: shows and corrects the remaining quota of each limit.
#include <stdio.h>

#include "cli/app.h"
#include "cli/command.h"
#include "cli/output/output.h"
#include "engine/sync.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "store/reporting/report.h"

typedef struct {
    gboolean as_json;
    gboolean should_sync;
    gint64 remaining; // negative if not given
} QuotaFlags;

enum { BAR_WIDTH = 10, MAX_LISTED_RUNS = 3 };

static int64_t get_integer(Slice object, const char *name) {
    Slice value;
    int64_t integer;
    return json_get_member(object, name, &value) && json_parse_integer(value, &integer) ? integer : 0;
}

// Writes the usage bar. It is empty only if `used` is 0, and full only if `used` has reached `max`.
static void write_bar(GString *out, Slice row) {
    int64_t used = get_integer(row, "used"), max = get_integer(row, "max");
    if (!max)
        return;
    int rounded_width = (int)((double)used * BAR_WIDTH / (double)max + 0.5);
    int filled_width = used <= 0 ? 0 : used >= max ? BAR_WIDTH : CLAMP(rounded_width, 1, BAR_WIDTH - 1);
    json_write_key(out, "spent");
    g_string_append_c(out, '"');
    for (int i = 0; i < BAR_WIDTH; i++)
        g_string_append(out, i < filled_width ? "\u2588" : "\u2591");
    g_string_append_c(out, '"');
}

// "run 7: 120, run 5: 30, others: 2"
static void write_usage_by_run(GString *out, Slice row) {
    Slice usage_by_run;
    json_get_member(row, "spent_by", &usage_by_run);
    int64_t other_usage = get_integer(row, "used");
    g_autoptr(GString) text = g_string_new(NULL);
    JsonCursor run_usage = json_iterate(usage_by_run);
    for (int listed_count = 0; listed_count < MAX_LISTED_RUNS && json_next(&run_usage); listed_count++) {
        int64_t amount = get_integer(run_usage.value, "amount");
        g_string_append_printf(text, "%srun %" G_GINT64_FORMAT ": %" G_GINT64_FORMAT,
                               listed_count ? ", " : "", get_integer(run_usage.value, "run"), amount);
        other_usage -= amount;
    }
    if (!text->len)
        return;
    if (other_usage > 0)
        g_string_append_printf(text, ", others: %" G_GINT64_FORMAT, other_usage);
    json_write_key(out, "by");
    json_write_string(out, slice_from_buffer(text));
}

// Appends `row` for the table, in which `left` reads "unknown" if it is null and "at most N" if `at_most` is
// present.
static void append_table_row(GString *out, Slice row) {
    Slice remaining, flag;
    json_get_member(row, "left", &remaining);
    g_autofree char *remaining_text = json_get_kind(remaining) == JSON_NULL ? g_strdup("\"unknown\"")
                                      : json_get_member(row, "at_most", &flag)
                                          ? g_strdup_printf("\"at most %.*s\"", SLICE_ARGS(remaining))
                                          : json_to_text(remaining);
    g_string_append_c(out, '{');
    for (JsonCursor member = json_iterate(row); json_next(&member);)
        if (!json_string_is(member.key, "at_most") && !json_string_is(member.key, "spent_by"))
            json_write_member(out, member.key,
                              json_string_is(member.key, "left") ? slice_from_string(remaining_text)
                                                                 : member.value);
    write_bar(out, row);
    write_usage_by_run(out, row);
    g_string_append_c(out, '}');
}

static GString *format_table_rows(Slice rows) {
    GString *out = g_string_new("[");
    for (JsonCursor row = json_iterate(rows); json_next(&row);)
        append_table_row(g_string_append(out, out->len > 1 ? "," : ""), row.value);
    return g_string_append_c(out, ']');
}

static bool print_quota(App *app, const char *provider, bool as_json, Error **error) {
    static const char *const columns[] = {"provider", "limit", "max",       "used",
                                          "left",     "spent", "resets_at", NULL};
    g_autoptr(GString) rows = g_string_new(NULL);
    OutputStyle style = {.format = as_json ? OUTPUT_JSON : OUTPUT_TABLE, .columns = columns};
    if (!ledger_write_usage_report(app->ledger, app->config, provider, clock_now(app->context->clock),
                                   as_json ? INT64_MAX : MAX_LISTED_RUNS, rows, error))
        return false;
    g_autoptr(GString) table_rows = as_json ? NULL : format_table_rows(slice_from_buffer(rows));
    return output_print(slice_from_buffer(as_json ? rows : table_rows), style, error);
}

static bool sync_provider(App *app, const char *name, Error **error) {
    const Provider *provider = config_get_provider(app->config, name, error);
    if (provider && !sync_is_possible(provider))
        return fail(error, ERROR_INVALID_CONFIG,
                    "no limit of %s has `sync`, so there is nothing to query; correct one with "
                    "`ration quota set %s LIMIT --left N`",
                    name, name);
    return provider && sync_limits(app->engine, app->ledger, provider, error);
}

// A built-in provider with an optional key is valid without configuration. It counts as unused if its key is
// empty and no configuration file names it.
static bool is_unused_built_in(const Config *config, const Provider *provider) {
    g_autofree char *key = provider->auth.value ? config_expand(provider->auth.value, "", NULL) : NULL;
    return key && !*key && !config_is_provider_in_files(config, provider->name);
}

// Skips providers that are not configured. Continues after a failure, and returns the first error.
static bool sync_all_providers(App *app, Error **error) {
    g_auto(GStrv) names = config_get_provider_names(app->config);
    g_autoptr(Error) first_error = NULL;
    bool has_attempted_sync = false;
    for (char **name = names; *name; name++) {
        g_autoptr(Error) sync_error = NULL;
        const Provider *provider = config_get_provider(app->config, *name, NULL);
        if (!provider || !sync_is_possible(provider) || is_unused_built_in(app->config, provider) ||
            (!sync_limits(app->engine, app->ledger, provider, &sync_error) &&
             error_is_unset_variable(sync_error)))
            continue;
        has_attempted_sync = true;
        if (sync_error && first_error)
            log_line(app->context->log, "%s: %s", *name, sync_error->message);
        else if (sync_error)
            first_error = g_steal_pointer(&sync_error);
    }
    if (!has_attempted_sync)
        return fail(error, ERROR_INVALID_CONFIG, "no provider that is set up has a limit with `sync`");
    return !first_error || error_propagate(error, g_steal_pointer(&first_error));
}

static bool set_remaining(App *app, const Provider *provider, const char *limit_name, int64_t remaining,
                          Error **error) {
    const Limit *limit = provider_require_limit(provider, limit_name, error);
    return limit && ledger_set_remaining(app->ledger, provider, limit, remaining, error);
}

static bool accept_lost_commits(App *app, Error **error) {
    bool has_lost_commits = store_get_lost_commits_error(app->store);
    if (!store_accept_lost_commits(app->store, error))
        return false;
    puts(has_lost_commits ? "The store is in use again, with what it counts now."
                          : "The store has lost nothing.");
    return true;
}

static bool dispatch_subcommand(App *app, GStrv operands, QuotaFlags flags, Error **error) {
    guint operand_count = g_strv_length(operands);
    if (operand_count == 1 && g_str_equal(operands[0], "accept") && flags.remaining < 0 && !flags.should_sync)
        return accept_lost_commits(app, error);
    if (store_get_lost_commits_error(app->store) && flags.remaining < 0 && !flags.should_sync)
        return error_propagate(error, error_copy(store_get_lost_commits_error(app->store)));
    bool is_set = operand_count > 0 && g_str_equal(operands[0], "set");
    bool is_unpause = operand_count > 0 && g_str_equal(operands[0], "unpause");
    if (is_set != (flags.remaining >= 0) || (flags.should_sync && (is_set || is_unpause)) ||
        (is_set       ? operand_count != 3
         : is_unpause ? operand_count != 2
                      : operand_count > 1))
        return fail(
            error, ERROR_INVALID_CONFIG,
            "usage: ration quota [--sync] [PROVIDER], ration quota set PROVIDER LIMIT --left N (0 or more), "
            "ration quota unpause PROVIDER, or ration quota accept");
    if (flags.should_sync &&
        !(operand_count ? sync_provider(app, operands[0], error) : sync_all_providers(app, error)))
        return false;
    if (!is_set && !is_unpause)
        return print_quota(app, operands[0], flags.as_json, error);
    const Provider *provider = config_get_provider(app->config, operands[1], error);
    return provider &&
           (is_set ? set_remaining(app, provider, operands[2], flags.remaining, error)
                   : ledger_unpause(app->ledger, provider, error)) &&
           print_quota(app, provider->name, flags.as_json, error);
}

static ExitStatus execute_quota_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL;
    QuotaFlags flags = {.remaining = -1};
    const GOptionEntry options[] = {
        JSON_OPTION(&flags.as_json),
        {"sync", 0, 0, G_OPTION_ARG_NONE, &flags.should_sync, "First ask the provider what is left", NULL},
        {"left", 0, 0, G_OPTION_ARG_INT64, &flags.remaining, "With set: how much is really left", "N"},
        CONFIG_OPTION(&config_file),
        {0},
    };
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, options, 0, G_MAXUINT, &error);
    AppOptions app_options = {config_file, .allows_lost_commits = true, .engine = ENGINE_DEFAULTS};
    app_options.engine.is_quota_sync = true;
    g_autoptr(App) app = operands ? app_open(app_options, &error) : NULL;
    if (!app || !dispatch_subcommand(app, operands, flags, &error))
        return command_fail(error);
    if (store_get_lost_commits_error(app->store))
        log_line(app->context->log,
                 "Once every long-term limit is corrected, `ration quota accept` allows calls again.");
    return EXIT_DONE;
}

const Command quota_command = {
    .name = "quota",
    .operands = "[PROVIDER]",
    .summary = "Show what is left of each limit, or correct it",
    .details =
        "ration quota set PROVIDER LIMIT --left N   says what is really left, or tops up credits\n"
        "ration quota unpause PROVIDER              lifts the pauses that its throttling has caused\n"
        "ration quota accept                        continues with a store that has lost its newest charges",
    .run = execute_quota_command,
};
