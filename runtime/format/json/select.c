#include "format/json/select.h"

#include "base/text.h"
#include "format/json/scan.h"

enum { MAX_LISTED_KEYS = 12 };

void select_append_key_hint(Error *error, Slice object, const char *requested_key) {
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(MAX_LISTED_KEYS, g_free, true);
    for (JsonCursor member = json_iterate(object); json_next(&member);)
        g_ptr_array_add(keys, json_to_text(member.key));
    if (keys->len == 0) {
        error_append(error, "; it is empty");
        return;
    }

    g_autoptr(GString) hint = g_string_new("; its keys are ");
    for (guint i = 0; i < MIN(keys->len, MAX_LISTED_KEYS); i++) {
        g_string_append(hint, i ? ", " : "");
        text_append_printable(hint, slice_from_string(keys->pdata[i]));
    }
    if (keys->len > MAX_LISTED_KEYS)
        g_string_append_printf(hint, " and %u more", keys->len - MAX_LISTED_KEYS);
    const char *nearest =
        requested_key ? text_find_closest(requested_key, (const char *const *)keys->pdata) : NULL;
    if (nearest) {
        g_string_append(hint, "; did you mean '");
        text_append_printable(hint, slice_from_string(nearest));
        g_string_append(hint, "'?");
    }
    error_append(error, "%s", hint->str);
}

// Returns a new string that names, for an error message, the value at which the selection stopped.
static char *format_location(const TrimOptions *trim, JsonMatch match) {
    if (match.step_count == 0)
        return g_strdup("the response");
    if (trim->select)
        return g_strdup_printf("'%.*s'",
                               SLICE_ARGS(slice_from_range(trim->select, match.missing_step.data - 1)));
    GString *location = g_string_new("'");
    for (size_t i = 0; i < match.step_count; i++)
        g_string_append_printf(location, i ? ".%s" : "%s", trim->select_keys[i]);
    return g_string_free(g_string_append_c(location, '\''), false);
}

bool select_value(Slice value, const TrimOptions *trim, Slice *out, Error **error) {
    JsonMatch match = json_follow(value, trim->select, trim->select_keys);
    if (match.found) {
        *out = match.value;
        return true;
    }
    g_autofree char *location = format_location(trim, match);
    g_autofree char *missing = g_strndup(match.missing_step.data, match.missing_step.length);
    Error *failure = error_new(ERROR_NOT_FOUND, "select: %s has no '%s'", location, missing);
    JsonKind kind = json_get_kind(match.value);
    if (kind == JSON_OBJECT)
        select_append_key_hint(failure, match.value, missing);
    else if (kind == JSON_ARRAY)
        error_append(failure, "; it is an array of %zu, counted from 1", json_count(match.value));
    else
        error_append(failure, "; it is %s", json_get_kind_name(kind));
    return error_propagate(error, failure);
}
