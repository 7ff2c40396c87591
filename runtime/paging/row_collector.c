#include "paging/row_collector.h"

#include "format/json/scan.h"
#include "format/json/write.h"
#include "paging/pages.h"

struct RowCollector {
    TrimOptions trim;
    size_t remaining_rows;
    const char *key;
    GHashTable *keys;                      // row key to the number of the last page that had it
    size_t page_number, query_page_number; // the latter is that of the query's first page
    int64_t duplicate_count;
    char pending_surrogate[sizeof "\\uD800"]; // a high surrogate that ended the previous text chunk
    GString *buffer;
    TrimResult selected, projected;
};

RowCollector *row_collector_new(const TrimOptions *trim, const char *key) {
    RowCollector *collector = g_new(RowCollector, 1);
    *collector = (RowCollector){.trim = trim_copy(trim),
                                .remaining_rows = trim->max_rows ? trim->max_rows : SIZE_MAX,
                                .key = key,
                                .keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                .buffer = g_string_new(NULL)};
    return collector;
}

static void clear_page(RowCollector *collector) {
    trim_result_clear(&collector->selected);
    trim_result_clear(&collector->projected);
    collector->selected = collector->projected = (TrimResult){0};
    g_string_truncate(collector->buffer, 0);
}

void row_collector_free(RowCollector *collector) {
    clear_page(collector);
    trim_clear(&collector->trim);
    g_hash_table_unref(collector->keys);
    g_string_free(collector->buffer, true);
    g_free(collector);
}

size_t row_collector_get_remaining(const RowCollector *collector) {
    return collector->remaining_rows;
}

void row_collector_start_query(RowCollector *collector) {
    collector->query_page_number = collector->page_number + 1;
    collector->duplicate_count = 0;
}

int64_t row_collector_get_duplicate_count(const RowCollector *collector) {
    return collector->duplicate_count;
}

// Returns false if `key` is a duplicate.
static bool add_key(RowCollector *collector, Slice key) {
    char *text = g_strndup(key.data, key.length);
    size_t page_number = GPOINTER_TO_SIZE(g_hash_table_lookup(collector->keys, text));
    collector->duplicate_count +=
        page_number >= collector->query_page_number && page_number < collector->page_number;
    return g_hash_table_insert(collector->keys, text, GSIZE_TO_POINTER(collector->page_number));
}

static bool filter_rows(RowCollector *collector, Slice *array, Error **error) {
    g_string_append_c(collector->buffer, '[');
    for (JsonCursor row = json_iterate(*array); collector->remaining_rows > 0 && json_next(&row);) {
        Slice key;
        if (collector->key &&
            (!json_find(row.value, collector->key, &key) || json_get_kind(key) == JSON_NULL))
            return fail(error, ERROR_BAD_RESPONSE, "a row has no `%s`; check `pages.key`", collector->key);
        if (collector->key && !add_key(collector, key))
            continue;
        if (collector->buffer->len > 1)
            g_string_append_c(collector->buffer, ',');
        slice_append(collector->buffer, row.value);
        collector->remaining_rows -= collector->remaining_rows != SIZE_MAX;
    }
    *array = slice_from_buffer(g_string_append_c(collector->buffer, ']'));
    return true;
}

static bool collect_rows(RowCollector *collector, Slice array, Slice *out, Error **error) {
    if ((collector->key || collector->remaining_rows != SIZE_MAX) && !filter_rows(collector, &array, error))
        return false;
    TrimOptions trim = {.fields = collector->trim.fields};
    if (collector->trim.fields && !trim_json(array, NULL, &trim, &collector->projected, error))
        return false;
    *out = collector->trim.fields ? collector->projected.data : array;
    return true;
}

// Whether the inside of a JSON string ends with the escape of a high surrogate.
static bool ends_with_high_surrogate(Slice text, size_t escape_length) {
    if (text.length < escape_length)
        return false;
    const char *escape = text.data + text.length - escape_length;
    size_t backslash_count = 0;
    while (escape - backslash_count > text.data && *(escape - backslash_count - 1) == '\\')
        backslash_count++;
    return backslash_count % 2 == 0 && g_str_has_prefix(escape, "\\u") && g_ascii_tolower(escape[2]) == 'd' &&
           strchr("89abAB", escape[3]);
}

// A server that counts in UTF-16 units can end a chunk in the middle of a surrogate pair.
static Slice collect_text_chunk(RowCollector *collector, Slice string, bool is_last) {
    Slice text = {string.data + 1, string.length - 2};
    size_t pending_length =
        !is_last && ends_with_high_surrogate(text, sizeof collector->pending_surrogate - 1)
            ? sizeof collector->pending_surrogate - 1
            : 0;
    g_string_printf(collector->buffer, "\"%s%.*s\"", collector->pending_surrogate,
                    (int)(text.length - pending_length), text.data);
    g_snprintf(collector->pending_surrogate, sizeof collector->pending_surrogate, "%.*s", (int)pending_length,
               text.data + text.length - pending_length);
    return slice_from_buffer(collector->buffer);
}

bool row_collector_add_page(RowCollector *collector, const Response *response, Slice *content, bool is_last,
                            Slice *out, Error **error) {
    clear_page(collector);
    collector->page_number++;
    if (collector->trim.select || collector->trim.select_keys) {
        TrimOptions trim = {.select = collector->trim.select, .select_keys = collector->trim.select_keys};
        if (!response->is_json)
            return fail(error, ERROR_BAD_RESPONSE, "the reply is not JSON, so `select` finds nothing in it");
        if (!trim_json(response->body, NULL, &trim, &collector->selected, error))
            return false;
        *content = collector->selected.data;
    }
    if (response->is_json && json_get_kind(*content) == JSON_NULL) {
        *out = *content;
        return page_check_null_rows(response, error);
    }
    if (response->is_json && json_get_kind(*content) == JSON_ARRAY)
        return collect_rows(collector, *content, out, error);
    if (response->is_json && json_get_kind(*content) != JSON_STRING)
        return fail(
            error, ERROR_INVALID_INPUT,
            "this is neither a list of rows nor text; say where they are with `select` or `pages.items`");
    if (collector->trim.fields || collector->remaining_rows != SIZE_MAX)
        return fail(error, ERROR_INVALID_INPUT, "`fields` and `max_rows` are about rows, and this is text");
    if (!response->is_json)
        json_write_string(collector->buffer, *content);
    *out = response->is_json ? collect_text_chunk(collector, *content, is_last)
                             : slice_from_buffer(collector->buffer);
    return true;
}
