// Corrects the ledger from the provider's own count, through the operation and fields that a limit's `sync`
// names.
#pragma once

#include "engine/engine.h"

bool sync_is_possible(const Provider *provider);

// Makes one call for each group of limits that share a sync operation and arguments, and runs the engine
// until it finishes. The engine must have the option `is_quota_sync`, which exempts these calls from pauses
// and from the limits that they correct.
bool sync_limits(Engine *engine, Ledger *ledger, const Provider *provider, Error **error);
