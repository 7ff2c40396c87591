#include "config/parse/fields.h"

#include <inttypes.h>

#include "base/text.h"
#include "config/variables.h"

// An empty collection matches both kinds, since an empty Lua table can be either.
static bool is_kind(const YamlNode *node, YamlKind kind) {
    return node->kind == kind || (node->items && yaml_get_count(node) == 0);
}

Fields fields_open_into(GPtrArray *errors, const YamlNode *node, const char *title) {
    Fields fields = {.title = title,
                     .known_keys = g_ptr_array_new_null_terminated(8, NULL, true),
                     .errors = g_ptr_array_ref(errors),
                     .first_error_index = errors->len};
    if (yaml_has_value(node) && !is_kind(node, YAML_MAP))
        fields_take_error(&fields,
                          yaml_create_error(node, "%s must be a mapping, such as {key: value}", title));
    else
        fields.map = node;
    return fields;
}

Fields fields_open(const YamlNode *node, const char *title) {
    g_autoptr(GPtrArray) errors = error_list_new();
    return fields_open_into(errors, node, title);
}

static void append_suggestion(Error *error, const char *name, const char *const *names) {
    const char *nearest = text_find_closest(name, names);
    g_autofree char *joined_names = g_strjoinv(", ", (char **)names);
    if (nearest)
        error_append(error, "; did you mean `%s`?", nearest);
    else if (*names)
        error_append(error, "; use one of: %s", joined_names);
}

static Error *create_unknown_key_error(const Fields *fields, const YamlNode *key) {
    Error *error = fields->holds_secrets || !yaml_is_name(key->text)
                       ? yaml_create_error(key, "unknown key in %s", fields->title)
                       : yaml_create_error(key, "unknown key `%s` in %s", key->text, fields->title);
    if (strstr(key->text, YAML_NBSP))
        error_append(error, "; it holds a non-breaking space");
    else if (strchr(key->text, ':'))
        error_append(error, "; put a space after the colon");
    else if (key->is_plain && g_ascii_isdigit(*key->text) && !fields->holds_secrets)
        error_append(error, "; inside { }, write a number without commas");
    else
        append_suggestion(error, key->text, (const char *const *)fields->known_keys->pdata);
    return error;
}

static bool is_known_key(const Fields *fields, const char *key) {
    return g_ptr_array_find_with_equal_func(fields->known_keys, key, g_str_equal, NULL);
}

bool fields_close(Fields *fields, Error **error) {
    // Errors for unknown keys are inserted first: a misspelled key is the cause of the error for a missing
    // one.
    int error_index = (int)fields->first_error_index;
    for (guint i = 0; i < yaml_get_count(fields->map); i++)
        if (!is_known_key(fields, yaml_get_key(fields->map, i)->text))
            g_ptr_array_insert(fields->errors, error_index++,
                               create_unknown_key_error(fields, yaml_get_key(fields->map, i)));
    bool is_valid = fields_are_valid(fields);
    if (!is_valid && error)
        *error = error_copy(g_ptr_array_index(fields->errors, fields->first_error_index));
    g_clear_pointer(&fields->known_keys, g_ptr_array_unref);
    g_clear_pointer(&fields->errors, g_ptr_array_unref);
    return is_valid;
}

bool fields_are_valid(const Fields *fields) {
    return fields->errors->len == fields->first_error_index;
}

void fields_take_error(Fields *fields, Error *error) {
    if (error)
        g_ptr_array_add(fields->errors, error);
}

void fields_add_error(Fields *fields, const char *key, const char *format, ...) {
    // Without a mapping there is no source location. Either the mapping is optional or fields_open has
    // already recorded an error.
    if (!fields->map)
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    const YamlNode *value = key ? yaml_get(fields->map, key) : NULL;
    fields_take_error(fields, yaml_create_error(value ? value : fields->map, "%s", message));
}

void fields_add_unknown_name_error(Fields *fields, const char *key, const char *kind, const char *name,
                                   const char *const *names) {
    const YamlNode *value = yaml_get(fields->map, key);
    Error *error = yaml_is_name(name) ? yaml_create_error(value, "unknown %s `%s` in `%s`", kind, name, key)
                                      : yaml_create_error(value, "unknown %s in `%s`", kind, key);
    append_suggestion(error, name, names);
    fields_take_error(fields, error);
}

