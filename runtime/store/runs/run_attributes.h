// A run's attributes: named values in the table `notes` (see store/runs/record.h). Each function makes its
// own transaction, or is part of the caller's.
#pragma once

#include "db/store.h"

// Starts the names of attributes that only a resume reads. They are never exported, and are deleted when the
// run is done.
#define RESUME_ATTRIBUTE_PREFIX "resume "

// Appends the attribute's value to `out`. False if there is none.
bool run_attribute_read(Store *store, int64_t run, const char *name, GString *out);

// A `value` without data removes the attribute.
bool run_attribute_write(Store *store, int64_t run, const char *name, Slice value, Error **error);

// Inside a transaction: calls `visit` for each attribute whose name starts with `prefix`, in the order of
// their names. `suffix` is the rest of the name. `visit` may modify `value`, and must not use the store.
typedef void RunAttributeVisitor(void *data, const char *suffix, GString *value);
void run_attributes_visit(Store *store, int64_t run, const char *prefix, RunAttributeVisitor *visit,
                          void *data);

// Inside a transaction.
void run_attributes_delete(Store *store, int64_t run, const char *prefix);
