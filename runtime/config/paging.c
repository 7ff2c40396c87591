#include "config/paging.h"

#include "config/parse/fields.h"

enum { MAX_DAYS = 1000000, MAX_HEADER_LINES = 1000 };

// Returns the value of whichever of the two mutually exclusive keys is present.
static char *read_exclusive_keys(Fields *fields, const char *first_key, const char *second_key) {
    bool has_second = fields_read_node(fields, second_key);
    if (fields_read_node(fields, first_key) && has_second)
        fields_add_error(fields, second_key, "%s takes `%s` or `%s`, not both", fields->title, first_key,
                         second_key);
    return fields_read_string(fields, has_second ? second_key : first_key);
}

static void read_style(Fields *fields, Pages *pages) {
    pages->next = fields_read_string(fields, "next");
    pages->param = fields_read_string(fields, "param");
    bool by_link = fields_read_boolean(fields, "link", false);
    bool by_offset = fields_read_node(fields, "offset");
    bool by_number = fields_read_node(fields, "page");
    if ((pages->next != NULL) + by_link + by_offset + by_number > 1) {
        fields_add_error(fields, NULL, "`pages` takes only one of `next`, `link`, `offset` and `page`");
    } else if (pages->next) {
        pages->style = pages->param ? PAGES_CURSOR : PAGES_URL;
    } else if (pages->param) {
        fields_add_error(fields, "param",
                         "`param` takes the cursor that `next` selects; for an argument that Ration counts, "
                         "write `offset: NAME` or `page: NAME`");
    } else if (by_offset || by_number) {
        pages->style = by_offset ? PAGES_OFFSET : PAGES_NUMBER;
        pages->param = fields_read_string(fields, by_offset ? "offset" : "page");
    } else if (by_link) {
        pages->style = PAGES_LINK;
    }
    pages->first = fields_read_integer(fields, "first", 0, 1, by_number);
    if (fields_read_node(fields, "first") && !by_offset && !by_number)
        fields_add_error(fields, "first", "`first` goes with `offset` or `page`");
}

static void clear_condition(void *data) {
    Condition *condition = data;
    g_free(condition->path);
    g_strfreev(condition->values);
}

static void clear_reject_rule(void *data) {
    RejectRule *rule = data;
    g_array_unref(rule->conditions);
    g_free(rule->hint);
}

static GArray *read_conditions(Fields *parent) {
    GArray *conditions = g_array_new(false, false, sizeof(Condition));
    g_array_set_clear_func(conditions, clear_condition);
    Fields fields = fields_open_into(parent->errors, fields_read_map(parent, "when"), "`when`");
    for (guint i = 0; i < yaml_get_count(fields.map); i++) {
        const char *path = yaml_get_key(fields.map, i)->text;
        fields_require(&fields, path);
        Condition condition = {g_strdup(path), fields_read_strings(&fields, path)};
        g_array_append_val(conditions, condition);
    }
    fields_close(&fields, NULL);
    return conditions;
}

static GArray *read_reject_rules(Fields *parent) {
    GArray *rules = g_array_new(false, false, sizeof(RejectRule));
    g_array_set_clear_func(rules, clear_reject_rule);
    const YamlNode *entries = fields_read_list(parent, "reject");
    for (guint i = 0; i < yaml_get_count(entries); i++) {
        Fields fields = fields_open_into(parent->errors, yaml_get_item(entries, i), "an entry of `reject`");
        RejectRule rule = {read_conditions(&fields), fields_read_string(&fields, "advice")};
        g_array_append_val(rules, rule);
        if (fields_are_valid(&fields) && rule.conditions->len == 0)
            fields_add_error(&fields, NULL, "an entry of `reject` needs `when`, such as {partial: true}");
        fields_close(&fields, NULL);
    }
    return rules;
}

Pages *pages_read(const YamlNode *node, Error **error) {
    Pages *pages = g_rc_box_new0(Pages);
    Fields fields = fields_open(node, "`pages`");
    pages->content = read_exclusive_keys(&fields, "items", "text");
    pages->is_text = fields_read_node(&fields, "text");
    read_style(&fields, pages);
    pages->total = fields_read_string(&fields, "total");
    pages->has_more_path = fields_read_string(&fields, "more");
    pages->key = fields_read_string(&fields, "key");
    pages->result_cap = fields_read_integer(&fields, "cap", 1, INT64_MAX, 0);
    pages->ignore = fields_read_strings(&fields, "ignore");
    pages->reject_rules = read_reject_rules(&fields);
    // Servers count characters in bytes, code points or UTF-16 units, so the client cannot compute a text
    // offset.
    if (pages->is_text && (pages->style == PAGES_OFFSET || pages->total || pages->key || pages->result_cap))
        fields_add_error(&fields, "text",
                         "`offset`, `total`, `key` and `cap` are about rows; page through `text` with "
                         "`next`, `link` or `page`");
    if (!fields_close(&fields, error))
        g_clear_pointer(&pages, pages_free);
    return pages;
}

static void pages_clear(void *data) {
    Pages *pages = data;
    g_free(pages->content);
    g_free(pages->next);
    g_free(pages->param);
    g_free(pages->total);
    g_free(pages->has_more_path);
    g_free(pages->key);
    g_strfreev(pages->ignore);
    g_array_unref(pages->reject_rules);
}

Pages *pages_ref(Pages *pages) {
    return pages ? g_rc_box_acquire(pages) : NULL;
}

void pages_free(Pages *pages) {
    if (pages)
        g_rc_box_release_full(pages, pages_clear);
}

