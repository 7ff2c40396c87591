#include "cli/repl/editor.h"

#include <assert.h>
#include <errno.h>
#include <histedit.h>

#include "base/system/shared_library.h"
#include "cli/repl/history.h"

#define LIBEDIT_NAME "libedit.so.2"
#define BRACKETED_PASTE_ON "\033[?2004h"
#define BRACKETED_PASTE_OFF "\033[?2004l"
#define PASTE_END "\033[201~"

// Linking libedit, and the three libraries that it needs, would slow the start of every other command.
// clang-format off
#define LIBEDIT_FUNCTIONS(X) \
    X(el_init) X(el_end) X(el_set) X(el_wset) X(el_get) X(el_source) X(el_gets) X(el_wgetc) X(el_line) \
    X(el_insertstr) X(el_deletestr) X(el_resize) X(history_init) X(history_end) X(history)
// clang-format on

struct Editor {
#define DECLARE(name) __typeof__(name) *(name);
    LIBEDIT_FUNCTIONS(DECLARE)
    EditLine *line;
    History *entries;
    FILE *terminal;
    Completer *completer;
    void *data;
    const char *prompt;
    bool is_cancelled;
};

#define SYMBOL(name) {#name, offsetof(Editor, name)},

// libedit passes its callbacks only the EditLine, and reading the client data needs el_get, which is loaded
// dynamically.
static Editor *get_editor(EditLine *line) {
    Editor functions, *editor = NULL;
    if (shared_library_load(LIBEDIT_NAME, (const LibrarySymbol[]){SYMBOL(el_get){0}}, &functions,
                            ERROR_INVALID_CONFIG, NULL))
        functions.el_get(line, EL_CLIENTDATA, &editor);
    assert(editor);
    return editor;
}

static const char *get_prompt(EditLine *line) {
    return get_editor(line)->prompt;
}

// Moves the terminal's cursor below the last line of the input.
static void move_below_input(Editor *editor) {
    const LineInfo *info = editor->el_line(editor->line);
    for (const char *cursor = info->cursor; cursor < info->lastchar; cursor++)
        if (*cursor == '\n')
            fputc('\n', editor->terminal);
    fputc('\n', editor->terminal);
}

static unsigned char on_tab(EditLine *line, G_GNUC_UNUSED wint_t key) {
    Editor *editor = get_editor(line);
    const LineInfo *info = editor->el_line(line);
    g_autofree char *line_prefix = g_strndup(info->buffer, info->cursor - info->buffer);
    Completion completion = editor->completer(editor->data, line_prefix);
    g_autofree char *insert = completion.insert_text, *listing = completion.listing;
    if (insert) {
        editor->el_deletestr(line, completion.erase_count);
        editor->el_insertstr(line, insert);
    }
    if (!listing)
        return insert ? CC_REFRESH : CC_REFRESH_BEEP;
    move_below_input(editor);
    fputs(listing, editor->terminal);
    editor->el_set(line, EL_REFRESH);
    return CC_NORM;
}

static unsigned char on_cancel(EditLine *line, G_GNUC_UNUSED wint_t key) {
    Editor *editor = get_editor(line);
    editor->is_cancelled = true;
    fputs("^C", editor->terminal);
    move_below_input(editor);
    return CC_EOF;
}

// Inserts a bracketed paste literally: its tabs do not complete, and its newlines do not submit the input.
static unsigned char on_paste(EditLine *line, G_GNUC_UNUSED wint_t key) {
    Editor *editor = get_editor(line);
    g_autoptr(GString) text = g_string_new(NULL);
    size_t marker_length = strlen(PASTE_END);
    for (wchar_t next; editor->el_wgetc(line, &next) == 1;) {
        g_string_append_unichar(text, next == '\r' ? '\n' : next);
        if (text->len >= marker_length && g_str_equal(text->str + text->len - marker_length, PASTE_END)) {
            g_string_truncate(text, text->len - marker_length);
            break;
        }
    }
    editor->el_insertstr(line, text->str);
    return CC_REFRESH;
}

