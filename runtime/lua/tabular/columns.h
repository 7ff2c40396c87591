// The default order of output columns.
#pragma once

#include <stddef.h>

// Sorts `names` in place: identifying columns such as "ticker" and "date" first, then numeric names by value,
// then the others by name.
void columns_sort_default(const char **names, size_t count);
