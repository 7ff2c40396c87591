#include "paging/split.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "paging/pager.h"

bool split_find_argument(const Operation *operation, Slice arguments, const char *name, Slice *value) {
    bool is_found =
        (arguments.length > 0 && json_get_member(arguments, name, value)) ||
        (operation->defaults && json_get_member(slice_from_string(operation->defaults), name, value));
    return is_found && json_get_kind(*value) != JSON_NULL;
}

// A bound, applied to the arguments of one call.
typedef struct {
    const Operation *operation;
    const Bound *bound;
    Slice arguments;
} BoundContext;

static bool find_argument(const BoundContext *context, const char *name, Slice *value) {
    return split_find_argument(context->operation, context->arguments, name, value);
}

static guint get_bound_count(const Operation *operation) {
    return operation->split ? operation->split->count : 0;
}

static bool read_day(const BoundContext *context, const char *name, Day *day) {
    Slice value;
    g_autofree char *text = find_argument(context, name, &value) ? json_to_text(value) : NULL;
    return text && day_parse(text, day);
}

// The JSON of each item of an array, or the text of each item of a comma list.
static GPtrArray *parse_list_items(Slice value) {
    GPtrArray *items = g_ptr_array_new_null_terminated(0, g_free, true);
    if (json_get_kind(value) == JSON_ARRAY) {
        for (JsonCursor item = json_iterate(value); json_next(&item);)
            g_ptr_array_add(items, g_strndup(item.value.data, item.value.length));
        return items;
    }
    g_autofree char *text = json_get_kind(value) == JSON_STRING ? json_to_text(value) : g_strdup("");
    char *remainder;
    for (char *item = strtok_r(text, ",", &remainder); item; item = strtok_r(NULL, ",", &remainder))
        if (*g_strstrip(item))
            g_ptr_array_add(items, g_strdup(item));
    return items;
}

// The requested number of days or items, or the numeric argument itself; 0 if it is not given.
static double get_requested_size(const BoundContext *context) {
    const Bound *bound = context->bound;
    Day from, to;
    if (bound->kind == BOUND_DATES)
        return read_day(context, bound->arg, &from) && read_day(context, bound->to, &to)
                   ? (double)(to - from + 1)
                   : 0;
    Slice value;
    double number;
    if (bound->kind == BOUND_CHOICE || !find_argument(context, bound->arg, &value))
        return 0;
    if (bound->kind == BOUND_NUMBER)
        return json_parse_number(value, &number) ? number : 0;
    g_autoptr(GPtrArray) items = parse_list_items(value);
    return items->len;
}

static bool has_extended_range(const BoundContext *context) {
    Slice value;
    return context->bound->extended_range_argument &&
           find_argument(context, context->bound->extended_range_argument, &value) &&
           !slice_equal_string(value, "\"\"") && !slice_equal_string(value, "[]") &&
           json_get_kind(value) != JSON_FALSE;
}

static int64_t get_max_size(const BoundContext *context) {
    return has_extended_range(context) ? context->bound->extended_range_days : context->bound->max;
}

static bool exceeds_bound(const BoundContext *context) {
    return get_max_size(context) > 0 && get_requested_size(context) > (double)get_max_size(context);
}

static Error *create_bound_error(const BoundContext *context) {
    const Bound *bound = context->bound;
    double requested_size = get_requested_size(context);
    Error *error;
    if (bound->kind == BOUND_DATES)
        error = error_new(ERROR_INVALID_INPUT, "`%s` to `%s` spans %.0f days", bound->arg, bound->to,
                          requested_size);
    else if (bound->kind == BOUND_LIST)
        error = error_new(ERROR_INVALID_INPUT, "`%s` has %.0f items", bound->arg, requested_size);
    else
        error = error_new(ERROR_INVALID_INPUT, "`%s` is %.15g", bound->arg, requested_size);
    error_append(error, ", and one call takes at most %" PRId64, get_max_size(context));
    if (bound->extended_range_argument && !has_extended_range(context))
        error_append(error, " (%" PRId64 " with `%s`)", bound->extended_range_days,
                     bound->extended_range_argument);
    error_append(error, "; %s",
                 bound->is_unsplittable ? "ask for less" : "use :all, :each or --all to fetch it in parts");
    return error;
}

