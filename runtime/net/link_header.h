// Parses the Link header (RFC 8288).
#pragma once

#include "base/slice.h"

// Finds the unresolved target of the first link in `headers` that has `relation` and no anchor.
bool link_header_find(Slice headers, const char *relation, Slice *target);
