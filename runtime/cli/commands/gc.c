// ration gc: prunes the store now.
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/app.h"
#include "cli/command.h"
#include "store/maintenance/prune.h"

static bool remove_named_runs(App *app, char **names, const char *working_directory, Error **error) {
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free);
    for (; *names; names++) {
        Run *run = run_find(app->store, *names, working_directory, error);
        if (!run)
            return false;
        g_ptr_array_add(runs, run);
    }
    for (guint i = 0; i < runs->len; i++)
        if (!prune_run(app->store, ((const Run *)runs->pdata[i])->id, error))
            return false;
    return true;
}

static ExitStatus execute_gc_command(const Command *command, char **arguments) {
    g_autofree char *config_file = NULL, *working_directory = g_get_current_dir();
    const GOptionEntry options[] = {CONFIG_OPTION(&config_file), {0}};
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) names = command_parse(command, arguments, options, 0, G_MAXUINT, &error);
    g_autoptr(App) app =
        names ? app_open((AppOptions){config_file, .engine = ENGINE_DEFAULTS}, &error) : NULL;
    PruneStats pruned;
    if (!app || !remove_named_runs(app, names, working_directory, &error) ||
        !prune(app->store, config_get_retention_policy(app->config), working_directory,
               clock_now(app->context->clock), &pruned, &error))
        return command_fail(error);
    bool has_shrunk = prune_shrink_store(app->store);

    int64_t run_count = pruned.run_count + g_strv_length(names);
    g_autofree char *used_size = g_format_size_full(pruned.remaining_bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *max_size =
        g_format_size_full(config_get_retention_policy(app->config).max_bytes, G_FORMAT_SIZE_IEC_UNITS);
    printf("Removed %" PRId64 " run%s and %" PRId64 " cache %s. The cache and old runs take %s of %s.\n",
           run_count, plural(run_count), pruned.cache_entry_count,
           pruned.cache_entry_count == 1 ? "entry" : "entries", used_size, max_size);
    if (!has_shrunk)
        puts("A run is in progress, so the file keeps its size. Its free space will be reused.");
    return EXIT_DONE;
}

const Command gc_command = {
    .name = "gc",
    .operands = "[RUN]...",
    .summary = "Prune the cache and old runs",
    .details = "Prunes as `keep` in ration.yaml says: by default {cache: 30d, runs: 30d, size: 1GB}.\n"
               "A run that is named here is removed at once, even if it is parked.",
    .run = execute_gc_command,
};
