#include "format/json/trim.h"

#include "format/json/scan.h"
#include "format/json/select.h"
#include "format/json/token.h"
#include "format/json/write.h"

static size_t get_byte_limit(const TrimOptions *trim) {
    return trim->max_bytes ? trim->max_bytes : SIZE_MAX;
}

static bool has_fields(const TrimOptions *trim) {
    return trim->fields && *trim->fields;
}

// The name of an option that is set and applies only to rows, or NULL.
static const char *get_row_option(const TrimOptions *trim) {
    return trim->max_rows ? "max_rows" : has_fields(trim) ? "fields" : NULL;
}

// Appends `object` with only the members named in `fields`. Returns whether it has any of them.
static bool write_fields(GString *out, Slice object, const char *const *fields) {
    bool has_any_field = false;
    g_string_append_c(out, '{');
    for (JsonCursor member = json_iterate(object); json_next(&member);) {
        const char *const *field = fields;
        while (*field && !json_string_is(member.key, *field))
            field++;
        if (*field) {
            json_write_member(out, member.key, member.value);
            has_any_field = true;
        }
    }
    g_string_append_c(out, '}');
    return has_any_field;
}

static bool has_members(Slice object) {
    JsonCursor member = json_iterate(object);
    return json_next(&member);
}

static bool fail_missing_fields(const char *description, Slice example, const char *const *fields,
                                Error **error) {
    Error *failure = error_new(ERROR_NOT_FOUND, "fields: %s '%s'%s", description, fields[0],
                               fields[1] ? " or any of the others" : "");
    select_append_key_hint(failure, example, fields[0]);
    return error_propagate(error, failure);
}

// Individual rows may lack a field. Fails only if no row has any of `fields`, which means that the names are
// wrong.
static bool check_fields_exist(Slice rows, const char *const *fields, Error **error) {
    Slice example = {0};
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (JsonCursor row = json_iterate(rows); json_next(&row); g_string_truncate(scratch, 0)) {
        if (json_get_kind(row.value) != JSON_OBJECT)
            continue;
        if (write_fields(scratch, row.value, fields))
            return true;
        if (!example.data && has_members(row.value))
            example = row.value;
    }
    if (!example.data)
        return true;
    return fail_missing_fields("no row has", example, fields, error);
}

static bool write_row(GString *out, Slice row, size_t index, const TrimOptions *trim, Error **error) {
    JsonKind kind = json_get_kind(row);
    if (!has_fields(trim) || kind == JSON_NULL)
        slice_append(out, row);
    else if (kind == JSON_OBJECT)
        write_fields(out, row, trim->fields);
    else
        return fail(error, ERROR_INVALID_INPUT, "fields: row %zu is %s, not an object", index + 1,
                    json_get_kind_name(kind));
    return true;
}

// Appends the rows that fit, leaving room for `reserved_bytes` more bytes.
static bool trim_rows(Slice rows, const TrimOptions *trim, size_t reserved_bytes, TrimResult *out,
                      Error **error) {
    if (has_fields(trim) && !check_fields_exist(rows, trim->fields, error))
        return false;
    GString *buffer = g_string_append_c(out->buffer, '[');
    size_t index = 0;
    for (JsonCursor row = json_iterate(rows); !out->trimmed && json_next(&row); index++) {
        if (index < trim->offset)
            continue;
        size_t kept_count = index - trim->offset, previous_length = buffer->len;
        if (kept_count > 0)
            g_string_append_c(buffer, ',');
        bool is_within_max_rows = !trim->max_rows || kept_count < trim->max_rows;
        if (is_within_max_rows && !write_row(buffer, row.value, index, trim, error))
            return false;
        size_t size = buffer->len + 1 + reserved_bytes;
        if (is_within_max_rows && size <= get_byte_limit(trim))
            continue;
        if (kept_count == 0)
            return fail(
                error, ERROR_RESULT_TOO_LARGE,
                "row %zu alone takes %zu bytes and max_bytes is %zu; raise it or ask for fewer fields",
                index + 1, size, trim->max_bytes);
        g_string_truncate(buffer, previous_length);
        out->trimmed = true;
        out->next_offset = index;
    }
    g_string_append_c(buffer, ']');
    return true;
}

// In a JSON string an escape is one character. A byte that is not UTF-8 is one too.
static size_t get_character_length(const char *cursor, const char *end, bool has_escapes) {
    gunichar c;
    size_t length = has_escapes && *cursor == '\\' ? token_read_escape(cursor, end, &c)
                                                   : token_get_utf8_length(cursor, end);
    return MAX(length, 1);
}

// Sets `out->data` to the characters that fit, leaving room for `reserved_bytes` more bytes.
static bool trim_characters(Slice text, bool has_escapes, const TrimOptions *trim, size_t reserved_bytes,
                            TrimResult *out, Error **error) {
    if (get_row_option(trim))
        return fail(error, ERROR_INVALID_INPUT, "%s needs rows, but this is text; cut it with max_bytes",
                    get_row_option(trim));
    const char *start = text.data, *end = slice_end(text);
    size_t index = 0;
    for (; index < trim->offset && start < end; index++)
        start += get_character_length(start, end, has_escapes);
    out->data = slice_from_range(start, end);
    if (start == end || out->data.length + reserved_bytes <= get_byte_limit(trim))
        return true;

    size_t length = 0, next;
    for (; (next = length + get_character_length(start + length, end, has_escapes)) + reserved_bytes <=
           trim->max_bytes;
         index++)
        length = next;
    if (length == 0)
        return fail(error, ERROR_RESULT_TOO_LARGE,
                    "one character takes %zu bytes and max_bytes is %zu; raise it", next + reserved_bytes,
                    trim->max_bytes);
    out->data.length = length;
    out->trimmed = true;
    out->next_offset = index;
    return true;
}

