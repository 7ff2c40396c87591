#include "store/runs/archive.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "db/query.h"
#include "format/json/scan.h"
#include "format/json/write.h"
#include "secrets/detect.h"
#include "store/runs/jobs.h"
#include "store/runs/journal.h"
#include "store/runs/record.h"
#include "store/runs/run_attributes.h"
#include "store/runs/sealing.h"

#define HEADER_FOR_VERSION(version) "{\"format\":\"ration run\",\"version\":" #version "}"
#define HEADER_LINE HEADER_FOR_VERSION(2)
#define END_LINE "[\"end\"]"

enum { MAX_COLUMNS = 24 };

// A row is written as an array: the table's name, and then its values.
typedef struct {
    const char *name;
    const char *kinds; // a letter for each value: integer, text, bytes, params, or an attribute's name
    const char *select;
    const char *insert;
} Table;

// What both kinds of journal entry have, besides a key.
#define CALL_COLUMNS(serial)                                                                              \
    "run, number, sitting, " serial ", provider, operation, arguments, source, cost, waits, started_at, " \
    "ended_at, age, elapsed, attempts"
#define CALL_KINDS "iiiittbtttiiiiib"
#define CALL_PLACEHOLDERS "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?16, 0, 1"
#define SELECT_CALLS(extra_columns, condition)                                                    \
    "SELECT " CALL_COLUMNS("COALESCE(replay_serial, serial)") ", replay_key, " extra_columns      \
                                                              " FROM journal WHERE run = ?1 AND " \
                                                              "is_superseded = 0 AND " condition
#define INSERT_CALL(extra_columns, placeholders)                                                        \
    "INSERT INTO journal (" CALL_COLUMNS("serial") ", key, replay_key, payer, is_final, " extra_columns \
                                                   ") VALUES (" CALL_PLACEHOLDERS ", " placeholders ")"

#define REPLAYED_ATTRIBUTES                                                                                  \
    " FROM notes WHERE run = ?1 AND name <> '" LOG_ATTRIBUTE "' AND name NOT LIKE '" RESUME_ATTRIBUTE_PREFIX \
    "%'"

#define RUN_COLUMNS \
    "id, script, is_call, params, options, scheduled_at, started_at, seed, state, sittings, taken_at"

static const Table TABLES[] = {
    {"run", "itipbiiitii", "SELECT " RUN_COLUMNS " FROM runs WHERE id = ?1",
     "INSERT INTO runs (" RUN_COLUMNS
     ", folder, job, holder) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, '.', '', 0)"},
    {"note", "inbi", "SELECT run, name, value, body" REPLAYED_ATTRIBUTES,
     "INSERT INTO notes (run, name, value, body) VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING"},
    {"reply", CALL_KINDS "iibbii",
     SELECT_CALLS("status, is_json, url, headers, fetched_at, body", "error IS NULL"),
     INSERT_CALL("status, is_json, url, headers, fetched_at, body", "?17, ?18, ?19, ?20, ?21, ?22")},
    {"failure", CALL_KINDS "tt", SELECT_CALLS("code, error", "error IS NOT NULL"),
     INSERT_CALL("code, error", "?17, ?18")},
    {"body", "ib",
     "SELECT id, bytes FROM bodies WHERE id IN"
     " (SELECT body FROM journal WHERE run = ?1 UNION SELECT body" REPLAYED_ATTRIBUTES ")",
     "INSERT INTO bodies (id, bytes, fingerprint) VALUES (?1, ?2, 0)"},
};

// Bytes that are not text are an array that holds their base64.
static void write_bytes(GString *out, Slice bytes) {
    size_t start = out->len;
    if (json_write_string(out, bytes))
        return;
    g_autofree char *encoded = g_base64_encode((const guchar *)bytes.data, bytes.length);
    g_string_append_printf(g_string_truncate(out, start), "[\"%s\"]", encoded);
}

// Store format 2 has the tokens of a large response in plaintext.
static GString *prepare_bytes(Export *export, Slice bytes, bool is_response) {
    GString *text = text_copy(bytes);
    if (is_response)
        secrets_scan_response_body(export->context->secrets, bytes, true, false);
    export->has_redacted_data |=
        secrets_prepare_export(export->context->secrets, store_get_seal_key(export->store), text);
    return text;
}

// Each param is sealed separately, and ends in a NUL.
static GString *prepare_params(Export *export, Slice packed) {
    GString *all = g_string_new(NULL);
    for (const char *cursor = packed.data, *end;
         (end = packed.length ? memchr(cursor, '\0', slice_end(packed) - cursor) : NULL); cursor = end + 1) {
        g_autoptr(GString) pair = prepare_bytes(export, slice_from_range(cursor, end), false);
        g_string_append_len(all, pair->str, (gssize)pair->len + 1);
    }
    return all;
}

