// Responses as stored in the cache and the journal. Their bodies are deduplicated in the table `bodies`.
#pragma once

#include "db/query.h"

typedef struct {
    int status;
    bool is_json;
    Slice url;
    Slice headers;
    Slice body;
    Time fetched_at;   // when the request that fetched or last revalidated it was sent
    int64_t sealed_by; // the id of the only key that can unseal it, or 0
    bool was_sealed;   // in the store, but not in this copy

    // The body's row in `bodies`. It is known to be valid only in the transaction `body_id_transaction`.
    int64_t body_id;
    uint64_t body_id_transaction;
} StoredResponse;

// Returns a reference-counted copy that owns its bytes. Its `url` ends in a NUL.
StoredResponse *stored_response_copy(const StoredResponse *view);
StoredResponse *stored_response_ref(StoredResponse *response);
void stored_response_unref(StoredResponse *response);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredResponse, stored_response_unref)

// The columns of a response in a table, and their values in the same order.
#define RESPONSE_COLUMNS "status, is_json, url, headers, fetched_at, body"
#define RESPONSE_VALUES(store, response)                                               \
    INTEGER((response)->status), INTEGER((response)->is_json), BYTES((response)->url), \
        BYTES((response)->headers), INTEGER((response)->fetched_at),                   \
        INTEGER(stored_response_save_body(store, response))

#define RESPONSE_AND_BODY RESPONSE_COLUMNS ", (SELECT bytes FROM bodies WHERE id = body)"

// Reads RESPONSE_AND_BODY, starting at `first_column`. NULL if the body was deleted.
StoredResponse *stored_response_read(const Rows *rows, int first_column);

// Returns the id of a row of `bodies` with the response's body, inserting one if necessary.
int64_t stored_response_save_body(Store *store, StoredResponse *response);

// The same for any bytes, such as a script's.
int64_t body_save(Store *store, Slice bytes);

// Replaces a body for all rows that reference it, and overwrites the old bytes.
void body_replace(Store *store, int64_t id, size_t old_length, Slice bytes);

// Prefetch the queries of body_save: the one for any body, and the one for `bytes`. See store_prefetch.
void body_prefetch_max_id(Store *store);
void body_prefetch_duplicate(Store *store, Slice bytes);