const YamlNode *fields_read_node(Fields *fields, const char *key) {
    if (!is_known_key(fields, key))
        g_ptr_array_add(fields->known_keys, (void *)key);
    const YamlNode *value = yaml_get(fields->map, key);
    return yaml_has_value(value) ? value : NULL;
}

const YamlNode *fields_require(Fields *fields, const char *key) {
    const YamlNode *value = fields_read_node(fields, key);
    if (!value)
        fields_add_error(fields, key, "%s needs `%s`", fields->title, key);
    return value;
}

static const YamlNode *read_collection(Fields *fields, const char *key, YamlKind kind, const char *expected) {
    const YamlNode *value = fields_read_node(fields, key);
    if (!value || is_kind(value, kind))
        return value;
    fields_add_error(fields, key, "`%s` must be %s", key, expected);
    return NULL;
}

const YamlNode *fields_read_map(Fields *fields, const char *key) {
    return read_collection(fields, key, YAML_MAP, "a mapping, such as {name: value}");
}

const YamlNode *fields_read_list(Fields *fields, const char *key) {
    return read_collection(fields, key, YAML_LIST, "a list, such as [a, b]");
}

static char *expand_scalar(const YamlNode *value, const char *key, Error **error) {
    if (value->kind != YAML_TEXT || strlen(value->text) != value->length) {
        yaml_fail(error, value, "`%s` must be %s", key,
                  value->items ? "a single value; put quotes around one that starts with { or [" : "text");
        return NULL;
    }
    if (!strchr(value->text, '$'))
        return g_strdup(value->text);
    g_autofree char *source_location = yaml_format_location(value);
    return config_expand(value->text, source_location, error);
}

static char *read_scalar(Fields *fields, const char *key, const YamlNode *value) {
    Error *value_error = NULL;
    char *text = value ? expand_scalar(value, key, &value_error) : NULL;
    fields_take_error(fields, value_error);
    return text;
}

char *fields_read_string(Fields *fields, const char *key) {
    return read_scalar(fields, key, fields_read_node(fields, key));
}

char *fields_read_required_string(Fields *fields, const char *key) {
    return read_scalar(fields, key, fields_require(fields, key));
}

char *fields_read_template(Fields *fields, const char *key) {
    const YamlNode *value = fields_read_node(fields, key);
    if (!value)
        return NULL;
    g_autoptr(Error) value_error = NULL;
    g_free(expand_scalar(value, key, &value_error));
    if (!value_error || error_is_unset_variable(value_error))
        return g_strdup(value->text);
    fields_take_error(fields, g_steal_pointer(&value_error));
    return NULL;
}

GStrv fields_read_strings(Fields *fields, const char *key) {
    const YamlNode *value = fields_read_node(fields, key);
    if (!value)
        return NULL;
    bool is_list = is_kind(value, YAML_LIST);
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (guint i = 0; i < (is_list ? yaml_get_count(value) : 1); i++) {
        g_autofree char *text = read_scalar(fields, key, is_list ? yaml_get_item(value, i) : value);
        if (!text)
            return NULL;
        g_strv_builder_add(strings, text);
    }
    return g_strv_builder_end(strings);
}

// Digits may be grouped as 20_000.
static int64_t parse_integer(Fields *fields, const char *key, const char *text, int64_t min, int64_t max,
                             int64_t fallback) {
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, "_", "", 0);
    gint64 number;
    if (g_ascii_string_to_signed(digits->str, 10, min, max, &number, NULL))
        return number;
    if (max > G_MAXINT32)
        fields_add_error(fields, key, "`%s` must be a whole number, %" PRId64 " or more", key, min);
    else
        fields_add_error(fields, key, "`%s` must be a whole number from %" PRId64 " to %" PRId64, key, min,
                         max);
    return fallback;
}

int64_t fields_read_integer(Fields *fields, const char *key, int64_t min, int64_t max, int64_t fallback) {
    g_autofree char *text = fields_read_string(fields, key);
    return text ? parse_integer(fields, key, text, min, max, fallback) : fallback;
}

