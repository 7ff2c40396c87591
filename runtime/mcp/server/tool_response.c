#include "mcp/server/tool_response.h"

#include "format/json/token.h"
#include "format/json/trim.h"
#include "format/json/write.h"

enum {
    MAX_DATA_BYTES = MAX_TOOL_RESPONSE_BYTES - 1000, // the remainder is for the members around the data
    COMMA_BYTES = 2,
    MAX_PATH_LENGTH = 200,
    MAX_MESSAGE_CHARACTERS = 2000, // one character can take 13 bytes when encoded
    MAX_EXPANSION_FACTOR = 3,      // a quote or a backslash: 1 byte as structure, 2 as text
};

// Returns the number of bytes that `json` takes in a response, as structured content plus escaped text.
static size_t compute_encoded_size(Slice json) {
    size_t size = 2 * json.length;
    for (size_t i = 0; i < json.length; i++)
        size += json.data[i] == '"' || json.data[i] == '\\';
    return size;
}

// Scans `json` only if its length is not enough to decide.
static bool fits_in_capacity(Slice json, size_t capacity) {
    return json.length <= capacity &&
           (MAX_EXPANSION_FACTOR * json.length <= capacity || compute_encoded_size(json) <= capacity);
}

static void write_result_members(GString *out, const GString *response, bool is_error) {
    g_string_append(out, "\"content\":[{\"type\":\"text\",\"text\":");
    json_write_string(out, slice_from_buffer(response));
    g_string_append_printf(out, "}],\"structuredContent\":%s,\"isError\":%s", response->str,
                           is_error ? "true" : "false");
}

// How a result is divided into pages. It depends only on the result, so offsets are consistent across pages.
typedef struct {
    Slice result;
    Slice paged_value; // the array or string that is divided; the rest is repeated on every page
    GString *path;     // of `paged_value` within `result`
    size_t capacity;   // bytes available for `paged_value`
} PageLayout;

// Descends into the largest member of each object, updating `paged_value` and `path`.
static void find_paged_value(PageLayout *layout) {
    while (json_get_kind(layout->paged_value) == JSON_OBJECT) {
        JsonCursor largest = {0};
        for (JsonCursor member = json_iterate(layout->paged_value); json_next(&member);)
            if (member.value.length > largest.value.length)
                largest = member;
        if (!largest.value.length)
            return;
        layout->paged_value = largest.value;
        json_append_text(g_string_append_c(layout->path, '.'), largest.key);
    }
}

static Slice get_prefix(const PageLayout *layout) {
    return slice_from_range(layout->result.data, layout->paged_value.data);
}

static Slice get_suffix(const PageLayout *layout) {
    return slice_from_range(slice_end(layout->paged_value), slice_end(layout->result));
}

static bool compute_layout(PageLayout *layout) {
    find_paged_value(layout);
    size_t overhead = compute_encoded_size(get_prefix(layout)) + compute_encoded_size(get_suffix(layout));
    // An overhead above half of the capacity would produce many pages of mostly repeated content.
    if (overhead > MAX_DATA_BYTES / 2 || layout->path->len > MAX_PATH_LENGTH / MAX_EXPANSION_FACTOR)
        return false;
    layout->capacity = MAX_DATA_BYTES - overhead;
    if (json_get_kind(layout->paged_value) != JSON_ARRAY)
        return json_get_kind(layout->paged_value) == JSON_STRING;
    for (JsonCursor row = json_iterate(layout->paged_value); json_next(&row);)
        if (!fits_in_capacity(row.value, layout->capacity - COMMA_BYTES))
            return false;
    return true;
}

// Returns the range of rows from `offset` that fits on a page. Adds the number of all rows to `*total`.
static TrimOptions compute_row_range(const PageLayout *layout, size_t offset, size_t *total) {
    TrimOptions trim = {.offset = offset};
    size_t size = 0;
    for (JsonCursor row = json_iterate(layout->paged_value); json_next(&row); ++*total)
        if (*total >= offset && size <= layout->capacity &&
            (size += compute_encoded_size(row.value) + COMMA_BYTES) <= layout->capacity)
            trim.max_rows++;
    return trim;
}

