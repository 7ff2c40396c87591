// Detects that a SQLite store has lost commits. SQLite treats corruption in its WAL as the end of the WAL,
// and a missing WAL as an empty one.
//
// Each durable commit increments a sequence number in the store, which is copied to a watermark in the peers
// file once the commit is on disk. That file is memory-mapped and never synced, so a kill or a power failure
// can only make the watermark lower than the store's sequence number, never higher.
#pragma once

#include <stdatomic.h>

#include "db/query.h"

// A commit sequence number: a random store id in the high bits, a commit count in the low bits. 0 is none.
typedef int64_t CommitSequence;

// The watermark, mapped from offset 0 of the peers file.
typedef _Atomic CommitSequence CommitWatermark;

// Returns NULL and sets `errno` on failure.
CommitWatermark *commit_watermark_open(int peers_fd);
void commit_watermark_close(CommitWatermark *watermark);

// Raises `watermark` to `sequence`, if that is higher and has the same store id. Call it only once the commit
// is on disk.
void commit_watermark_advance(CommitWatermark *watermark, CommitSequence sequence);

bool commit_sequence_is_same_store(CommitSequence a, CommitSequence b);

CommitSequence commit_sequence_read(Store *store);

// The functions below must be called inside a transaction.

// Writes an initial sequence number with a new store id, unless the store has one.
void commit_sequence_init(Store *store);

// Increments the sequence number and returns the new value.
CommitSequence commit_sequence_increment(Store *store);

void commit_sequence_write(Store *store, CommitSequence sequence);