static Day resolve_edge_day(const Bound *bound, DateEdge edge, Time now) {
    if (edge.kind == EDGE_FIXED)
        return edge.day;
    return day_from_time(bound->zone, now) + edge.day;
}

static bool check_date(const BoundContext *context, const char *name, Time now, Error **error) {
    const Bound *bound = context->bound;
    Slice value;
    Day day;
    if (!find_argument(context, name, &value))
        return true;
    if (!read_day(context, name, &day))
        return fail(error, ERROR_INVALID_INPUT, "`%s` must be a real date written as YYYY-MM-DD, not %.*s",
                    name, SLICE_ARGS(value));
    Day earliest = resolve_edge_day(bound, bound->earliest, now);
    if (bound->earliest.kind != EDGE_NONE && day < earliest)
        return fail(error, ERROR_INVALID_INPUT,
                    "`%s` is %s, and the earliest that the provider takes is %s%s%s", name,
                    day_format(day).text, day_format(earliest).text, bound->hint ? "; " : "",
                    bound->hint ? bound->hint : "");
    Day latest = resolve_edge_day(bound, bound->latest, now);
    if (bound->latest.kind != EDGE_NONE && day > latest)
        return fail(error, ERROR_INVALID_INPUT, "`%s` is %s, and the latest that the provider takes is %s",
                    name, day_format(day).text, day_format(latest).text);
    return true;
}

static bool check_dates(const BoundContext *context, Time now, Error **error) {
    const Bound *bound = context->bound;
    if (!check_date(context, bound->arg, now, error) || !check_date(context, bound->to, now, error))
        return false;
    Day from, to;
    if (read_day(context, bound->arg, &from) && read_day(context, bound->to, &to) && from > to)
        return fail(error, ERROR_INVALID_INPUT, "`%s` (%s) is after `%s` (%s); swap them", bound->arg,
                    day_format(from).text, bound->to, day_format(to).text);
    return true;
}

static GString *copy_with_argument(const BoundContext *context, const char *name, const GString *value) {
    GString *arguments = g_string_new(NULL);
    json_write_with_member(arguments, context->arguments, name, slice_from_buffer(value));
    return arguments;
}

static GString *copy_with_day(const BoundContext *context, const char *name, Day day) {
    g_autoptr(GString) value = g_string_new(NULL);
    json_write_string(value, slice_from_string(day_format(day).text));
    return copy_with_argument(context, name, value);
}

static bool check_choice(const BoundContext *context, Error **error) {
    const Bound *bound = context->bound;
    Slice value;
    g_autofree char *text = find_argument(context, bound->arg, &value) ? json_to_text(value) : NULL;
    if (!text || g_strv_contains((const char *const *)bound->choices, text))
        return true;
    Error *choice_error =
        error_new(ERROR_INVALID_INPUT, "`%s` cannot be %.*s", bound->arg, SLICE_ARGS(value));
    return error_propagate(error,
                           error_append_suggestion(choice_error, text, (const char *const *)bound->choices));
}

// If the range has only one end and may exceed the bound, writes the other end into `arguments`, which
// `context` points to. The provider would otherwise truncate the result silently.
static bool complete_range(BoundContext *context, GString *arguments, Time now, bool may_split,
                           Error **error) {
    const Bound *bound = context->bound;
    Day from = 0, to = 0;
    bool has_from = read_day(context, bound->arg, &from), has_to = read_day(context, bound->to, &to);
    if (has_from == has_to || get_max_size(context) == 0)
        return true;
    const char *missing = has_from ? bound->to : bound->arg;
    DateEdge stated = has_from ? bound->default_to : bound->default_from;
    DateEdge limit = has_from ? bound->latest : bound->earliest;
    DateEdge edge = stated.kind != EDGE_NONE ? stated : limit;
    Day day = edge.kind == EDGE_NONE         ? (has_from ? day_from_time(bound->zone, now) : MIN_DAY)
              : edge.kind == EDGE_FROM_START ? from + edge.day
                                             : resolve_edge_day(bound, edge, now);
    if ((has_from ? day - from : to - day) < get_max_size(context))
        return true;
    if (stated.kind == EDGE_NONE)
        return !may_split ||
               fail(error, ERROR_INVALID_INPUT,
                    "without `%s` the range may span more than the %" PRId64
                    " days that one call takes; give `%s`, "
                    "or say in `split.%s` what the provider assumes",
                    missing, get_max_size(context), missing, has_from ? "default_to" : "default_from");
    g_autoptr(GString) closed = copy_with_day(context, missing, CLAMP(day, MIN_DAY, MAX_DAY));
    context->arguments = slice_from_buffer(g_string_assign(arguments, closed->str));
    return true;
}

