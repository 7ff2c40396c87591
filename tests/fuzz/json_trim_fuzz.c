// Trimming keeps to its bounds, and going on from `next_offset` skips and repeats nothing.
// The input is a line of options, "MAX_ROWS MAX_BYTES SELECT ROWS FIELD…" with "-" for no path, then a reply.
#include "fuzz.h"

#include "format/json/trim.h"

typedef struct {
    Slice reply;
    bool is_json;
    const char *rows;
    TrimOptions trim;
} Case;

static bool cut(const Case *it, TrimResult *out, Error **error) {
    return it->is_json ? trim_json(it->reply, it->rows, &it->trim, out, error)
                       : trim_text(it->reply, &it->trim, out, error);
}

// Appends the rows or characters of a result, and returns how many rows there are.
static size_t append_content(GString *out, const Case *it, Slice result) {
    size_t count = 0;
    if (!it->is_json) {
        slice_append(out, result);
        return 0;
    }
    if (json_get_kind(assert_json(result)) == JSON_STRING)
        json_append_text(out, result);
    for (JsonCursor row = json_iterate(result); !row.in_object && json_next(&row); count++) {
        append_compact(out, row.value);
        g_string_append_c(out, '\n');
    }
    // An envelope is the same in every piece, so only its rows add up.
    Slice rows;
    if (it->rows && json_get_kind(result) == JSON_OBJECT && json_find(result, it->rows, &rows) &&
        json_get_kind(rows) != JSON_OBJECT)
        return append_content(out, it, rows);
    return count;
}

static bool append_pieces(GString *out, Case it) {
    for (bool has_more = true; has_more;) {
        TrimResult piece;
        g_autoptr(Error) error = NULL;
        if (!cut(&it, &piece, &error)) {
            g_assert_true(error->code == ERROR_NOT_FOUND || error->code == ERROR_INVALID_INPUT ||
                          (error->code == ERROR_RESULT_TOO_LARGE && it.trim.max_bytes));
            return false;
        }
        size_t rows = append_content(out, &it, piece.data);
        g_assert_true(!it.trim.max_rows || rows <= it.trim.max_rows);
        g_assert_true(!it.trim.max_bytes || piece.data.length <= it.trim.max_bytes);
        has_more = piece.trimmed;
        g_assert_true(!has_more || piece.next_offset > it.trim.offset);
        it.trim.offset = piece.next_offset;
        trim_result_clear(&piece);
    }
    return true;
}

static const char *path_in(const char *word) {
    return *word && !g_str_equal(word, "-") ? word : NULL;
}

static void fuzz(Slice input) {
    g_autofree char *line = take_line(&input);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    if (g_strv_length(words) < 4)
        return;
    Case it = {input, .trim = {.select = path_in(words[2]), .fields = (const char *const *)words + 4}};
    it.is_json = json_check(input, &it.reply, NULL);
    it.reply = it.is_json ? it.reply : input;
    it.rows = it.trim.select ? NULL : path_in(words[3]);

    g_autoptr(GString) whole = g_string_new(NULL);
    g_autoptr(GString) pieces = g_string_new(NULL);
    bool has_whole = append_pieces(whole, it);
    it.trim.max_rows = g_ascii_strtoull(words[0], NULL, 10);
    it.trim.max_bytes = g_ascii_strtoull(words[1], NULL, 10);
    if (append_pieces(pieces, it)) {
        g_assert_true(has_whole);
        assert_same(slice_from_buffer(pieces), slice_from_buffer(whole));
    }
}
