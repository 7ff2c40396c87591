// Reads a YAML mapping into C values, with one call for each key:
//
//     Fields fields = fields_open(node, "`retry`");
//     retry->max_attempts = fields_read_integer(&fields, "tries", 1, 100, 5);
//     retry->base = fields_read_duration(&fields, "base", SECOND);
//     return fields_close(&fields, error);
//
// On an invalid value, a reader records an error and returns its fallback, so that one pass finds every
// error. fields_close reports each key that was not read as unknown, so read every key on every code path. A
// null counts as absent. Each ${NAME} in a value is expanded first. Error messages quote names, but never
// other values.
#pragma once

#include "format/yaml/yaml.h"

typedef struct {
    const YamlNode *map; // NULL if there is nothing to read
    const char *title;
    bool holds_secrets; // if set, errors do not quote unknown keys either
    GPtrArray *known_keys;
    GPtrArray *errors; // of Error, shared with the enclosing and nested mappings
    guint first_error_index;
} Fields;

// `node` may be NULL. `title` names the mapping in errors, such as "a limit". `title` and every key must
// outlive the Fields.
Fields fields_open(const YamlNode *node, const char *title);

// Like fields_open, but appends errors to `errors`, such as the array of the enclosing mapping.
Fields fields_open_into(GPtrArray *errors, const YamlNode *node, const char *title);

// Records an error for each unknown key and releases `fields`. Returns false if this mapping or a nested one
// has an error, and copies the first to `error`.
bool fields_close(Fields *fields, Error **error);

// Whether this mapping has no error so far. Checks that involve several keys test this first, to avoid
// cascading errors.
bool fields_are_valid(const Fields *fields);

// Records an error at the value of `key`, or at the mapping if `key` is NULL or absent.
void fields_add_error(Fields *fields, const char *key, const char *format, ...) G_GNUC_PRINTF(3, 4);

// Records that `name`, the value of `key`, is not in `names`, and suggests the most similar. `kind` is a noun
// such as "limit".
void fields_add_unknown_name_error(Fields *fields, const char *key, const char *kind, const char *name,
                                   const char *const *names);

// Records `error` and takes ownership of it. Accepts NULL.
void fields_take_error(Fields *fields, Error *error);

// The value of `key`, whatever its kind, or NULL.
const YamlNode *fields_read_node(Fields *fields, const char *key);

// Like fields_read_node, but records an error if `key` is absent.
const YamlNode *fields_require(Fields *fields, const char *key);

// A value of that kind, or NULL. Both are safe to pass to yaml_get_count.
const YamlNode *fields_read_map(Fields *fields, const char *key);
const YamlNode *fields_read_list(Fields *fields, const char *key);

// A new string, or NULL.
char *fields_read_string(Fields *fields, const char *key);
char *fields_read_required_string(Fields *fields, const char *key);

// Like fields_read_string, but each ${NAME} is only checked for syntax, for a secret that is expanded when it
// is used.
char *fields_read_template(Fields *fields, const char *key);

// A new list, or NULL. A single value is a list of one.
GStrv fields_read_strings(Fields *fields, const char *key);

int64_t fields_read_integer(Fields *fields, const char *key, int64_t min, int64_t max, int64_t fallback);

// A new array of int, never NULL. A single value is a list of one.
GArray *fields_read_integers(Fields *fields, const char *key, int min, int max);

bool fields_read_boolean(Fields *fields, const char *key, bool fallback);

// A positive duration: "250ms", "1h30m", or a number of seconds.
Duration fields_read_duration(Fields *fields, const char *key, Duration fallback);

// A positive size: "40KB", "1.5 GB", or a number of bytes. A KB is 1024 bytes.
size_t fields_read_size(Fields *fields, const char *key, size_t fallback);

// The index of the value in the NULL-terminated `names`, compared case-insensitively.
int fields_read_choice(Fields *fields, const char *key, const char *const *names, int fallback);

// A zone that the caller unrefs, or NULL.
GTimeZone *fields_read_zone(Fields *fields, const char *key);

// A new absolute path, or NULL. A relative path is resolved against the directory of its YAML file, and `~/`
// against the home directory.
char *fields_read_path(Fields *fields, const char *key);

// A free-form mapping as a new JSON object, or NULL.
char *fields_read_json(Fields *fields, const char *key);
