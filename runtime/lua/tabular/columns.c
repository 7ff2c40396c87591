#include "lua/tabular/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <glib.h>

static size_t get_column_rank(const char *name) {
    static const char *const LEADING_COLUMNS[] = {"id",   "ticker", "symbol", "name",
                                                  "date", "time",   "year",   "period"};
    size_t index = 0;
    while (index < G_N_ELEMENTS(LEADING_COLUMNS) && g_ascii_strcasecmp(name, LEADING_COLUMNS[index]) != 0)
        index++;
    return index;
}

// Returns infinity for a non-numeric `name`, so that numeric names sort first.
static double parse_numeric_name(const char *name) {
    char *end;
    double number = g_ascii_strtod(name, &end);
    return end > name && !*end && isfinite(number) ? number : INFINITY;
}

static int compare_columns(const void *left, const void *right) {
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    if (get_column_rank(a) != get_column_rank(b))
        return get_column_rank(a) < get_column_rank(b) ? -1 : 1;
    double first = parse_numeric_name(a), second = parse_numeric_name(b);
    return first == second ? strcmp(a, b) : first < second ? -1 : 1;
}

void columns_sort_default(const char **names, size_t count) {
    qsort((void *)names, count, sizeof *names, compare_columns);
}
