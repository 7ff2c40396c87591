// A ration.yaml gives problems that name their place, or providers and jobs that keep their headers'
// promises.
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "config/describe.h"
#include "scheduler/job_set.h"

#define NOW (1781092800 * SECOND)

static void check_limit(const Limit *limit) {
    g_assert_cmpint(limit->max, >=, 0);
    if (limit->kind == LIMIT_CLOCK || limit->kind == LIMIT_ROLLING)
        g_assert_true(limit->span > 0 && limit->span <= CALENDAR_MONTH);
}

static void check_operation(const Provider *provider, const Operation *operation) {
    g_assert_true(provider_get_operation(provider, operation->name) == operation && operation->timeout > 0);
    g_assert_true(operation->tool || *operation->path == '/');
    g_assert_true(g_strv_contains((const char *const *)provider->bases, operation->base));
    if (operation->defaults)
        g_assert_cmpint(json_get_kind(assert_json(slice_from_string(operation->defaults))), ==, JSON_OBJECT);
    for (guint i = 0; i < operation->costs->len; i++) {
        Cost cost = g_array_index(operation->costs, Cost, i);
        g_assert_true(cost.amount >= 0 && cost.required_balance > 0 && cost.required_balance >= cost.amount);
    }
}

static void check_provider(Config *config, const Provider *provider) {
    g_assert_true(provider->max_attempts > 0 && provider->max_response_bytes > 0);
    for (char **origin = provider->origins; *origin; origin++)
        g_assert_true(g_str_has_prefix(*origin, "http://") || g_str_has_prefix(*origin, "https://"));
    for (guint i = 0; i < provider->limits->len; i++)
        check_limit(provider->limits->pdata[i]);
    for (guint i = 0; i < provider->operations->len; i++)
        check_operation(provider, provider->operations->pdata[i]);
    g_autoptr(GString) description = g_string_new(NULL);
    describe_provider(description, config, provider);
    assert_json(slice_from_buffer(description));
}

static void check_config(const char *path) {
    g_autoptr(Config) config = config_inspect(path);
    GPtrArray *problems = config_get_report(config)->errors;
    calendars_check(config, problems);
    g_autoptr(JobSet) roster = job_set_validate(config, NOW, problems);
    for (guint i = 0; i < problems->len; i++) {
        const Error *problem = problems->pdata[i];
        if ((problem->code != ERROR_INVALID_CONFIG && problem->code != ERROR_NOT_FOUND) ||
            !(g_str_has_prefix(problem->message, path) || g_str_has_prefix(problem->message, "built-in ")))
            g_error("a problem without its place: %s", problem->message);
    }
    for (guint i = 0; problems->len == 0 && i < roster->jobs->len; i++)
        g_assert_cmpint(schedule_get_next(&((ScheduledJob *)roster->jobs->pdata[i])->schedule, NOW), >, NOW);

    g_auto(GStrv) names = config_get_provider_names(config);
    for (char **name = names; *name; name++) {
        const Provider *provider =
            config_is_provider_in_files(config, *name) ? config_get_provider(config, *name, NULL) : NULL;
        if (provider)
            check_provider(config, provider);
    }
}

static void fuzz(Slice input) {
    int file = memfd_create("ration.yaml", 0);
    g_assert_cmpint(write(file, input.data, input.length), ==, input.length);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    check_config(path);
    close(file);
}
