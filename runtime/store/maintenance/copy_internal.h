// Declarations shared by the files that implement store_copy.
#pragma once

#include "db/query.h"
#include "store/maintenance/copy.h"

typedef struct {
    int64_t id;     // in `to`
    bool is_copied; // false if `to` already has the run
} RunIdMapping;

// Consecutive ids in `from`.
typedef struct {
    int64_t first, last;
} RunIdRange;

typedef struct {
    Store *from, *to;
    char *from_identity, *to_identity;
    CopyStats stats;

    GHashTable *runs;    // of RunIdMapping, by their ids in `from`
    GArray *run_ranges;  // of RunIdRange: the runs that are copied
    int64_t body_offset; // to be added to the id of a body
} Copy;

// The ids of one provider or counter in the two stores.
typedef struct {
    int64_t from, to;
    Duration offset; // the ledger time of `to` minus that of `from`
} IdPair;

// Converts a ledger time of `from` to one of `to`. 0 and FOREVER are unchanged.
static inline Time shift_time(Time time, Duration offset) {
    return !time || time == FOREVER ? time : time + offset;
}

// The id in `to` of a run of `from`, or 0.
static inline int64_t copy_map_run_id(const Copy *copy, int64_t id) {
    const RunIdMapping *mapping = g_hash_table_lookup(copy->runs, &id);
    return mapping ? mapping->id : 0;
}

// copy_bodies.c: call the first before copying the rows that reference bodies, and the second after.

void copy_bodies(Copy *copy);
void copy_merge_bodies(const Copy *copy);

// copy_origin_usage.c

// Copies the per-origin usage that `to` lacks, and adds it to the usage entries. Returns the total amount
// added.
int64_t copy_origin_usage(const Copy *copy, IdPair counter);

// copy_usage.c

void copy_usage(Copy *copy);
