#include "auth/oauth/oauth_json.h"

#include "format/json/scan.h"

static bool is_nonempty_string(Slice value) {
    return json_get_kind(value) == JSON_STRING && !json_string_is(value, "");
}

char *oauth_json_get_string(Slice object, const char *name) {
    Slice value;
    return json_get_member(object, name, &value) && is_nonempty_string(value) ? json_to_text(value) : NULL;
}

GStrv oauth_json_get_strings(Slice object, const char *name) {
    Slice array;
    if (!json_get_member(object, name, &array) || json_get_kind(array) != JSON_ARRAY)
        return NULL;
    GPtrArray *list = g_ptr_array_new_null_terminated(1, NULL, true);
    for (JsonCursor item = json_iterate(array); json_next(&item);)
        if (is_nonempty_string(item.value))
            g_ptr_array_add(list, json_to_text(item.value));
    return (GStrv)g_ptr_array_free(list, false);
}

bool oauth_json_get_boolean(Slice object, const char *name) {
    Slice value;
    return json_get_member(object, name, &value) && json_get_kind(value) == JSON_TRUE;
}

bool oauth_list_contains(GStrv list, const char *value) {
    return list && g_strv_contains((const char *const *)list, value);
}