static bool check_bounds(const Operation *operation, GString *arguments, Time now, bool may_split,
                         Error **error) {
    for (guint i = 0; i < get_bound_count(operation); i++) {
        BoundContext context = {operation, &operation->split->bounds[i], slice_from_buffer(arguments)};
        if (context.bound->kind == BOUND_CHOICE && !check_choice(&context, error))
            return false;
        if (context.bound->kind == BOUND_DATES &&
            !(check_dates(&context, now, error) &&
              complete_range(&context, arguments, now, may_split, error)))
            return false;
        if ((!may_split || context.bound->is_unsplittable) && exceeds_bound(&context))
            return error_propagate(error, create_bound_error(&context));
    }
    return true;
}

bool split_check(const Operation *operation, Slice arguments, Time now, Error **error) {
    if (!operation->split)
        return true;
    g_autoptr(GString) copy = text_copy(arguments.length > 0 ? arguments : slice_from_string("{}"));
    return check_bounds(operation, copy, now, false, error);
}

bool split_prepare(const Operation *operation, GString *arguments, Time now, Error **error) {
    return check_bounds(operation, arguments, now, true, error);
}

// Copies the arguments with only the list items from `start` up to `end`, as an array or a comma list like
// the original.
static GString *copy_with_items(const BoundContext *context, guint start, guint end) {
    Slice list = slice_from_string("[]");
    find_argument(context, context->bound->arg, &list);
    g_autoptr(GPtrArray) items = parse_list_items(list);
    g_ptr_array_set_size(items, (int)MIN(end, items->len));
    g_autofree char *joined = g_strjoinv(",", (char **)items->pdata + start);
    g_autoptr(GString) value = g_string_new(NULL);
    if (json_get_kind(list) == JSON_ARRAY)
        g_string_printf(value, "[%s]", joined);
    else
        json_write_string(value, slice_from_string(joined));
    return copy_with_argument(context, context->bound->arg, value);
}

// Leaves the first `size` days or items in `part`, which holds the arguments of `context`, and returns the
// remainder.
static GString *split_after(const BoundContext *context, int64_t size, GString *part) {
    const Bound *bound = context->bound;
    g_autoptr(GString) head = NULL;
    GString *remainder;
    Day start = 0;
    if (bound->kind == BOUND_LIST) {
        head = copy_with_items(context, 0, (guint)size);
        remainder = copy_with_items(context, (guint)size, G_MAXUINT);
    } else {
        const char *start_argument = bound->newest_first ? bound->to : bound->arg;
        const char *end_argument = bound->newest_first ? bound->arg : bound->to;
        int64_t direction = bound->newest_first ? -1 : 1;
        read_day(context, start_argument, &start);
        head = copy_with_day(context, end_argument, start + direction * (size - 1));
        remainder = copy_with_day(context, start_argument, start + direction * size);
    }
    g_string_assign(part, head->str);
    return remainder;
}

GString *split_cut(const Operation *operation, GString *part) {
    for (guint i = 0; i < get_bound_count(operation); i++) {
        BoundContext context = {operation, &operation->split->bounds[i], slice_from_buffer(part)};
        if (!exceeds_bound(&context))
            continue;
        // Near the middle, so that a long list is not copied once for each of its parts.
        int64_t max_size = get_max_size(&context), size = (int64_t)get_requested_size(&context);
        int64_t part_count = (size + max_size - 1) / max_size;
        return split_after(&context,
                           MIN(part_count / 2 * max_size, size - MIN(context.bound->min_days, max_size / 2)),
                           part);
    }
    return NULL;
}

GString *split_halve(const Operation *operation, GString *part) {
    for (guint i = 0; i < get_bound_count(operation); i++) {
        BoundContext context = {operation, &operation->split->bounds[i], slice_from_buffer(part)};
        if (context.bound->kind == BOUND_DATES && !context.bound->is_unsplittable &&
            get_requested_size(&context) > 1)
            return split_after(&context, (int64_t)get_requested_size(&context) / 2, part);
    }
    return NULL;
}
