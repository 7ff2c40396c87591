// ration store copy: copies run history, cache entries and quota usage to another store.
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "store/maintenance/copy.h"

// Opening a mistyped path would create an empty store, so the file must exist. The default local store is
// exempt: it is empty on a new machine.
static Store *open_source(const char *location, Error **error) {
    g_autofree char *local = store_get_local_location();
    if (store_is_url(location) || g_str_equal(location, local) || g_file_test(location, G_FILE_TEST_EXISTS))
        return store_open(location, error);
    fail(error, ERROR_INVALID_CONFIG, "there is no store %s", location);
    return NULL;
}

static char *resolve_location(const char *operand) {
    return g_str_equal(operand, "local") ? store_get_local_location() : g_strdup(operand);
}

static void print_summary(CopyStats copied, const Store *to) {
    printf("Copied %" PRId64 " run%s, %" PRId64 " cache %s and the spending of %" PRId64 " limit%s to %s.\n",
           copied.run_count, plural(copied.run_count), copied.cache_entry_count,
           copied.cache_entry_count == 1 ? "entry" : "entries", copied.limit_count,
           plural(copied.limit_count), store_get_name(to));
    if (copied.renumbered_count)
        printf("%" PRId64 " of the runs took a new number there; see `ration runs --all`.\n",
               copied.renumbered_count);
    if (copied.running_count)
        printf("%" PRId64 " of the runs had not ended; copy again afterwards to add the rest.\n",
               copied.running_count);
}

static ExitStatus execute_store_command(const Command *command, char **arguments) {
    g_autoptr(Error) error = NULL;
    g_auto(GStrv) operands = command_parse(command, arguments, NULL, 3, 3, &error);
    if (operands && !g_str_equal(operands[0], "copy"))
        fail(&error, ERROR_INVALID_CONFIG, "usage: ration store %s", command->operands);
    if (!operands || error)
        return command_fail(error);
    g_autofree char *source = resolve_location(operands[1]), *target = resolve_location(operands[2]);
    g_autoptr(Store) from = open_source(source, &error);
    g_autoptr(Store) to = from ? store_open(target, &error) : NULL;
    CopyStats copied;
    if (!to || !store_copy(from, to, &copied, &error))
        return command_fail(error);
    print_summary(copied, to);
    return EXIT_DONE;
}

const Command store_command = {
    .name = "store",
    .operands = "copy FROM TO",
    .summary = "Copy spending, cache and history to another store",
    .details = "FROM and TO are each a file, a postgres:// URL, or `local` for your own default file.\n"
               "All of FROM is added to what TO has, or nothing is. A second copy adds only what is new.",
    .run = execute_store_command,
};
