#include "store/cache/stored_response.h"

#include "base/hash.h"
#include "db/driver.h"
#include "store/maintenance/sweep.h"

// Sending a larger body to a shared store only to look it up would cost more than a second round trip.
enum { MAX_SMALL_BODY_BYTES = 4096 };

static Slice copy_slice(char **cursor, Slice bytes) {
    Slice copy = {*cursor, bytes.length};
    if (bytes.length)
        memcpy(*cursor, bytes.data, bytes.length);
    (*cursor)[bytes.length] = '\0';
    *cursor += bytes.length + 1;
    return copy;
}

StoredResponse *stored_response_copy(const StoredResponse *view) {
    StoredResponse *copy =
        g_rc_box_alloc(sizeof *copy + view->url.length + view->headers.length + view->body.length + 3);
    char *cursor = (char *)(copy + 1);
    *copy = *view;
    copy->url = copy_slice(&cursor, view->url);
    copy->headers = copy_slice(&cursor, view->headers);
    copy->body = copy_slice(&cursor, view->body);
    return copy;
}

StoredResponse *stored_response_ref(StoredResponse *response) {
    return g_rc_box_acquire(response);
}

void stored_response_unref(StoredResponse *response) {
    g_rc_box_release(response);
}

StoredResponse *stored_response_read(const Rows *rows, int first_column) {
    StoredResponse view = {
        .status = (int)rows_get_integer(rows, first_column),
        .is_json = rows_get_integer(rows, first_column + 1),
        .url = rows_get_bytes(rows, first_column + 2),
        .headers = rows_get_bytes(rows, first_column + 3),
        .fetched_at = rows_get_integer(rows, first_column + 4),
        .body_id = rows_get_integer(rows, first_column + 5),
        .body_id_transaction = store_get_transaction_id(rows->store),
    };
    Value body = rows_get_value(rows, first_column + 6);
    view.body = body.bytes;
    return body.kind == VALUE_NULL ? NULL : stored_response_copy(&view);
}

static const char SELECT_MAX_ID[] = "SELECT max(id) FROM bodies";

// `fingerprint <> 0` lets these queries use the partial index.
static const char SELECT_BY_FINGERPRINT[] =
    "SELECT id FROM bodies WHERE fingerprint = ?1 AND fingerprint <> 0";
static const char SELECT_DUPLICATE[] =
    "SELECT id FROM bodies WHERE fingerprint = ?1 AND bytes = ?2 AND fingerprint <> 0";

static int64_t compute_fingerprint(Slice bytes) {
    return (int64_t)(hash_bytes(bytes).low | 1);
}

void body_prefetch_max_id(Store *store) {
    store_prefetch_values(store, SELECT_MAX_ID, NULL);
}

void body_prefetch_duplicate(Store *store, Slice bytes) {
    if (bytes.length <= MAX_SMALL_BODY_BYTES)
        store_prefetch(store, SELECT_DUPLICATE, INTEGER(compute_fingerprint(bytes)), BYTES(bytes));
    else
        store_prefetch(store, SELECT_BY_FINGERPRINT, INTEGER(compute_fingerprint(bytes)));
}

// `id` if that row has these bytes, else 0.
static int64_t verify_body_id(Store *store, int64_t id, Slice bytes) {
    return id ? store_execute(store, "SELECT id FROM bodies WHERE id = ?1 AND bytes = ?2", INTEGER(id),
                              BYTES(bytes))
              : 0;
}

static int64_t find_or_insert_body(Store *store, Slice bytes) {
    int64_t fingerprint = compute_fingerprint(bytes);
    int64_t id =
        bytes.length <= MAX_SMALL_BODY_BYTES
            ? store_execute(store, SELECT_DUPLICATE, INTEGER(fingerprint), BYTES(bytes))
            : verify_body_id(store, store_execute(store, SELECT_BY_FINGERPRINT, INTEGER(fingerprint)), bytes);
    if (id)
        return sweep_retain_body(store, id);
    id = store_allocate_id(store, SELECT_MAX_ID);
    store_execute(store, "INSERT INTO bodies (id, fingerprint, bytes) VALUES (?1, ?2, ?3)", INTEGER(id),
                  INTEGER(fingerprint), BYTES(bytes));
    return id;
}

// A prefetched result serves one query, so without `saved_bodies` each further identical body would cost a
// shared store a round trip.
int64_t body_save(Store *store, Slice bytes) {
    if (!store_is_shared(store) || bytes.length > MAX_SMALL_BODY_BYTES)
        return find_or_insert_body(store, bytes);
    if (!store->saved_bodies)
        store->saved_bodies =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    GBytes *key = g_bytes_new(bytes.data, bytes.length);
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(store->saved_bodies, key));
    if (!id)
        id = find_or_insert_body(store, bytes);
    g_hash_table_insert(store->saved_bodies, key, GSIZE_TO_POINTER(id));
    return id;
}

// SQLite overwrites a value in place only with one of the same length; otherwise it just frees the old pages.
// So the body is zeroed first.
void body_replace(Store *store, int64_t id, size_t old_length, Slice bytes) {
    g_autofree char *zeros = g_malloc0(old_length + 1);
    store_execute(store, "UPDATE bodies SET bytes = ?2 WHERE id = ?1", INTEGER(id),
                  BYTES(((Slice){zeros, old_length})));
    store_execute(store, "UPDATE bodies SET fingerprint = ?2, bytes = ?3 WHERE id = ?1", INTEGER(id),
                  INTEGER(compute_fingerprint(bytes)), BYTES(bytes));
}

int64_t stored_response_save_body(Store *store, StoredResponse *response) {
    if (response->body_id_transaction != store_get_transaction_id(store))
        response->body_id =
            sweep_retain_body(store, verify_body_id(store, response->body_id, response->body));
    if (!response->body_id)
        response->body_id = body_save(store, response->body);
    response->body_id_transaction = store_get_transaction_id(store);
    return response->body_id;
}