static void bind_keys(Editor *editor) {
    static const char *const KEYS[][2] = {
        {"^I", "ration-complete"},    {"^C", "ration-cancel"},       {"\\e[200~", "ration-paste"},
        {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"}, {"\\e[3~", "ed-delete-next-char"},
        {"\\e[1~", "ed-move-to-beg"}, {"\\e[4~", "ed-move-to-end"},  {"\\e[1;5C", "em-next-word"},
        {"\\e[1;5D", "ed-prev-word"},
    };
    EditLine *line = editor->line;
    editor->el_set(line, EL_EDITOR, "emacs");
    editor->el_source(line, NULL);
    // el_wset borrows the names, whereas el_set would leak copies of them.
    editor->el_wset(line, EL_ADDFN, L"ration-complete", L"Complete a name", on_tab);
    editor->el_wset(line, EL_ADDFN, L"ration-cancel", L"Drop the input", on_cancel);
    editor->el_wset(line, EL_ADDFN, L"ration-paste", L"Insert pasted text", on_paste);
    // Ctrl-C is read as a key, so it is processed in input order. SIGINT would be lost unless it arrived
    // during a read.
    editor->el_set(line, EL_SETTY, "-d", "-intr", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++)
        editor->el_set(line, EL_BIND, KEYS[i][0], KEYS[i][1], NULL);
}

Editor *editor_new(FILE *terminal, Completer *completer, void *data, Error **error) {
    static const LibrarySymbol SYMBOLS[] = {LIBEDIT_FUNCTIONS(SYMBOL){0}};
    Editor *editor = g_new(Editor, 1);
    *editor = (Editor){.terminal = terminal, .completer = completer, .data = data};
    if (!shared_library_load(LIBEDIT_NAME, SYMBOLS, editor, ERROR_INVALID_CONFIG, error)) {
        error_prefix(error ? *error : NULL, "the REPL needs libedit: ");
        g_free(editor);
        return NULL;
    }

    editor->entries = editor->history_init();
    editor->history(editor->entries, &(HistEvent){0}, H_SETSIZE, MAX_HISTORY_ENTRIES);
    editor->history(editor->entries, &(HistEvent){0}, H_SETUNIQUE, 1);
    editor->line = editor->el_init("ration", stdin, terminal, stderr);
    editor->el_set(editor->line, EL_CLIENTDATA, editor);
    editor->el_set(editor->line, EL_PROMPT, get_prompt);
    editor->el_set(editor->line, EL_HIST, editor->history, editor->entries);
    editor->el_set(editor->line, EL_SIGNAL, 1);
    bind_keys(editor);
    return editor;
}

void editor_free(Editor *editor) {
    editor->el_end(editor->line);
    editor->history_end(editor->entries);
    g_free(editor);
}

static void set_paste_mode(const Editor *editor, const char *mode) {
    if (g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        fputs(mode, editor->terminal);
    fflush(editor->terminal);
}

EditorReadResult editor_read_line(Editor *editor, const char *prompt, GString *line) {
    editor->prompt = prompt;
    editor->is_cancelled = false;
    editor->el_resize(editor->line);
    editor->el_set(editor->line, EL_PREP_TERM, 1);
    set_paste_mode(editor, BRACKETED_PASTE_ON);
    int count;
    const char *text = editor->el_gets(editor->line, &count);
    bool is_signalled = count < 0 && errno == EINTR;
    set_paste_mode(editor, BRACKETED_PASTE_OFF);
    if (text) {
        g_string_append(line, text);
        return LINE_READ;
    }
    if (!editor->is_cancelled)
        fputc('\n', editor->terminal);
    return editor->is_cancelled || is_signalled ? LINE_CANCELLED : LINE_EOF;
}

void editor_add_history(Editor *editor, const char *entry) {
    editor->history(editor->entries, &(HistEvent){0}, H_ENTER, entry);
}