static GString *prepare_variable(Export *export, const char *name, Slice value) {
    GString *text = text_copy(value);
    if (export->included_variables && g_strv_contains(export->included_variables, name))
        secrets_open(NULL, store_get_seal_key(export->store), OPEN_QUIETLY, text);
    else if (value.length)
        g_string_assign(text, ABSENT_VARIABLE);
    return text;
}

static GString *prepare_name(Export *export, const char *name) {
    GString *text = text_has_marker(slice_from_string(name))
                        ? prepare_bytes(export, slice_from_string(name), false)
                        : g_string_new(name);
    const char *path = record_get_file_path(text->str);
    if (path)
        g_ptr_array_add(export->files, g_strdup(path));
    return text;
}

static GString *prepare_cell(Export *export, const Table *table, const Rows *rows, int column) {
    char kind = table->kinds[column];
    if (kind == 't')
        return g_string_new(rows_get_text(rows, column));
    if (kind == 'n')
        return prepare_name(export, rows_get_text(rows, column));
    if (kind == 'p')
        return prepare_params(export, rows_get_bytes(rows, column));
    const char *attribute = table->kinds[column - 1] == 'n' ? rows_get_text(rows, column - 1) : "";
    if (g_str_has_prefix(attribute, VARIABLE_PREFIX))
        return prepare_variable(export, attribute + strlen(VARIABLE_PREFIX), rows_get_bytes(rows, column));
    return prepare_bytes(export, rows_get_bytes(rows, column), g_str_equal(table->name, "body"));
}

static bool write_table(Export *export, const Table *table, int64_t run, AtomicFile *file, Error **error) {
    g_auto(Rows) rows = store_query(export->store, table->select, INTEGER(run));
    g_autoptr(GString) line = g_string_new(NULL);
    while (rows_next(&rows)) {
        g_string_printf(line, "[\"%s\"", table->name);
        for (int i = 0; table->kinds[i]; i++) {
            g_string_append_c(line, ',');
            g_autoptr(GString) cell = table->kinds[i] == 'i' ? NULL : prepare_cell(export, table, &rows, i);
            if (cell)
                write_bytes(line, slice_from_buffer(cell));
            else
                json_write_integer(line, rows_get_integer(&rows, i));
        }
        if (!atomic_file_write(file, slice_from_buffer(g_string_append(line, "]\n")), error))
            return false;
    }
    return true;
}

static void load_variable(void *data, const char *name, GString *value) {
    Export *export = data;
    secrets_open(export->context->secrets, store_get_seal_key(export->store), OPEN_RUN_DATA, value);
    if (value->len)
        secrets_scan_variable(export->context->secrets, name, value->str + 1);
    if (value->len && !(export->included_variables && g_strv_contains(export->included_variables, name)))
        g_ptr_array_add(export->omitted_variables, g_strdup(name));
}

static bool include_variable(Export *export, Record *record, const char *name, Error **error) {
    g_autoptr(GString) value = g_string_new(NULL);
    if (!record_replay_input(record, INPUT_VARIABLE, name, value))
        return fail(error, ERROR_INVALID_CONFIG, "--include-env %s: the run did not read that variable",
                    name);
    if (g_str_equal(value->str, ABSENT_VARIABLE))
        return fail(error, ERROR_INVALID_CONFIG,
                    "--include-env %s: this machine cannot read its recorded value", name);
    return !value->len || secrets_include_in_export(export->context->secrets, name, value->str + 1) ||
           fail(error, ERROR_INVALID_CONFIG,
                "--include-env %s: it holds a credential, which is never exported", name);
}

// Adds the run's candidates and variables to the secrets, before any text is written that may hold one in
// clear.
static bool load_variables(Export *export, const Run *run, Error **error) {
    g_autoptr(Record) record = record_new(export->store, export->context, run, JOURNAL_REPLAY);
    store_begin_reading(export->store);
    run_attributes_visit(export->store, run->id, VARIABLE_PREFIX, load_variable, export);
    bool ok = store_commit(export->store, false, error);
    for (const char *const *name = export->included_variables; ok && name && *name; name++)
        ok = include_variable(export, record, *name, error);
    return ok;
}

bool archive_write(Export *export, const Run *run, AtomicFile *file, Error **error) {
    Store *store = export->store;
    bool ok = load_variables(export, run, error) &&
              atomic_file_write(file, slice_from_string(HEADER_LINE "\n"), error);
    store_begin_reading(store);
    store_disable_idle_timeout(store);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(TABLES); i++)
        ok = write_table(export, &TABLES[i], run->id, file, error);
    return store_commit(store, false, ok ? error : NULL) && ok &&
           atomic_file_write(file, slice_from_string(END_LINE "\n"), error);
}

