// Garbage collection: deletes the journals of deleted runs, and unreferenced bodies.
//
// The search is slow, so it holds no lock, and a writer may meanwhile add a reference to a body that the
// search found unreferenced. While `upkeep.sweeper` is set, writers therefore list such bodies in the table
// `spared`.
#pragma once

#include "db/query.h"

// Splits a long series of writes into short transactions, so that other processes are not blocked for long.
typedef struct {
    Store *store;
    int64_t row_count; // written in the current transaction
    Error *failure;    // the first; nothing is done after it
} BatchWriter;

void batch_writer_begin(BatchWriter *writer);
void batch_writer_begin_reading(BatchWriter *writer);
void batch_writer_commit(BatchWriter *writer);

// Adds `row_count`, an estimate of the rows just written. Once the batch is full, commits and begins a new
// transaction.
void batch_writer_commit_if_full(BatchWriter *writer, int64_t row_count);

// Calls `measure` in the search's transaction. Returns its result minus the bytes of the unreferenced bodies.
int64_t sweep_unreferenced_rows(BatchWriter *writer, int64_t (*measure)(Store *store, const void *data),
                                const void *data);

// Within a transaction: deletes all unreferenced bodies at once.
void sweep_bodies_now(Store *store);

// Within a transaction: call it for a body that gets a new reference, unless it was just read through an
// existing one. Returns `body`, which may be 0.
int64_t sweep_retain_body(Store *store, int64_t body);