static bool write_partial_data(GString *response, const PageLayout *layout, const char *name, size_t offset,
                               Error **error) {
    bool has_rows = json_get_kind(layout->paged_value) == JSON_ARRAY;
    size_t total = 0;
    TrimOptions trim =
        has_rows ? compute_row_range(layout, offset, &total)
                 : (TrimOptions){.max_bytes = layout->capacity / MAX_EXPANSION_FACTOR, .offset = offset};
    TrimResult page;
    if (!trim_json(layout->paged_value, NULL, &trim, &page, error))
        return false;
    bool is_past_end = page.data.length == strlen("[]");
    json_write_key(response, name);
    slice_append(response, get_prefix(layout));
    slice_append(response, page.data);
    slice_append(response, get_suffix(layout));
    g_string_append_printf(response, ",\"trimmed\":%s,\"page\":{", page.trimmed ? "true" : "false");
    g_autofree char *path = g_strconcat(name, layout->path->str, NULL);
    json_write_text(response, "of", path);
    json_write_count(response, "offset", (int64_t)offset, true);
    json_write_count(response, "nextOffset", (int64_t)page.next_offset, page.trimmed);
    if (has_rows)
        json_write_count(response, "total", (int64_t)total, true);
    g_string_append_c(response, '}');
    trim_result_clear(&page);
    return !is_past_end || fail(error, ERROR_INVALID_INPUT, "`offset` is past the end of the result");
}

static bool write_data(GString *response, Slice result, size_t offset, Error **error) {
    if (fits_in_capacity(result, MAX_DATA_BYTES)) {
        json_write_member(response, slice_from_string("\"data\""), result);
        g_string_append(response, ",\"trimmed\":false");
        return !offset ||
               fail(error, ERROR_INVALID_INPUT, "the result has only one page; leave `offset` out");
    }
    g_autoptr(GString) path = g_string_new(NULL);
    PageLayout layout = {result, result, path, MAX_DATA_BYTES};
    if (compute_layout(&layout))
        return write_partial_data(response, &layout, "data", offset, error);

    // The result has already consumed quota, so one that cannot be paged by rows is paged as JSON text.
    g_autoptr(GString) text = g_string_new(NULL);
    json_write_string(text, result);
    layout = (PageLayout){slice_from_buffer(text), slice_from_buffer(text), g_string_truncate(path, 0),
                          MAX_DATA_BYTES};
    return write_partial_data(response, &layout, "jsonText", offset, error);
}

bool tool_response_write_page(GString *out, Slice result, int64_t run_id, size_t offset, Error **error) {
    g_autoptr(GString) response = g_string_new("{");
    json_write_count(response, "run", run_id, true);
    if (!write_data(response, result, offset, error))
        return false;
    write_result_members(out, g_string_append_c(response, '}'), false);
    return true;
}

static void write_excerpt(GString *response, const char *name, const char *text, glong max_characters) {
    if (!text)
        return;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    bool is_truncated = g_utf8_strlen(valid, -1) > max_characters;
    g_autofree char *start = g_utf8_substring(valid, 0, is_truncated ? max_characters : -1);
    g_autofree char *excerpt = g_strconcat(start, is_truncated ? "..." : "", NULL);
    json_write_text(response, name, excerpt);
}

void tool_response_write_failure(GString *out, const Error *failure, int64_t run_id) {
    g_autoptr(GString) response = g_string_new("{");
    json_write_text(response, "code", error_code_get_name(failure->code));
    write_excerpt(response, "message", failure->message, MAX_MESSAGE_CHARACTERS);
    write_excerpt(response, "provider", failure->provider, MAX_PATH_LENGTH);
    write_excerpt(response, "limit", failure->limit, MAX_PATH_LENGTH);
    g_string_append_printf(response, ",\"retryable\":%s",
                           error_code_is_retryable(failure->code) ? "true" : "false");
    if (failure->retry_after)
        json_write_count(response, "retryAfterSeconds", (failure->retry_after + SECOND - 1) / SECOND, true);
    if (run_id)
        json_write_count(response, "run", run_id, true);
    if (failure->details &&
        fits_in_capacity(slice_from_string(failure->details),
                         MAX_DATA_BYTES - compute_encoded_size(slice_from_buffer(response))))
        json_write_member(response, slice_from_string("\"details\""), slice_from_string(failure->details));
    else if (failure->details)
        g_string_append(response, ",\"trimmed\":true");
    write_result_members(out, g_string_append_c(response, '}'), true);
}
