#include "db/postgres/pg_statement.h"

enum { OID_UNKNOWN = 0, OID_BYTEA = 17, OID_BIGINT = 20, OID_TEXT = 25, OID_NUMERIC = 1700 };

static void add_value(Statement *statement, Value value) {
    int64_t big_endian = GINT64_TO_BE(value.integer);
    Slice bytes = value.bytes;
    Oid type = OID_UNKNOWN;
    if (value.kind == VALUE_INTEGER) {
        bytes = (Slice){(const char *)&big_endian, sizeof big_endian};
        type = OID_BIGINT;
    } else if (value.kind == VALUE_BYTES) {
        bytes.data = bytes.length ? bytes.data : "";
        type = OID_BYTEA;
    } else if (value.kind == VALUE_TEXT) {
        bytes.length = bytes.data ? strlen(bytes.data) : 0;
        type = OID_TEXT;
    }
    g_assert(statement->value_count < MAX_STATEMENT_VALUES);
    statement->types[statement->value_count] = type;
    statement->lengths[statement->value_count++] = bytes.data ? (int)bytes.length : -1;
    if (bytes.data)
        slice_append(statement->values, bytes);
}

Statement *statement_new(const Libpq *pq, const char *sql, const Value *values) {
    Statement *statement = g_rc_box_new(Statement);
    *statement = (Statement){pq, sql, .values = g_string_new(NULL), .row = -1};
    for (; values && values->kind != VALUE_END; values++)
        add_value(statement, *values);
    return statement;
}

static void clear_statement(void *data) {
    Statement *statement = data;
    statement->pq->clear(statement->result);
    g_string_free(statement->values, true);
}

void statement_unref(void *statement) {
    g_rc_box_release_full(statement, clear_statement);
}

guint statement_hash(const void *statement) {
    return g_string_hash(((const Statement *)statement)->values);
}

gboolean statement_equal(const void *one, const void *other) {
    const Statement *a = one, *b = other;
    return a->sql == b->sql && g_string_equal(a->values, b->values) &&
           memcmp(a->lengths, b->lengths, sizeof a->lengths) == 0;
}

bool statement_next(Statement *statement) {
    return ++statement->row < statement->pq->ntuples(statement->result);
}

const char *statement_get_column_name(void *data, int column) {
    const Statement *statement = data;
    return statement->pq->fname(statement->result, column);
}

static Oid get_column_type(const Statement *statement, int column) {
    return statement->pq->ftype(statement->result, column);
}

ValueKind statement_get_kind(void *data, int column) {
    const Statement *statement = data;
    return statement->pq->getisnull(statement->result, statement->row, column) ? VALUE_NULL
           : get_column_type(statement, column) == OID_TEXT                    ? VALUE_TEXT
           : get_column_type(statement, column) == OID_BYTEA                   ? VALUE_BYTES
                                                                               : VALUE_INTEGER;
}

Slice statement_get_bytes(void *data, int column) {
    const Statement *statement = data;
    return (Slice){statement->pq->getvalue(statement->result, statement->row, column),
                   statement->pq->getlength(statement->result, statement->row, column)};
}

const char *statement_get_text(void *statement, int column) {
    return statement_get_kind(statement, column) == VALUE_NULL ? NULL
                                                               : statement_get_bytes(statement, column).data;
}

static int64_t read_signed(const char *bytes, size_t length) {
    uint64_t number = length && bytes[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++)
        number = number << 8 | (guchar)bytes[i];
    return (int64_t)number;
}

// Decodes a NUMERIC, the type of sum(): four 16-bit fields, and then the digits in base 10,000.
static int64_t read_numeric(const char *bytes) {
    int64_t digits = read_signed(bytes, 2), weight = read_signed(bytes + 2, 2), number = 0;
    for (int64_t i = 0; i <= weight; i++)
        number = number * 10000 + (i < digits ? read_signed(bytes + 8 + 2 * i, 2) : 0);
    return read_signed(bytes + 4, 2) ? -number : number;
}

int64_t statement_get_integer(void *statement, int column) {
    Slice bytes = statement_get_bytes(statement, column);
    return bytes.length && get_column_type(statement, column) == OID_NUMERIC
               ? read_numeric(bytes.data)
               : read_signed(bytes.data, bytes.length);
}