// `origin` alone or with a number of days, such as "today", "today-120" or "today+400".
static bool parse_relative_day(const char *text, const char *origin, Day *out) {
    if (!g_str_has_prefix(text, origin))
        return false;
    const char *days = text + strlen(origin);
    return !*days ||
           (strchr("+-", *days) && g_ascii_string_to_signed(days, 10, -MAX_DAYS, MAX_DAYS, out, NULL));
}

static DateEdge read_date_edge(Fields *fields, const char *key) {
    g_autofree char *text = fields_read_string(fields, key);
    DateEdge edge = {EDGE_NONE, 0};
    if (!text)
        return edge;
    if (day_parse(text, &edge.day))
        edge.kind = EDGE_FIXED;
    else if (parse_relative_day(text, "today", &edge.day))
        edge.kind = EDGE_FROM_TODAY;
    else if (g_str_equal(key, "default_to") && parse_relative_day(text, "from", &edge.day))
        edge.kind = EDGE_FROM_START;
    else
        fields_add_error(fields, key, "`%s` must be a date such as 2001-01-31, today or today-120", key);
    return edge;
}

static void read_date_bound(Fields *fields, Bound *bound) {
    bound->kind = BOUND_DATES;
    bound->arg = fields_read_required_string(fields, "from");
    bound->to = fields_read_required_string(fields, "to");
    if (bound->arg && bound->to && g_str_equal(bound->arg, bound->to))
        fields_add_error(fields, "to", "`from` and `to` must name two different arguments");
    bound->max = fields_read_integer(fields, "days", 1, MAX_DAYS, 0);
    bound->min_days = fields_read_integer(fields, "min_days", 1, MAX_DAYS, 0);
    if (bound->min_days > bound->max / 2)
        fields_add_error(fields, "min_days", "`min_days` must be at most half of `days`");
    bound->default_from = read_date_edge(fields, "default_from");
    bound->default_to = read_date_edge(fields, "default_to");
    bound->earliest = read_date_edge(fields, "earliest");
    bound->latest = read_date_edge(fields, "latest");
    bound->hint = fields_read_string(fields, "advice");
    bound->zone = fields_read_zone(fields, "zone");
    bound->newest_first =
        fields_read_choice(fields, "order", (const char *[]){"oldest", "newest", NULL}, 0) == 1;

    Fields extended_range = fields_open_into(fields->errors, fields_read_node(fields, "wider"), "`wider`");
    bound->extended_range_argument = fields_read_required_string(&extended_range, "with");
    fields_require(&extended_range, "days");
    bound->extended_range_days = fields_read_integer(&extended_range, "days", 1, MAX_DAYS, 0);
    fields_close(&extended_range, NULL);
}

static void read_argument_bound(Fields *fields, Bound *bound) {
    bound->arg = fields_read_required_string(fields, "arg");
    bound->choices = fields_read_strings(fields, "one_of");
    bool is_list = fields_read_node(fields, "max"), is_number = fields_read_node(fields, "at_most");
    bound->kind = bound->choices ? BOUND_CHOICE : is_number ? BOUND_NUMBER : BOUND_LIST;
    if (is_list + is_number + (bound->choices != NULL) != 1)
        fields_add_error(
            fields, NULL,
            "`arg` takes either `max` (items of a list), `at_most` (a number) or `one_of` (values)");
    bound->max =
        fields_read_integer(fields, bound->kind == BOUND_NUMBER ? "at_most" : "max", 1, INT64_MAX, 1);
}

// These keys apply to the entire split, regardless of which bound contains them.
static void read_merge_options(Fields *fields, Split *split) {
    GStrv invariant_paths = fields_read_strings(fields, "same");
    if (invariant_paths && split->invariant_paths)
        fields_add_error(fields, "same", "only one entry of `split` takes `same`");
    if (invariant_paths) {
        g_strfreev(split->invariant_paths);
        split->invariant_paths = invariant_paths;
    }
    split->header_lines =
        fields_read_integer(fields, "header_lines", 0, MAX_HEADER_LINES, split->header_lines);
}

static bool read_bound(const YamlNode *node, Split *split, Bound *bound, Error **error) {
    Fields fields = fields_open(node, "`split`");
    if (yaml_get(node, "arg") || yaml_get(node, "max") || yaml_get(node, "at_most") ||
        yaml_get(node, "one_of"))
        read_argument_bound(&fields, bound);
    else
        read_date_bound(&fields, bound);
    bound->is_unsplittable = fields_read_boolean(&fields, "whole", false) || bound->kind == BOUND_NUMBER;
    read_merge_options(&fields, split);
    if (!yaml_has_value(node))
        fields_take_error(&fields, yaml_create_error(node, "`split` has an empty entry"));
    return fields_close(&fields, error);
}

Split *split_read(const YamlNode *node, Error **error) {
    bool is_list = node->kind == YAML_LIST;
    guint count = is_list ? yaml_get_count(node) : 1;
    Split *split = g_malloc0(sizeof(Split) + count * sizeof(Bound));
    split->count = count;
    split->header_lines = HEADER_LINES_UNSET;
    for (guint i = 0; split && i < count; i++)
        if (!read_bound(is_list ? yaml_get_item(node, i) : node, split, &split->bounds[i], error))
            g_clear_pointer(&split, split_free);
    return split;
}

void split_free(Split *split) {
    if (!split)
        return;
    g_strfreev(split->invariant_paths);
    for (guint i = 0; i < split->count; i++) {
        Bound *bound = &split->bounds[i];
        g_strfreev(bound->choices);
        g_free(bound->arg);
        g_free(bound->to);
        g_free(bound->hint);
        g_free(bound->extended_range_argument);
        g_clear_pointer(&bound->zone, g_time_zone_unref);
    }
    g_free(split);
}