static bool trim_string(Slice string, const TrimOptions *trim, size_t reserved_bytes, TrimResult *out,
                        Error **error) {
    if (!trim_characters(json_strip_quotes(string), true, trim, out->buffer->len + 2 + reserved_bytes, out,
                         error))
        return false;
    g_string_append_c(out->buffer, '"');
    slice_append(out->buffer, out->data);
    g_string_append_c(out->buffer, '"');
    return true;
}

// A value without rows supports only the `fields` option.
static bool trim_single_value(Slice value, const TrimOptions *trim, TrimResult *out, Error **error) {
    JsonKind kind = json_get_kind(value);
    const char *option = trim->max_rows ? "max_rows" : trim->offset ? "offset" : NULL;
    if (option || (has_fields(trim) && kind != JSON_OBJECT)) {
        Error *failure = error_new(ERROR_INVALID_INPUT, "%s needs rows, but this is %s",
                                   option ? option : "fields", json_get_kind_name(kind));
        if (kind == JSON_OBJECT) {
            error_append(failure, "; name the array with select");
            select_append_key_hint(failure, value, NULL);
        }
        return error_propagate(error, failure);
    }
    if (!has_fields(trim)) {
        slice_append(out->buffer, value);
    } else if (!write_fields(out->buffer, value, trim->fields) && has_members(value)) {
        return fail_missing_fields("the object has no", value, trim->fields, error);
    }
    return true;
}

// Appends `value` with its sub-value `part` truncated.
static bool trim_part(Slice value, Slice part, const TrimOptions *trim, TrimResult *out, Error **error) {
    Slice suffix = slice_from_range(slice_end(part), slice_end(value));
    slice_append(out->buffer, slice_from_range(value.data, part.data));
    JsonKind kind = json_get_kind(part);
    bool succeeded = kind == JSON_ARRAY    ? trim_rows(part, trim, suffix.length, out, error)
                     : kind == JSON_STRING ? trim_string(part, trim, suffix.length, out, error)
                                           : trim_single_value(part, trim, out, error);
    slice_append(out->buffer, suffix);
    out->data = slice_from_buffer(out->buffer);
    return succeeded;
}

static bool has_array_member(Slice object) {
    for (JsonCursor member = json_iterate(object); json_next(&member);) {
        if (json_get_kind(member.value) == JSON_ARRAY)
            return true;
    }
    return false;
}

// Finds the value to truncate: the operation's rows if `selected` contains them, else `selected` itself.
// Returns false if there is nothing to truncate, as in an empty response or a last page that omits its rows.
static bool find_part(Slice value, Slice selected, const char *rows, Slice *part) {
    *part = selected;
    if (rows && json_get_kind(selected) == JSON_OBJECT) {
        JsonMatch match = json_follow(value, rows, NULL);
        if (match.value.data >= selected.data && slice_end(match.value) <= slice_end(selected)) {
            if (!match.found) // rows under another name must still be limited
                return json_get_kind(match.value) == JSON_ARRAY || has_array_member(match.value);
            *part = match.value;
        }
    }
    return json_get_kind(*part) != JSON_NULL;
}

bool trim_json(Slice value, const char *rows, const TrimOptions *trim, TrimResult *out, Error **error) {
    *out = (TrimResult){0};
    if (!select_value(value, trim, &out->data, error))
        return false;
    Slice selected = out->data, part;
    if (!get_row_option(trim) && !trim->offset && selected.length <= get_byte_limit(trim))
        return true;

    bool succeeded = true;
    if (find_part(value, selected, rows, &part)) {
        out->buffer = g_string_new(NULL);
        succeeded = trim_part(selected, part, trim, out, error);
    }
    if (succeeded && out->data.length > get_byte_limit(trim))
        succeeded = fail(
            error, ERROR_RESULT_TOO_LARGE,
            "the result takes %zu bytes, max_bytes is %zu and it has no rows to cut; raise it or select less",
            out->data.length, trim->max_bytes);
    if (!succeeded)
        trim_result_clear(out);
    return succeeded;
}

bool trim_text(Slice text, const TrimOptions *trim, TrimResult *out, Error **error) {
    *out = (TrimResult){0};
    if ((trim->select && *trim->select) || (trim->select_keys && *trim->select_keys))
        return fail(error, ERROR_INVALID_INPUT, "select needs JSON, but the response is text");
    return trim_characters(text.length ? text : slice_from_string(""), false, trim, 0, out, error);
}

void trim_result_clear(TrimResult *trimmed) {
    if (trimmed->buffer)
        g_string_free(trimmed->buffer, true);
    *trimmed = (TrimResult){0};
}

TrimOptions trim_copy(const TrimOptions *trim) {
    TrimOptions copy = *trim;
    copy.select = g_strdup(trim->select);
    copy.select_keys = (const char *const *)g_strdupv((GStrv)trim->select_keys);
    copy.fields = (const char *const *)g_strdupv((GStrv)trim->fields);
    return copy;
}

void trim_clear(TrimOptions *copy) {
    g_free((char *)copy->select);
    g_strfreev((GStrv)copy->select_keys);
    g_strfreev((GStrv)copy->fields);
}