// `text` holds the bytes for as long as the value is used.
static bool read_value(Slice json, char kind, GString *text, Value *value) {
    Slice encoded;
    if (kind == 'i') {
        *value = INTEGER(0);
        return json_parse_integer(json, &value->integer);
    }
    bool is_encoded = json_get_kind(json) == JSON_ARRAY && json_find(json, "1", &encoded);
    if (json_get_kind(is_encoded ? encoded : json) != JSON_STRING)
        return false;
    json_append_text(g_string_truncate(text, 0), is_encoded ? encoded : json);
    if (is_encoded && text->len > 1) {
        size_t length;
        g_base64_decode_inplace(text->str, &length);
        g_string_truncate(text, length);
    }
    *value = kind == 't' || kind == 'n' ? TEXT(text->str) : BYTES(slice_from_buffer(text));
    return true;
}

static bool read_row(Store *store, Slice line, GString **texts) {
    Slice row;
    if (!json_check(line, &row, NULL) || json_get_kind(row) != JSON_ARRAY)
        return false;
    JsonCursor item = json_iterate(row);
    const Table *table = json_next(&item) ? TABLES : TABLES + G_N_ELEMENTS(TABLES);
    while (table < TABLES + G_N_ELEMENTS(TABLES) && !json_string_is(item.value, table->name))
        table++;
    if (table == TABLES + G_N_ELEMENTS(TABLES))
        return false;
    Value values[MAX_COLUMNS + 1] = {0};
    for (int i = 0; table->kinds[i]; i++)
        if (!json_next(&item) || !read_value(item.value, table->kinds[i], texts[i], &values[i]))
            return false;
    rows_consume_integer(store_query_values(store, table->insert, values));
    return true;
}

typedef struct {
    FILE *file;
    char *line;
    size_t capacity;
} Reader;

// Without its line end, of either kind. Empty at the end of the file.
static Slice read_line(Reader *reader) {
    ssize_t length = getline(&reader->line, &reader->capacity, reader->file);
    Slice line = length > 0 ? (Slice){reader->line, (size_t)length} : slice_from_string("");
    line.length -= line.length && line.data[line.length - 1] == '\n';
    line.length -= line.length && line.data[line.length - 1] == '\r';
    return line;
}

// Returns the number of the first invalid line, or 0.
static size_t read_rows(Store *store, Reader *reader) {
    GString *texts[MAX_COLUMNS];
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        texts[i] = g_string_new(NULL);
    size_t line_number = 2;
    Slice line;
    while (line = read_line(reader), read_row(store, line, texts))
        line_number++;
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        g_string_free(texts[i], true);
    return slice_equal_string(line, END_LINE) ? 0 : line_number;
}

static bool fail_to_read(const char *path, Error **error) {
    return fail(error, ERROR_INVALID_CONFIG, "cannot read %s: %s", path, g_strerror(errno));
}

static bool read_lines(Store *store, Reader *reader, const char *path, Error **error) {
    Slice first_line = read_line(reader);
    bool is_format_1 = slice_equal_string(first_line, HEADER_FOR_VERSION(1));
    if (!is_format_1 && !slice_equal_string(first_line, HEADER_LINE))
        return ferror(reader->file)
                   ? fail_to_read(path, error)
                   : fail(error, ERROR_INVALID_CONFIG,
                          "%s is not a file that `ration export` of this version writes", path);
    store_begin(store);
    size_t bad_line_number = read_rows(store, reader);
    if (is_format_1)
        run_attribute_write(store, store_execute_plain(store, "SELECT id FROM runs"), NO_TASK_IDS_ATTRIBUTE,
                            slice_from_string(""), NULL);
    g_autoptr(Error) commit_error = NULL;
    store_commit(store, false, &commit_error);
    if (bad_line_number)
        return fail(error, ERROR_INVALID_CONFIG, "%s:%zu: the file is damaged or cut short", path,
                    bad_line_number);
    return !commit_error ||
           fail(error, ERROR_INVALID_CONFIG, "%s has a line twice, or $TMPDIR has no room for it: %s", path,
                commit_error->message);
}

static bool read_file(Store *store, const char *path, Error **error) {
    Reader reader = {.file = fopen(path, "re")};
    if (!reader.file)
        return fail_to_read(path, error);
    bool ok = read_lines(store, &reader, path, error);
    free(reader.line);
    fclose(reader.file);
    return ok;
}

Run *archive_read(Store *store, const char *path, Error **error) {
    g_autoptr(GPtrArray) runs =
        read_file(store, path, error) ? runs_list(store, (RunFilter){0}, error) : NULL;
    if (runs && runs->len != 1)
        fail(error, ERROR_INVALID_CONFIG, "%s is damaged: it does not hold one run", path);
    return runs && runs->len == 1 ? g_ptr_array_steal_index(runs, 0) : NULL;
}