GArray *fields_read_integers(Fields *fields, const char *key, int min, int max) {
    GArray *numbers = g_array_new(false, false, sizeof(int));
    g_auto(GStrv) texts = fields_read_strings(fields, key);
    for (char **text = texts; text && *text; text++) {
        int number = (int)parse_integer(fields, key, *text, min, max, min);
        g_array_append_val(numbers, number);
    }
    return numbers;
}

static int find_name_index(const char *name, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (g_ascii_strcasecmp(names[i], name) == 0)
            return i;
    return -1;
}

bool fields_read_boolean(Fields *fields, const char *key, bool fallback) {
    static const char *const BOOLEAN_NAMES[] = {"false", "true", "no", "yes", "off", "on", NULL};
    g_autofree char *text = fields_read_string(fields, key);
    int index = text ? find_name_index(text, BOOLEAN_NAMES) : -1;
    if (text && index < 0)
        fields_add_error(fields, key, "`%s` must be true or false", key);
    return index < 0 ? fallback : index % 2;
}

int fields_read_choice(Fields *fields, const char *key, const char *const *names, int fallback) {
    g_autofree char *text = fields_read_string(fields, key);
    int index = text ? find_name_index(text, names) : -1;
    if (text && index < 0)
        fields_add_unknown_name_error(fields, key, "value", text, names);
    return index < 0 ? fallback : index;
}

Duration fields_read_duration(Fields *fields, const char *key, Duration fallback) {
    g_autofree char *text = fields_read_string(fields, key);
    Duration duration;
    if (text && duration_parse(text, &duration) && duration > 0)
        return duration;
    if (text)
        fields_add_error(fields, key, "`%s` must be a duration above zero, such as 500ms, 30s, 5m or 2h",
                         key);
    return fallback;
}

size_t fields_read_size(Fields *fields, const char *key, size_t fallback) {
    static const char *const UNITS[] = {"", "B", "KB", "KiB", "MB", "MiB", "GB", "GiB", NULL};
    g_autofree char *text = fields_read_string(fields, key);
    if (!text)
        return fallback;
    char *end;
    double count = g_ascii_strtod(text, &end);
    int unit = find_name_index(end + strspn(end, " "), UNITS);
    double bytes = unit < 0 ? 0 : count * (1 << (10 * (unit / 2)));
    if (bytes >= 1 && bytes < (double)G_MAXSSIZE)
        return (size_t)bytes;
    fields_add_error(fields, key, "`%s` must be a size above zero, such as 40KB, 256MB or 2GB", key);
    return fallback;
}

GTimeZone *fields_read_zone(Fields *fields, const char *key) {
    g_autofree char *name = fields_read_string(fields, key);
    if (!name)
        return NULL;
    GTimeZone *zone = zone_find(name);
    if (!zone)
        fields_add_error(fields, key,
                         "unknown time zone in `%s`; use a name such as America/New_York, UTC or +02:00",
                         key);
    return zone;
}

char *fields_read_path(Fields *fields, const char *key) {
    g_autofree char *path = fields_read_string(fields, key);
    if (!path)
        return NULL;
    if (g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 2, NULL);
    g_autofree char *directory = g_path_get_dirname(fields_read_node(fields, key)->file);
    g_autofree char *base = g_canonicalize_filename(directory, NULL);
    return g_canonicalize_filename(path, base);
}

typedef struct {
    Fields *fields;
    const char *key;
} FieldRef;

// An expanded variable is always a string, even if it resembles a number or a boolean.
static YamlNode *expand_free_form(const YamlNode *node, void *data) {
    const FieldRef *field = data;
    g_autofree char *text = strstr(node->text, "${") ? read_scalar(field->fields, field->key, node) : NULL;
    return text ? yaml_new_scalar(slice_from_string(text), false, node) : yaml_ref(node);
}

char *fields_read_json(Fields *fields, const char *key) {
    const YamlNode *map = fields_read_map(fields, key);
    if (yaml_get_count(map) == 0)
        return NULL;
    g_autoptr(YamlNode) expanded = yaml_rewrite(map, expand_free_form, &(FieldRef){fields, key});
    GString *json = g_string_new(NULL);
    yaml_write_json(json, expanded);
    return g_string_free(json, false);
}
