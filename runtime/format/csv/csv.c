#include "format/csv/csv.h"

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool is_signed_number(Slice text) {
    if (text.length < 2 || !is_one_of(text.data[0], "+-") || !is_one_of(text.data[1], "0123456789."))
        return false;
    for (size_t i = 2; i < text.length; i++) {
        bool is_exponent_sign = is_one_of(text.data[i], "+-") && is_one_of(text.data[i - 1], "eE");
        if (!is_exponent_sign && !is_one_of(text.data[i], "0123456789.eE"))
            return false;
    }
    return true;
}

// Leading apostrophes are skipped, so that "'=1" is escaped too and csv_unescape_formula can always remove
// one.
static bool needs_formula_escape(Slice text) {
    while (text.length > 0 && text.data[0] == '\'')
        text = (Slice){text.data + 1, text.length - 1};
    size_t first = 0;
    while (first < text.length && (text.data[first] == ' ' || text.data[first] == '\n'))
        first++;
    return first < text.length && is_one_of(text.data[first], "=+-@\t\r") && !is_signed_number(text);
}

// Readers may split at any common separator, trim spaces, and treat # as a comment.
static bool needs_quotes(Slice text) {
    static const bool SPECIAL[256] = {
        [','] = 1, ['"'] = 1, ['\r'] = 1, ['\n'] = 1, [';'] = 1, ['\t'] = 1, ['|'] = 1};
    for (size_t i = 0; i < text.length; i++)
        if (SPECIAL[(unsigned char)text.data[i]])
            return true;
    return text.length > 0 &&
           (text.data[0] == ' ' || text.data[0] == '#' || text.data[text.length - 1] == ' ');
}

void csv_write_cell(GString *out, Slice text) {
    bool is_quoted = needs_quotes(text);
    if (is_quoted)
        g_string_append_c(out, '"');
    if (needs_formula_escape(text))
        g_string_append_c(out, '\'');
    if (!is_quoted) {
        slice_append(out, text);
        return;
    }
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, text.data[i]);
    }
    g_string_append_c(out, '"');
}

void csv_end_row(GString *out, size_t start) {
    // Readers skip a line that has only separators, which would lose the row.
    if (start + strspn(out->str + start, ",;\t|") == out->len)
        g_string_append(out, "\"\"");
    g_string_append_c(out, '\n');
}

Slice csv_unescape_formula(Slice cell) {
    bool is_escaped = cell.length > 0 && cell.data[0] == '\'' && needs_formula_escape(cell);
    return is_escaped ? (Slice){cell.data + 1, cell.length - 1} : cell;
}
