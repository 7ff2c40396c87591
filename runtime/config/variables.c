#include "config/variables.h"

#include <string.h>

// The prefix of `details` in the error for an unset variable.
#define UNSET_DETAILS_PREFIX "{\"variable\":"

typedef struct {
    size_t name_length;   // the name follows the "${"
    const char *fallback; // or NULL
    const char *hint;     // or NULL
    const char *end;      // the closing brace
} VariableReference;

static bool read_reference(const char *name, VariableReference *out) {
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    const char *fallback = g_str_has_prefix(name + length, ":-") ? name + length + 2 : NULL;
    const char *hint = g_str_has_prefix(name + length, ":?") ? name + length + 2 : NULL;
    size_t suffix_length = fallback || hint ? strcspn(name + length, "{}") : 0;
    *out = (VariableReference){length, fallback, hint, name + length + suffix_length};
    return length > 0 && *out->end == '}';
}

static Error *create_unset_error(const char *name, VariableReference reference, const char *source_location) {
    Error *error =
        error_new(ERROR_INVALID_CONFIG, "%s: the environment variable %s is not set", source_location, name);
    if (reference.hint)
        error_append(error, "; %.*s", (int)(reference.end - reference.hint), reference.hint);
    error->details = g_strdup_printf(UNSET_DETAILS_PREFIX "\"%s\"}", name);
    return error;
}

char *config_expand(const char *text, const char *source_location, Error **error) {
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(Error) deferred_error = NULL; // deferred, since a later syntax error takes precedence
    for (const char *cursor = text; *cursor; cursor++) {
        VariableReference reference;
        if (g_str_has_prefix(cursor, "$${")) {
            g_string_append(out, "${");
            cursor += 2;
        } else if (!g_str_has_prefix(cursor, "${")) {
            g_string_append_c(out, *cursor);
        } else if (read_reference(cursor + 2, &reference)) {
            g_autofree char *name = g_strndup(cursor + 2, reference.name_length);
            const char *value = g_getenv(name);
            if (value && *value)
                g_string_append(out, value);
            else if (reference.fallback)
                g_string_append_len(out, reference.fallback, reference.end - reference.fallback);
            else if (!deferred_error)
                deferred_error = create_unset_error(name, reference, source_location);
            cursor = reference.end;
        } else {
            fail(error, ERROR_INVALID_CONFIG,
                 "%s: write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${",
                 source_location);
            return NULL;
        }
    }
    if (!deferred_error)
        return g_string_free(g_steal_pointer(&out), false);
    error_propagate(error, g_steal_pointer(&deferred_error));
    return NULL;
}

GStrv config_list_variables(const char *text) {
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    VariableReference reference;
    for (const char *cursor = text; (cursor = strstr(cursor, "${")); cursor += 2) {
        g_autofree char *name =
            read_reference(cursor + 2, &reference) ? g_strndup(cursor + 2, reference.name_length) : NULL;
        if (name)
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

bool error_is_unset_variable(const Error *error) {
    return error->code == ERROR_INVALID_CONFIG && error->details &&
           g_str_has_prefix(error->details, UNSET_DETAILS_PREFIX);
}
