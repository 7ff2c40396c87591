// The store's schema, as a list of migrations. A store's version is the number of migrations applied to it. A
// released migration never changes: a new one is appended.
#pragma once

// NULL-terminated.
extern const char *const MIGRATIONS[];
