#include "store/runs/error_json.h"

#include <stddef.h>

#include "format/json/scan.h"
#include "format/json/write.h"

static const struct {
    const char *name;
    size_t offset;
} STRING_FIELDS[] = {
    {"message", offsetof(Error, message)},     {"provider", offsetof(Error, provider)},
    {"operation", offsetof(Error, operation)}, {"provider_code", offsetof(Error, provider_code)},
    {"limit", offsetof(Error, limit)},
};

static char **get_string_field(const Error *error, size_t i) {
    return (char **)(void *)((char *)error + STRING_FIELDS[i].offset);
}

static void write_number(GString *out, const char *name, double number) {
    if (number != 0) {
        json_write_key(out, name);
        json_write_number(out, number);
    }
}

char *error_to_json(const Error *error) {
    GString *out = g_string_new(NULL);
    g_string_printf(out, "{\"code\":\"%s\",\"charged\":%s", error_code_get_name(error->code),
                    error->charged ? "true" : "false");
    for (size_t i = 0; i < G_N_ELEMENTS(STRING_FIELDS); i++) {
        if (*get_string_field(error, i)) {
            json_write_key(out, STRING_FIELDS[i].name);
            json_write_string(out, slice_from_string(*get_string_field(error, i)));
        }
    }
    write_number(out, "status", error->status);
    write_number(out, "attempts", error->attempts);
    write_number(out, "retry_after", duration_to_seconds(error->retry_after));
    if (error->details)
        json_write_member(out, slice_from_string("\"details\""), slice_from_string(error->details));
    return g_string_free(g_string_append_c(out, '}'), false);
}

static double read_number(Slice object, const char *name) {
    Slice value;
    double number;
    return json_get_member(object, name, &value) && json_parse_number(value, &number) ? number : 0;
}

Error *error_from_json(const char *text) {
    Slice object, value;
    if (!json_check(slice_from_string(text), &object, NULL) || !json_get_member(object, "code", &value))
        return NULL;
    g_autoptr(Error) error = g_new0(Error, 1);
    g_autofree char *code = json_to_text(value);
    for (size_t i = 0; i < G_N_ELEMENTS(STRING_FIELDS); i++)
        *get_string_field(error, i) =
            json_get_member(object, STRING_FIELDS[i].name, &value) ? json_to_text(value) : NULL;
    error->charged = json_get_member(object, "charged", &value) && json_get_kind(value) == JSON_TRUE;
    error->status = (int)read_number(object, "status");
    error->attempts = (int)read_number(object, "attempts");
    error->retry_after = (Duration)(read_number(object, "retry_after") * SECOND + 0.5);
    error->details = json_get_member(object, "details", &value) ? g_strndup(value.data, value.length) : NULL;
    return error_code_parse(code, &error->code) && error->message ? g_steal_pointer(&error) : NULL;
}
